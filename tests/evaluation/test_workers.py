"""`select --workers`: the same results from any number, and what happens when processes die."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from fakes import FakeModel
from support import write_lines

from lsc_eval import InputError
from lsc_eval.core.processes import in_workers
from lsc_eval.evaluation.recorded_run import RecordedRuns
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.evaluation.run import Run
from lsc_eval.evaluation.workers import worker_count
from lsc_eval.harness.open_models import open_models
from lsc_eval.inputs.options import checked_options
from lsc_eval.needs.need import RunContext

SELECTORS = """
import os, signal, time
from pathlib import Path
from lsc_eval.features import Need
from lsc_eval.selectors import needs

def last(pool):
    return pool.choose(len(pool) - 1)

class Learns(Need):
    spans_run = True

@needs(Learns)
def learning(pool):
    return last(pool)

def deadly(pool):
    notes = Path(__file__).parent
    with (notes / "asked").open("a") as asked:
        print(pool.question.id, file=asked)
    if pool.question.id == "45" and (lives := [*notes.glob("*.life")]):
        lives[0].unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return last(pool)

def endless(pool):
    Path(__file__).with_name(f"{os.getpid()}.pid").touch()
    time.sleep(600)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Six chunks of responses, and beside them selectors of the user's own."""
    monkeypatch.setattr("lsc_eval.inputs.generations.CHUNK_RESPONSES", 100)
    (tmp_path / "mine.py").write_text(SELECTORS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    rng, rows = random.Random(0), []
    for number in range(60):
        texts = [
            f"I say {rng.random():.1}. The answer is {rng.choice('AAABC')}." for _ in range(10)
        ]
        failed = [number % 7 == place for place in range(10)]
        row = {"question": f"q{number}", "choices": [*"xyz"], "reference": number % 3}
        rows.append(row | {"responses": texts, "failed": failed, "errors": ["gone"] * 10})
    return write_lines(tmp_path / "rows.jsonl", rows)


def selected(source, workers, sweep=(), **options):
    (folder := source.with_name(str(workers))).mkdir()
    runs = RecordedRuns(source, {"answer_format": "choice", **options}, open_models())
    write_folder(folder, runs.lines(sweep, workers))
    parts = json.loads((folder / "run.json").read_text())["parts"]
    lines = [(folder / f"{name}.jsonl").read_text() for name in ("candidates", "selections")]
    return lines, [part | {"seconds": None} for part in parts]


@pytest.mark.parametrize("options", [{}, {"stop_rule": "beta", "sweep": [6]}])
def test_the_results_are_those_of_one_process(source, options):
    options = options | {"selectors": "vanilla,auto,semantic_entropy,ucs,mine.last"}
    alone = selected(source, 1, **options)
    assert selected(source, 3, **options) == alone
    assert alone[1][0]["counts"]["failed"] > 0 and alone[1][0]["settings"]["num_samples"] == 10


def test_a_dead_worker_costs_only_its_batch(source):
    options = {"selectors": "mine.deadly", "curves": False}
    alone = selected(source, 1, **options)
    source.with_name("asked").unlink()
    source.with_name("1.life").touch()
    assert selected(source, 2, **options) == alone
    asked = sorted(map(int, source.with_name("asked").read_text().split()))
    assert asked == sorted([*range(60), *range(40, 46)])


def test_a_batch_that_kills_every_worker_is_named(source):
    for number in range(3):
        source.with_name(f"{number}.life").touch()
    with pytest.raises(InputError, match=r"rows.jsonl, line 41: 3 workers died .* exit code -9"):
        selected(source, 2, selectors="mine.deadly", curves=False)


def test_the_first_error_is_raised_in_its_turn():
    results = in_workers(int, ["1", "2", "first", "second", "5"], 2)
    assert (next(results), next(results)) == (1, 2)
    with pytest.raises(ValueError, match="first"):
        next(results)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command(source, ending):
    line = [sys.executable, "-m", "lsc_eval", "select", source, "--selectors", "mine.endless"]
    line += ["--workers", "2", "--output", source.with_name("out")]
    path = os.pathsep.join([str(source.parent), *sys.path])
    command = psutil.Popen(
        line, env=os.environ | {"PYTHONPATH": path}, stderr=subprocess.PIPE, start_new_session=True
    )
    while len([*source.parent.glob("*.pid")]) < 2:
        assert command.poll() is None
        time.sleep(0.1)
    # A terminal's Ctrl-C reaches the whole group.
    (os.killpg if ending == signal.SIGINT else os.kill)(command.pid, ending)
    said = command.communicate(timeout=30)[1]  # the pipe ends when the last worker does
    assert b"Traceback" not in said and not source.with_name("out").joinpath("run.json").exists()


def run_of(selectors, model=None, **options):
    given = checked_options(selectors=selectors, **options)
    return Run("t", given, open_models(model), RunContext())


def test_the_default_follows_the_size_and_the_cores(source, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    sizes = (300, 45_000, 10**7)
    assert [worker_count(run_of("sc,modex"), size, None) for size in sizes] == [1, 3, 4]
    assert [worker_count(run_of("mine.last"), 10**7, asked) for asked in (None, 5)] == [1, 5]


@pytest.mark.parametrize(
    ("selectors", "options", "reason"),
    [
        ("eos", {}, "uses a model"),
        ("usc", {}, "uses a model"),
        ("agreement", {}, "agreement uses a model"),
        ("sc", {"support": True}, "support uses a model"),
        ("sc", {"stop_rule": "beta_lsc"}, "the stop rule uses a model"),
        ("mine.learning", {}, "from one question to the next"),
        ("sc", {"judges": "truth"}, "a judge"),
    ],
)
def test_models_and_judges_stay_in_one_process(source, selectors, options, reason, caplog):
    assert worker_count(run_of(selectors, FakeModel(), **options), 10**7, 4) == 1
    assert reason in caplog.text
