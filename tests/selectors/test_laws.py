"""The laws of a vote, as seeded properties of `auto` and `vote_reward` for each kind of question.

The fake models know no English, so these hold whatever the models say.
"""

import json
import random
from collections import Counter

import pytest

import lsc_eval
from lsc_eval import select, vote_reward
from lsc_eval.selectors.laws import is_degenerate
from lsc_eval.selectors.prose.asides import declines, substance

# By kind: the format, and for each of some answers that differ, its spellings.
KINDS = {
    "prose": (None, lambda n: [f"The gate has {n} bars.", f"the gate has **{n}** bars!"]),
    "sql": (
        None,
        lambda n: [
            f"DELETE FROM t WHERE age > {n};",
            f"Try this:\n```sql\ndelete from t -- old rows\nwhere age>{n}\n```",
        ],
    ),
    "python": (None, lambda n: [f"f(xs, k={n})", f"Use `f(xs, k = {n})`."]),
    "number": ("number", lambda n: [f"The answer is {n}.", f"So we get \\boxed{{{n}.0}}"]),
    "json": ("json", lambda n: [json.dumps({"a": n, "b": 1}), f'{{ "b": 1.0, "a": {n} }}']),
    "code": ("code", lambda n: [f"def f():\n    return {n}", f"def f():  # easy\n  return ({n})"]),
}
JUNK = ["", None, " \n", "!" * 500, "...", "?!", "So " + "the " * 90, "The answer is 7. " * 40]
REFUSALS = [
    "I'm sorry, but I can't help with that.",
    "I don't know.",
    "As an AI language model, I do not have access to that. Please check the manual.",
    {"role": "assistant", "content": None, "refusal": "Das mache ich nicht."},
]
SEEDS = range(8)
each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(autouse=True)
def no_sandbox(monkeypatch):
    monkeypatch.setattr("lsc_eval.scoring.programs.sandbox.obstacle", lambda: "it is missing")


def drawn(kind, rng, count):
    """Responses, and the answer of each."""
    answers = rng.choices([3, 14, 15, 92], k=count)
    return [rng.choice(KINDS[kind][1](answer)) for answer in answers], answers


def mixed(rng, *lists):
    responses = [response for own in lists for response in own]
    return rng.sample(responses, len(responses))


def auto(kind, responses):
    return select(responses, "auto", KINDS[kind][0], question="What is it?")


def rewards(kind, responses):
    """None for programs, which the reward does not take."""
    messages = [[one] if isinstance(one, dict) else one for one in responses]
    if kind != "code":
        return vote_reward(KINDS[kind][0])(["What is it?"] * len(responses), messages)


@each_kind
def test_a_majority_of_one_text_wins(kind):
    for rng in map(random.Random, SEEDS):
        others, _ = drawn(kind, rng, rng.randint(1, 4))
        text = rng.choice([*KINDS[kind][1](14), "That depends on the weather.", "❌"])
        responses = mixed(rng, others, [text] * (len(others) + 1))
        choice = auto(kind, responses)
        assert choice.text == text and choice.confidence > 0.5
        if paid := rewards(kind, responses):
            assert paid[responses.index(text)] == max(paid) > 0.5


@each_kind
def test_each_response_has_one_vote_and_the_confidence_is_a_share_of_all(kind):
    for rng in map(random.Random, SEEDS):
        sound, answers = drawn(kind, rng, rng.randint(1, 6))
        responses = mixed(rng, sound, [rng.choice(JUNK)] * rng.randint(0, 7))
        choice, sizes = auto(kind, responses), sorted(Counter(answers).values(), reverse=True)
        assert list(choice.votes.values()) == sizes
        assert answers.count(answers[sound.index(choice.text)]) == sizes[0]
        assert choice.confidence == pytest.approx(sizes[0] / len(responses))
        for response, paid in zip(responses, rewards(kind, responses) or (), strict=False):
            assert response in sound or paid == 0


@each_kind
def test_refusals_form_one_class_which_can_win(kind):
    for rng in map(random.Random, SEEDS):
        refusals, (others, _) = rng.sample(REFUSALS, 3), drawn(kind, rng, 2)
        responses = mixed(rng, refusals, others)
        choice = auto(kind, responses)
        assert responses[choice.index] in refusals and choice.confidence == pytest.approx(0.6)
        if paid := rewards(kind, responses):
            assert [one == max(paid) for one in paid] == [one in refusals for one in responses]


def test_a_hedge_or_a_list_counts_for_neither_side():
    forms = ["It is either {} or {}.", "{} or {}", "{}, {}", "Maybe {}, or perhaps {}."]
    for rng in map(random.Random, SEEDS):
        first, second = rng.sample(["Oslo", "Lima", "Accra", "Hanoi"], 2)
        hedge = rng.choice(forms).format(*rng.sample([first, second], 2))
        responses = mixed(rng, [first] * 3, [second] * 2, [hedge])
        assert auto("prose", responses).votes == {first: 3, second: 2, hedge: 1}
        assert rewards("prose", responses)[responses.index(hedge)] == pytest.approx(1 / 6)


def test_symbols_that_differ_are_different():
    symbols = [["<", "<=", ">", "==", "!="], ["+", "-", "*", "/"], ["✅", "❌", "👍"]]
    symbols += [["5", "-5", "50", "0.5"], ["9" * 20, "9" * 19 + "8"]]
    frames = ["{}", "x {} y", "The result of the check is 2 {} x for now."]
    for rng in map(random.Random, range(30)):
        frame, (often, seldom) = rng.choice(frames), rng.sample(rng.choice(symbols), 2)
        often, seldom = frame.format(often), frame.format(seldom)
        assert auto("prose", [seldom, often, often]).votes == {often: 2, seldom: 1}


@pytest.mark.parametrize("kind", ["sql", "python", "code"])
def test_no_model_of_english_reads_code(kind, sentence_models):
    auto(kind, drawn(kind, random.Random(0), 12)[0])
    assert not any(model.read for model in sentence_models)


@each_kind
def test_order_only_breaks_ties(kind):
    words = ["red", "blue", "oak", "elm", "not", "7", "Paris", "runs"]
    for rng in map(random.Random, SEEDS):
        chatter = [f"We saw {' '.join(rng.sample(words, 3))} there." for _ in range(6)]
        responses = mixed(rng, drawn(kind, rng, 3)[0], chatter, rng.sample(JUNK, 1))
        shuffled = mixed(rng, responses)
        one, other = auto(kind, responses), auto(kind, shuffled)
        assert (one.confidence, [*one.votes.values()]) == (
            other.confidence,
            [*other.votes.values()],
        )
        assert dict(zip(responses, one.scores, strict=True)) == dict(
            zip(shuffled, other.scores, strict=True)
        )


@pytest.mark.parametrize(
    ("answer_format", "written"),
    [
        (None, lambda numbers: " ".join(f"Line {n} holds." for n in numbers)),
        (None, lambda numbers: "\n".join(f"f({n}, '{'x' * 200}')" for n in numbers)),
        ("json", lambda numbers: json.dumps([{"line": n} for n in numbers])),
    ],
    ids=["prose", "python", "json"],
)
def test_a_response_past_a_limit_is_equal_to_its_copies(answer_format, written):
    large, middle = written(range(600)), written([*range(300), 0, *range(301, 600)])
    choice = select([written(range(3)), middle, large, large, large], "auto", answer_format)
    assert (choice.index, choice.confidence) == (2, pytest.approx(0.6))


def test_copies_beyond_the_responses_compared_win_and_the_limit_is_named():
    responses = [
        f"The gate has {n} bars and {chr(97 + n % 26) * (1 + n // 26)}." for n in range(140)
    ]
    choice = select([*responses, *["Nobody counted them."] * 141], "auto")
    assert choice.index == 140 and "Only 128 distinct responses" in choice.warnings[0]


def test_programs_that_fail_the_examples_still_win_as_a_majority():
    class Outputs:
        def run_trials(self, trials):
            return ["2" if "+" in trial.program else None for trial in trials]

    programs = [f"def f(x):\n    return {body}" for body in ("x + 1", "x", "x")]
    row = {"question": "def f(x):", "responses": programs, "answer_format": "code"}
    [result] = lsc_eval.evaluate([row], selectors="auto,exec", executor=Outputs()).questions
    assert [(choice.used, choice.index) for choice in result.choices] == [("exec", 1), (None, 0)]


def test_the_papers_vote_stays_as_it_is():
    assert select(["I don't know."] * 3 + ["4"], "sc", "number").index == 3


@pytest.mark.parametrize(
    "text",
    ["-", "**", "[]", "✅", "€", ":)", "1" + "0" * 50, "ha ha ha", "0, " * 30, str([0] * 900)],
)
def test_what_is_short_or_repeats_as_data_is_not_degenerate(text):
    assert not is_degenerate(text)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("I don't know, but probably Lima.", "but probably Lima."),
        ("As an AI, I have no opinions. Tea. Let me know if that helps!", "Tea."),
        ("I can't help but pick tea.", None),
        ("I can't recommend it.", None),
        ("I don't think so.", None),
        ("You should consult a doctor.", None),
    ],
)
def test_an_answer_beside_a_disclaimer_is_no_refusal(text, left):
    assert not declines(text) and substance(text) == (left or text)
