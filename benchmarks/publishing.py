"""From result folders to a published leaderboard."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

RUNS, MERGED = Path("runs/leaderboard"), Path("runs/published")
UNSAFE = "--confirm_run_unsafe_code"


def lsc_eval(*arguments, **variables):
    command = [sys.executable, "-m", "lsc_eval", *map(str, arguments)]
    subprocess.run(command, check=True, env=os.environ | variables)


def publish(names, folder, preface):
    """Only tables and plots: the other files quote the data sets."""
    shutil.rmtree(MERGED, ignore_errors=True)
    lsc_eval("report", *(RUNS / name for name in names), "--output", MERGED)
    shutil.rmtree(folder / "plots", ignore_errors=True)
    shutil.copytree(MERGED / "plots", folder / "plots")
    for path in (MERGED / "summary.csv", *MERGED.glob("leaderboard*.md")):
        shutil.copy(path, folder)
    title, *lines = (MERGED / "leaderboard.md").read_text("utf-8").splitlines()
    lines = [line for line in lines if "questions.html" not in line]
    (folder / "leaderboard.md").write_text("\n".join([title, "", preface, *lines, ""]), "utf-8")
