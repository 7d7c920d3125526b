"""CPU seconds of `select --ray` for a million responses, on the workers and on the driver.

The shards are done in this process, so Ray's own cost is left out, and it need not be installed.
"""

import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from benchmarks.speed.selecting import write
from lsc_eval.evaluation.sharded.sharded_run import ShardedRun
from lsc_eval.harness.open_models import open_models
from lsc_eval.reports.leaderboard import write_reports

SHARDS, QUESTIONS, SAMPLES = 10, 10_000, 10
seconds = Counter()


class OneWorker:
    def map(self, work, jobs, wants_gpu):
        started = time.process_time()
        done = list(enumerate(map(work, jobs)))
        seconds["workers"] += time.process_time() - started
        return done


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


with tempfile.TemporaryDirectory() as name:
    whole, shards, output = (Path(name, own) for own in ("whole.jsonl", "shards", "output"))
    write(whole, SHARDS * QUESTIONS, SAMPLES)
    shards.mkdir()
    output.mkdir()
    with whole.open() as lines:
        for number in range(SHARDS):
            (shards / f"{number}.jsonl").write_text("".join(islice(lines, QUESTIONS)))
    started = time.process_time()
    run = ShardedRun(shards, {"selectors": "sc", "answer_format": "number"}, open_models())
    run.write(OneWorker(), output, output)
    seconds["driver, joining"] = time.process_time() - started - seconds["workers"]
    write_reports(output)
    seconds["driver, reports"] = time.process_time() - started - seconds.total()
    for part, own in seconds.items():
        print(f"{part}: {own:.1f} s")
    print(f"shards: {megabytes(shards):.0f} MB, output: {megabytes(output):.0f} MB")
