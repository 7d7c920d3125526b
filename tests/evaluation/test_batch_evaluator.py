"""The seams of a run: the batch function, the checks before anything is paid for, and identity."""

import logging
import pickle
import subprocess
import sys

import pytest
from fakes import FakeModel, FakeWithTokens
from support import cli, read_lines, write_lines

import lsc_eval
from lsc_eval import Consensus, InputError
from lsc_eval.backends.models import bundled_reader
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import Candidate, Question, Reference, ResponseSet
from lsc_eval.evaluation.identity import COUNTED
from lsc_eval.evaluation.result_folder import read_results, write_folder
from lsc_eval.evaluation.run import Run
from lsc_eval.harness.open_models import open_models
from lsc_eval.inputs.options import FIELDS, checked_options
from lsc_eval.needs.need import RunContext

TEXTS = [["1", "2", "2"], ["7", "none", "8"], ["3", "3", "3"], ["5", "4", "4"]]
SETS = [
    ResponseSet(
        Question(str(n), f"q{n}", "number", stem=f"stem {n}"),
        Reference("2"),
        list(map(Candidate, texts)),
    )
    for n, texts in enumerate(TEXTS)
]
IN_ANOTHER_PROCESS = """
import pickle, sys
evaluator, sets = pickle.load(sys.stdin.buffer)
pickle.dump(evaluator(sets), sys.stdout.buffer)
"""


def new_run():
    options = checked_options(selectors=["vanilla", "sc", "modex", "auto"])
    return Run("t", options, open_models(), RunContext(), questions=len(SETS))


def test_batches_in_any_order_add_up_to_the_whole():
    evaluator, total = new_run().evaluator, Tally()
    whole = evaluator(SETS)
    last, first = evaluator(SETS[1:]), evaluator(SETS[:1])
    total.add(last.tally), total.add(first.tally)
    assert first.results + last.results == whole.results
    assert total.counts == whole.tally.counts
    assert (total.counts["responses"], total.counts["answerless"]) == (12, 1)


def test_another_process_gets_the_same_results():
    evaluator = new_run().evaluator
    here = evaluator(SETS)
    line, sent = [sys.executable, "-c", IN_ANOTHER_PROCESS], pickle.dumps((evaluator, SETS))
    there = pickle.loads(subprocess.run(line, input=sent, capture_output=True, check=True).stdout)
    assert (there.results, there.tally.counts) == (here.results, here.tally.counts)
    assert [result.choices[1].index for result in there.results] == [1, 0, 0, 1]


def test_every_option_either_counts_or_is_known_not_to():
    free = {"selectors", "seed", "token_budget", "curves", "support", "require_sandbox"}
    free |= {name for name in FIELDS if name.startswith("judge_")} - {"judge_all"}
    free |= {"max_error", "num_paths", "truth_rubric"}  # which count as num_samples and judges
    assert FIELDS.keys() - free == COUNTED


@pytest.mark.parametrize(("method", "options"), [("sc", {}), ("exec", {"answer_format": "number"})])
def test_a_selector_that_cannot_choose_is_refused_before_sampling(method, options):
    class Executor:
        pass

    model = FakeModel()
    with pytest.raises(InputError, match="answer_format"):
        Consensus(model, method, executor=Executor()).ask("q", **options)
    assert not model.samples


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--selectors", "lsc,scc"], "Did you mean 'sc'"),
        (["--selectors", "lsc", "--metrics", "rogue"], "Did you mean 'rouge'"),
        (["--selectors", "lsc", "--judges", "thruth"], "truth"),
    ],
)
def test_a_wrong_name_is_refused_before_a_model_is_loaded(flags, message, tmp_path):
    source = write_lines(tmp_path / "a.jsonl", [{"question": "q", "responses": ["1"]}])
    with pytest.raises(InputError, match=message):
        cli("select", source, "--model", "no/such-model", "--output", tmp_path / "a", *flags)
    with pytest.raises(InputError, match=message):
        cli(
            *("run", "--tasks", "lsc_custom", "--model_args", "pretrained=no/such-model"),
            *("--data", source, "--output", tmp_path / "b", *flags),
        )


def test_consensus_checks_its_method_before_it_loads_its_model():
    with pytest.raises(InputError, match="Did you mean 'sc'"):
        Consensus("no/such-model", "scc")


def test_the_bundled_reader_is_loaded_once_for_the_process():
    opened = []

    def open_encoder(name, store):
        opened.append(name)
        return FakeWithTokens()

    assert bundled_reader(open_encoder) is bundled_reader(open_encoder) and len(opened) == 1


def test_without_a_format_names_are_voted_on_as_text(caplog):
    choice = lsc_eval.select(["Lyon", "Paris", "Paris"], "sc")
    assert (choice.text, choice.confidence) == ("Paris", pytest.approx(2 / 3))
    assert "read as text" in caplog.text
    assert lsc_eval.select(["dunno", "no idea", "5"], "sc").answer == "5"
    assert lsc_eval.select(["Step 1: left", "Step 1: right"] * 2, {"name": "auto"}).used != "sc"


def test_a_vote_without_any_answer_says_so(caplog):
    choice = lsc_eval.select(["Lyon", "Paris", "Paris"], "sc", "number")
    assert (choice.answer, choice.confidence) == (None, 0)
    assert "3 of 3 responses have no answer in the format number" in caplog.text
    caplog.clear()
    lsc_eval.select(["Lyon", "Paris", "Paris"], "modex")
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_evaluate_takes_max_questions_and_names_an_option_without_effect(caplog):
    rows = [{"question": f"q{n}", "responses": texts} for n, texts in enumerate(TEXTS)]
    results = lsc_eval.evaluate(rows, selectors="modex", max_questions=1, seed=3)
    assert len(results.questions) == 1 and "seed has no effect" in caplog.text


def test_a_stem_survives_the_result_folder_and_selecting_again(tmp_path):
    run = new_run()
    write_folder(tmp_path, [*run.evaluate(SETS), run.info()])
    stems = [f"stem {n}" for n in range(4)]
    assert [result.question.stem for result in read_results(tmp_path)] == stems
    cli("select", tmp_path, "--selectors", "sc", "--output", tmp_path / "again")
    assert [line["stem"] for line in read_lines(tmp_path / "again/candidates.jsonl")] == stems
