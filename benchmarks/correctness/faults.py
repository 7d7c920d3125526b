"""`run` and `select` under kills at random moments, a full disk and a second writer.

The back end is the tests' scripted server. Each command is a fork of this process, so that no
kill is wasted on imports. Usage: faults.py [KILLS]
"""

import json
import multiprocessing
import os
import random
import re
import resource
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from fake_server import serve

import lsc_eval.backends.server.reading
import lsc_eval.harness.command
import lsc_eval.reports.leaderboard  # noqa: F401
from lsc_eval.cli import main
from lsc_eval.evaluation.result_folder import read_infos, read_results

FILES = ("run.json", "candidates.jsonl", "selections.jsonl", "summary.json", "summary.csv")
FILES += ("calibrators.json", "leaderboard.md", "leaderboard-details.md", "questions.html")
QUESTIONS, SAMPLES = 8, 4


def start(line, store, file_limit=None):
    def command():
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        if file_limit:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.environ["LSC_EVAL_STORE"], sys.argv = str(store), ["lsc-eval", *map(str, line)]
        main()

    process = multiprocessing.get_context("fork").Process(target=command)
    process.start()
    return process


def ended(process):
    process.join(120)
    assert process.exitcode is not None, "a command hangs"
    return process.exitcode


def contents(folder):
    paths = [*(folder / name for name in FILES), *folder.glob("plots/*")]
    return {path.name: path.read_bytes() for path in paths}


def writer_of(folder):
    """The model that the folder is of. Every file must be whole, and of that one run."""
    [info], files = read_infos(folder), contents(folder)
    assert len(list(read_results(folder))) == QUESTIONS
    for name, content in files.items():
        text = name if name.endswith(".png") else content.decode()
        named = set(re.findall(r"model\d+", text))
        assert named <= {info.model} and (named or info.run in text), f"{name} is of another run"
        if name.endswith(".json"):
            json.loads(content)
    assert len(files) == len(FILES) + 1 and b"</script>" in files["questions.html"]
    return info.model


def stored(store, model):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(store)) as db:
        return db.execute("SELECT count(*) FROM samples WHERE model = ?", (model,)).fetchone()[0]
    return 0


def trials(home, url, requests, kills):
    rng, folder, store, outcomes = random.Random(0), home / "out", home / "store", Counter()
    rows = [
        {"question": f"What is {n}?", "reference": "1", "responses": ["1", "2", str(n)]}
        for n in range(QUESTIONS)
    ]
    (data := home / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    models = (f"model{number}" for number in range(10**6))

    def line(kind, model):
        shared = ["--selectors", "sc", "--answer-format", "number", "--output", folder]
        if kind == "select":
            return ["select", data, "--writer", model, *shared]
        flags = ["--tasks", "lsc_custom", "--data", data, "--num-samples", SAMPLES]
        return [
            "run",
            *flags,
            "--model_args",
            f"base_url={url},model={model},concurrency=1",
            *shared,
        ]

    def check(model, before, status):
        now = writer_of(folder)
        assert now == model if status == 0 else now == model or contents(folder) == before
        # One request at a time: a reply has been received once the next request is sent.
        assert stored(store, model) >= sum(body["model"] == model for body in requests) - 1
        return "replaced" if now == model else "untouched"

    seconds = {}
    for kind in ("run", "select") * 2:
        began = time.perf_counter()
        assert ended(start(line(kind, next(models)), store)) == 0
        seconds[kind] = time.perf_counter() - began
    for number in range(kills):
        kind, model, before = ("run", "select")[number % 2], next(models), contents(folder)
        process = start(line(kind, model), store)
        time.sleep(rng.random() * seconds[kind])
        os.kill(process.pid, rng.choice([signal.SIGKILL] * 2 + [signal.SIGINT, signal.SIGTERM]))
        outcomes[f"Killed {kind}: folder {check(model, before, ended(process))}"] += 1
        if 0 < (kept := stored(store, model)) < QUESTIONS * SAMPLES:
            requests.clear()
            assert ended(start(line(kind, model), store)) == 0
            assert len(requests) <= QUESTIONS * SAMPLES - kept + 1  # one may have been on its way
            outcomes["Killed while sampling, and resumed"] += 1
    for limit in (500, 3000, 8000, 20000, 40000, 100000):
        for kind in ("run", "select"):
            model, before, store = next(models), contents(folder), home / f"store{limit}"
            status = ended(start(line(kind, model), store, limit))
            assert status in (0, 2), f"a traceback under a limit of {limit} bytes"
            outcomes[f"Full disk: status {status}, folder {check(model, before, status)}"] += 1
    for _ in range(5):
        rivals = {next(models): rng.choice(["run", "select"]) for _ in range(2)}
        started = {model: start(line(kind, model), store) for model, kind in rivals.items()}
        statuses = {model: ended(process) for model, process in started.items()}
        assert statuses[writer_of(folder)] == 0
        outcomes[f"Two writers: statuses {sorted(statuses.values())}"] += 1
    return outcomes


def reply(body):
    time.sleep(0.005)
    return str(body["seed"] % 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, serve(reply) as (url, requests):
        found = trials(Path(home), url, requests, int((sys.argv[1:] or [100])[0]))
    print(*(f"{count:4} {outcome}" for outcome, count in sorted(found.items())), sep="\n")
    print("No finished sample was lost, and no folder was mixed.")
