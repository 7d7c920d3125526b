"""Where an answer was read. ⟦ and ⟧ enclose the expected span. All cases are model-written."""

from pathlib import Path

import pytest
from support import read_lines

from lsc_eval.answers.extraction import find_answer
from lsc_eval.core.values import Candidate, Question


def marked(text, **question):
    text = text.replace("⟦", "").replace("⟧", "")
    span = find_answer(Candidate(text), Question("0", "", **question)).span
    return text if span is None else f"{text[: span[0]]}⟦{text[slice(*span)]}⟧{text[span[1] :]}"


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("number", "We get 7. The answer is ⟦7⟧. Check: 7."),
        ("number", "The answer is 3 + 4 = ⟦7⟧."),
        ("number", "The answer is 3. Wait, the answer is $⟦1,200.50⟧."),
        ("number", "  \n⟦7⟧\n\nBecause 3 + 4 = 7."),
        ("number", "She has 17. So ⟦7⟧ are left.\nConfidence: 95%"),
        ("number", "The answer is ⟦seven⟧."),
        ("number", "First 1.\n⟦So 7 of the 7 are left⟧."),
        ("number", '{"steps": "7", "answer": "⟦7⟧"}'),
        ("number", "⟦7⟧ is the answer."),
        ("number", r"<think>\boxed{7}</think>One.<think>7</think>So \boxed{⟦7⟧}<|im_end|>7"),
        ("number", "#### ⟦7⟧\n\nQuestion: And Tom?\n#### 7"),
        ("math", r"So $\frac12 = \boxed{⟦\frac12⟧}$"),
        ("math", r"The roots are ⟦\boxed{2} and \boxed{7}⟧."),
        ("choice", "A cat is small. The answer is (⟦A⟧)."),
        ("choice", "B is too large. I would go with **⟦C⟧**, as it fits.\nThat is all."),
        ("text", "Paris is big. The answer is ⟦Paris⟧, because it is the capital."),
    ],
)
def test_the_span_is_the_place_that_was_read(kind, text):
    assert marked(text, answer_format=kind) == text


def test_a_pattern_s_span_is_its_last_group():
    assert marked("id=ab id=ab ab", answer_pattern=r"id=(\w+)") == "id=ab id=⟦ab⟧ ab"


@pytest.mark.parametrize("text", ["It is ⟦7⟧, not 17.", "7 or 7"])
def test_a_filter_s_answer_has_a_span_only_if_it_occurs_once(text):
    assert marked(text, reader=lambda response: "7") == text


def test_every_answer_of_the_real_cases_has_a_span():
    spans = []
    for case in read_lines(Path(__file__).with_name("real_answers.jsonl")):
        (text,), options = case["responses"], tuple(case.get("choices", ()))
        question = Question("0", case["question"], case["answer_format"], choices=options)
        if answer := find_answer(Candidate(text), question):
            spans.append(text[slice(*answer.span)].strip())
    assert len(spans) > 30 and all(spans)
