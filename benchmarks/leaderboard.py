"""Makes the runs behind reports/ and publishes them. Each run resumes from the store."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from recorded import prepared
from studies import SMOL

from lsc_eval.files import read_yaml

RUNS, MERGED, PUBLISHED = Path("runs/leaderboard"), Path("runs/published"), Path("reports")
WITHOUT_TEXT = ("leaderboard.md", "summary.csv")  # the other files quote the data sets

ALL = [
    s if isinstance(s, str) else s["name"]
    for s in read_yaml(Path("selectors/all.yaml"))["selectors"]
]
# USC reads every response again in one prompt, which takes hours where they are long.
BUT_USC = [name for name in ALL if name != "usc"]
VOTES = ("sc", "weighted_sc")
CODE = ["--task", "lsc_humaneval", "--confirm_run_unsafe_code"]

# The writer, the questions, the selectors, and other flags.
RECORDED = {
    "triviaqa": ("Llama-2-7B", 100, ALL, []),
    "dates": ("ChatGPT 3.5", 100, BUT_USC, ["--sweep", "2,4,6"]),
    "math": ("Qwen2.5-Math", 100, BUT_USC, []),
    "nq": ("gpt-3.5-turbo", 100, ALL, []),
    "xsum": ("Codex", 100, BUT_USC, ["--metrics", "rouge"]),
    "humaneval": ("gpt-3.5-turbo", 100, [*BUT_USC, "exec"], CODE),
}
WITHOUT_ANSWERS = ("nq", "xsum", "humaneval")


def lsc_eval(*arguments):
    subprocess.run([sys.executable, "-m", "lsc_eval", *map(str, arguments)], check=True)


def select(name):
    writer, questions, selectors, flags = RECORDED[name]
    selectors = [s for s in selectors if not (name in WITHOUT_ANSWERS and s in VOTES)]
    flags = [*flags, "--writer", writer, "--limit", questions, "--selectors", ",".join(selectors)]
    reader = ["--model", SMOL.format("135M")]
    lsc_eval("select", prepared(name), *reader, *flags, "--output", RUNS / name)


def publish(names):
    shutil.rmtree(MERGED, ignore_errors=True)
    lsc_eval("report", *(RUNS / name for name in names), "--output", MERGED)
    shutil.rmtree(PUBLISHED / "plots", ignore_errors=True)
    shutil.copytree(MERGED / "plots", PUBLISHED / "plots")
    for name in WITHOUT_TEXT:
        shutil.copy(MERGED / name, PUBLISHED)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=RECORDED)
    names = parser.parse_args().sets
    for name in names:
        select(name)
    publish(names)
