"""`choices`: a vote among a closed set of labels. All cases are model-written."""

import pytest
from support import ROOT

import lsc_eval
from lsc_eval.answers import extract, grade
from lsc_eval.core.values import Candidate, Question

TICKETS = ("billing", "bug", "feature_request")
MOODS = ("very positive", "positive", "negative")
STARS = ("1", "2", "3", "4", "5")


@pytest.mark.parametrize(
    "choices, text, label",
    [
        (TICKETS, "Billing.", "billing"),
        (TICKETS, "**Feature request**", "feature_request"),
        (TICKETS, "I would file this under billing.", "billing"),
        (TICKETS, "It is not a bug, but billing.", "billing"),
        (TICKETS, "Billing rather than a bug", "billing"),
        (TICKETS, "billing\n\nA bug may have caused it.", "billing"),
        (TICKETS, "Billing, because no feature request or bug is described.", "billing"),
        (TICKETS, "- billing: fits\n- bug: unlikely\n\nCategory: billing", "billing"),
        (TICKETS, "It might be a bug. The answer is billing.", "billing"),
        (TICKETS, "A bug is possible. Overall I see a billing problem.", "billing"),
        (TICKETS, '{"why": "a bug in the billing code", "label": "bug"}', "bug"),
        (TICKETS, "<think>billing?</think>\\boxed{bug}", "bug"),
        (TICKETS, "billing, bug", None),
        (TICKETS, "billing\nbug", None),
        (TICKETS, "The answer is billing or bug.", None),
        (TICKETS, 'Either "billing" or "bug".', None),
        (TICKETS, "I don't think it is a bug.", None),
        (TICKETS, "debugging", None),
        (TICKETS, "shipping", None),
        (MOODS, "The tone is very positive.", "very positive"),
        (MOODS, "It isn't negative.", None),
        (("spam", "not spam"), "This is not spam.", "not spam"),
        (("toxic", "non-toxic"), "Non toxic", "non-toxic"),
        (("safe", "unsafe"), "It is UNSAFE!", "unsafe"),
        (("yes", "no"), "Yes, there is no doubt.", "yes"),
        (("yes", "no"), "No, never in 2 years.", "no"),
        (("C", "C++", "C#"), "It is written in C++.", "C++"),
        (("C", "Go"), "It is C#.", None),
        (("A", "B"), "A careful reader would pick B.", "B"),
        (("A", "A-", "B+"), "a-", "A-"),
        (STARS, "I give it 4 out of 5.", "4"),
        (STARS, "3.5", None),
        (("-1", "0", "1"), "The score is -1.", "-1"),
        (("✅", "❌"), "Verdict ✅!", "✅"),
        (("正面", "负面"), "这条评论是负面的。", "负面"),
        (("a.*", "(b"), "It is (b", "(b"),
    ],
)
def test_reading(choices, text, label):
    assert extract(Candidate(text), Question("0", "", "label", choices=choices)) == label


@pytest.mark.parametrize("method", ["auto", "sc"])
def test_a_list_or_another_word_counts_for_no_label(method):
    said = ["billing, bug", "bug", "Billing.", "shipping", "It is a billing matter."]
    choice = lsc_eval.select(said, method, choices=TICKETS)
    assert (choice.index, choice.answer, choice.confidence) == (2, "billing", 0.4)
    assert choice.votes == {"billing": 2, "bug": 1}
    assert lsc_eval.select(["shipping"] * 3 + ["bug"], method, choices=TICKETS).answer == "bug"


def test_the_manuals_example():
    section = (ROOT / "docs/answers.md").read_text("utf-8").split("### Labels")[1]
    exec(section.split("```python\n")[1].split("```")[0], {"lsc_eval": lsc_eval})


def test_labels_are_graded_and_rewarded():
    rows = [{"question": "Q", "responses": ["C", "c++", "It is C++."], "reference": "C++"}]
    found = lsc_eval.evaluate(rows, selectors=["vanilla", "sc"], choices=["C", "C++"])
    assert [found.selections[0][name].answer for name in ("vanilla", "sc")] == ["C", "C++"]
    assert not grade("C", ["C++"], "label").correct
    reward = lsc_eval.vote_reward(choices=TICKETS)
    assert reward(["Q"] * 4, ["bug", "billing or bug", "Billing", "billing."]) == [0, 0, 1, 1]


def test_under_the_format_choice_they_are_lettered_options():
    said = ["Sydney", "B", "The answer is Canberra."]
    choice = lsc_eval.select(said, "auto", "choice", choices=["Sydney", "Canberra"])
    assert choice.votes == {"B": 2, "A": 1}


@pytest.mark.parametrize(
    "options, said",
    [
        ({"choices": []}, "choices"),
        ({"choices": ["bug", " "]}, "choices"),
        ({"choices": ["Bug", "bug"]}, "same label"),
        ({"choices": TICKETS, "answer_format": "number"}, "choices"),
        ({"choices": TICKETS, "schema": {"type": "object"}}, "enum"),
        ({"answer_format": "label"}, "choices"),
    ],
)
def test_bad_choices_are_refused(options, said):
    with pytest.raises(lsc_eval.InputError, match=said):
        lsc_eval.select(["bug"], "auto", **options)


def test_a_turkish_capital_is_found_in_a_sentence():
    choice = lsc_eval.select(["Bu bir İade talebi.", "iade", "Kargo"], choices=["İade", "Kargo"])
    assert choice.votes == {"İade": 2, "Kargo": 1}
