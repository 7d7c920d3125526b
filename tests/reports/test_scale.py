"""What reports may load and hold."""

import gc
import subprocess
import sys
from dataclasses import replace

import pytest

import lsc_eval
from lsc_eval.analysis.runs import Names, gather_runs
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.reports.plot_style import LABEL_GAP, spread

ROWS = [
    {"question": f"q{n}", "responses": ["1", "2", str(n % 3)], "reference": "1"} for n in range(30)
]
PROGRAM = """
import pathlib, sys
from lsc_eval.reports.leaderboard import write_reports
write_reports(pathlib.Path(sys.argv[1]))
slow = {"sklearn", "scipy.stats", "matplotlib.pyplot"} & set(sys.modules)
assert not slow, slow
"""


def test_reports_load_no_slow_library(tmp_path):
    results = lsc_eval.evaluate(ROWS, selectors="sc", answer_format="number", max_error=0.1)
    write_folder(tmp_path, [*results.questions, *results.runs])
    subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], check=True)
    assert len(list(tmp_path.glob("plots/*.png"))) == 2


def test_no_object_is_held_for_each_question():
    results = lsc_eval.evaluate(ROWS[:1], selectors="sc", answer_format="number")
    (one,), objects = results.questions, []

    def many():
        for number in range(3001):
            if number in (1000, 3000):
                gc.collect()
                objects.append(sys.getallocatedblocks())
            yield replace(one, question=replace(one.question, id=f"id{number}"))

    (run,) = gather_runs(results.runs, many())
    assert run.questions == 3001 and objects[1] - objects[0] < 500


def test_names_are_ranked_as_text_sorts():
    given, names = ["b", "", "é", "\ud800", "😀", "10", "9", "b", "a\0", "a"], Names()
    for name in given:
        names.add(name)
    assert names.ranks.tolist() == list(map(sorted(set(given)).index, given))
    assert (len(names), names.distinct) == (10, 9)


def test_labels_move_as_little_as_they_can():
    half = LABEL_GAP / 2
    assert spread([0.1, 0.5, 0.5]) == pytest.approx([0.1, 0.5 - half, 0.5 + half])
