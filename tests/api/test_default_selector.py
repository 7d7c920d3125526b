"""`auto` is the one default, and votes on answers only where they are plainly given."""

import inspect

import pytest
from fakes import FakeModel, FakeWithTokens

from lsc_eval import Consensus, select
from lsc_eval.cli.serve import serve


def test_the_library_and_the_endpoint_share_it(caplog):
    assert inspect.signature(serve).parameters["selector"].default == "auto"
    for model in (FakeModel(), FakeWithTokens()):
        consensus = Consensus(model)
        assert (consensus.method, consensus.ask("q", 3).used) == ("auto", "agreement")
        assert consensus.ask("q", 3, answer_format="number").used == "sc"
    assert "name `lsc`" not in caplog.text
    Consensus(FakeWithTokens(), summary_tokens="mine.safetensors")
    assert "name `lsc`" in caplog.text


@pytest.mark.parametrize(
    "responses",
    [
        ["Yes, after 2 days.", "No, never in 2 years."],
        ["5 km", "5 miles", "5 hours"],
        ["The answer is that you should rest.", "The answer is that you should run."],
        ["1", "2", "3", "I don't know.", "I don't know."],
        ["Take 2 a day.", "Never take 2.", "2"],
        ["ans = 1\nreturn ans", "ans = 1\nreturn -ans"],
        ["", None],
    ],
)
def test_other_responses_are_compared_whole(responses):
    assert select(responses).used == "agreement"


@pytest.mark.parametrize(
    ("responses", "votes"),
    [
        (["7", "1,250", "1250.", None], {"1250": 2, "7": 1}),
        (["The answer is 17.", "So the answer is 18.", "#### 18", "We get 18"], {"18": 3, "17": 1}),
        ([r"\boxed{2}", r"So \boxed{1/2}", r"\boxed{0.5}"], {"0.5": 2, "2": 1}),
        (
            ["Answer: Lyon", "The answer is Paris.", "<answer>paris</answer>"],
            {"Paris": 2, "Lyon": 1},
        ),
        (["Answer: 5 km", "Answer: 5 miles", "The answer is 5 miles."], {"5 miles": 2, "5 km": 1}),
        (["Answer: $5", "Answer: €5", "Answer: €5"], {"€5": 2, "$5": 1}),
        # As sums, these dates are equal.
        (["Answer: 2024-01-05", *["Answer: 2024-02-04"] * 2], {"2024-02-04": 2, "2024-01-05": 1}),
    ],
)
def test_plain_answers_are_voted_on(responses, votes):
    choice = select(responses)
    assert (choice.used, choice.index, choice.votes) == ("sc", 1, votes)
    assert select(responses, answer_format="none").used == "agreement"
