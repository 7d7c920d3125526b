"""The time and memory of the whole `select` command, with its default flags and without curves.

The last row is 100,000 and 1,000,000 questions, which takes 8 GB of temporary space. Arguments from
1 to 4 pick among the rows. It fails if curves double the time, or if it does not scale linearly.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median_low
from subprocess import DEVNULL
from threading import Thread
from typing import NamedTuple

import psutil

CASES = [(30, 10, "sc"), (20_000, 10, "sc"), (2, 1000, "modex")]
ROUNDS = 5  # for the small file, whose median counts
LARGE, MOST_MEGABYTES, LINEAR = (100_000, 1_000_000), 2000, 11

NAMES = ("Ava", "Ben", "Chen", "Dara", "Eli", "Farah", "Gus", "Hana", "Ivo", "Jo", "Kemi", "Lars")
THINGS = ("pens", "eggs", "tiles", "stamps", "apples", "bolts", "cards", "shells", "books", "cups")
HOLDERS = ("boxes", "bags", "crates", "trays", "shelves", "jars", "baskets")
QUESTION = (
    "{name} has {a} {holders} with {b} {things} in each, and gives {c} {things} away. "
    "How many {things} are left?"
)
PARTS = (
    (
        *("", "Let's think step by step.\n", "We need the number of {things} that remain. "),
        *("To find what {name} has left, start with the total.\n\n", "Okay, so "),
    ),
    (
        "{name} starts with {a} * {b} = {total} {things}. ",
        "There are {a} {holders} of {b}, which makes {total} {things} in all.\n",
        "1. **Total:** ${a} \\times {b} = {total}$\n",
        "Each of the {a} {holders} holds {b} {things}, so together they hold {total}. ",
    ),
    (
        "After giving away {c}, there are {total} - {c} = {left}. ",
        "Subtracting the {c} that were given away leaves {left} {things}.\n",
        "2. **Left:** ${total} - {c} = {left}$\n\n",
        "Then {c} of them go to a friend, and {total} minus {c} is {left}. ",
    ),
    (
        *("The answer is {left}.", "So the answer is {left:,} {things}.", "\n#### {left}"),
        *("The final answer is $\\boxed{{{left}}}$.", "\n**Answer:** {left} {things}"),
        "Therefore, {name} has {left} {things} left.",
    ),
)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.megabytes:.0f} MB"


def write(path, questions, samples):
    """Worked answers in 480 wordings, with each question's own numbers and its own error rate."""
    rng = random.Random(0)
    with path.open("w") as stream:
        for _ in range(questions):
            a, b, c = rng.randrange(12, 999), rng.randrange(12, 999), rng.randrange(2, 99)
            named = {"name": NAMES, "things": THINGS, "holders": HOLDERS}
            facts = {key: rng.choice(own) for key, own in named.items()} | {"a": a, "b": b, "c": c}
            responses, error_rate = [], rng.random() ** 2
            for _ in range(samples):
                slip = rng.choice((10, -10, 100, a, rng.randrange(99)))
                total = a * b + slip * (rng.random() < error_rate)
                wording = "".join(map(rng.choice, PARTS))
                responses.append(wording.format(**facts, total=total, left=total - c))
            row = {"question": QUESTION.format(**facts), "responses": responses}
            print(json.dumps(row | {"reference": a * b - c}), file=stream)


def select(path, selector, *flags):
    """Memory is the peak of all the command's processes together."""
    line = [sys.executable, "-m", "lsc_eval", "select", path, "--answer-format", "number", *flags]
    line += ["--selectors", selector, "--output", output := path.with_name("results")]
    before, started, memory = os.times(), time.perf_counter(), [0]
    process = subprocess.Popen(line, stdout=DEVNULL, stderr=DEVNULL)
    Thread(target=watch, args=(psutil.Process(process.pid), memory), daemon=True).start()
    if process.wait():
        sys.exit("select failed")
    seconds, cpu_seconds = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
    shutil.rmtree(output)
    return Cost(seconds, cpu_seconds, max(memory) / 1e6)


def watch(process, memory):
    while process.is_running():
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            memory.append(sum(member.memory_info().rss for member in family))
        time.sleep(0.25)


def with_and_without_curves(questions, samples, selector, path):
    write(path, 2, 10)
    select(path, "sc")  # so that no round pays for compiling
    write(path, questions, samples)
    rounds = [
        [select(path, selector), select(path, selector, "--no-curves")]
        for _ in range(ROUNDS if questions * samples < 1000 else 1)
    ]
    whole, bare = (median_low(costs) for costs in zip(*rounds, strict=True))
    print(f"{questions:,} questions of {samples:,}, {selector}: {whole}")
    print(f"  without curves: {bare}", flush=True)
    return whole.seconds > 2 * bare.seconds


def at_scale(path):
    costs = []
    for questions in LARGE:
        write(path, questions, 10)
        costs.append(cost := select(path, "sc"))
        print(f"{questions:,} questions of 10, sc: {cost}", flush=True)
    small, large = costs
    return large.cpu_seconds > LINEAR * small.cpu_seconds or large.megabytes > MOST_MEGABYTES


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    rows = [*(partial(with_and_without_curves, *case) for case in CASES), at_scale]
    picked = [rows[int(number) - 1] for number in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        missed = [row(Path(scratch, "responses.jsonl")) for row in picked or rows]
    sys.exit(any(missed))
