"""A reply means the same from a server and in a batch, and a filtered one fails everywhere."""

import pytest

from lsc_eval.backends.server.replies import read_reply
from lsc_eval.core.requests import Job, Settings
from lsc_eval.core.values import Prompt
from lsc_eval.inputs.generations import Generations
from lsc_eval.inputs.option_groups import AnswerOptions, ColumnOptions


def candidates(rows):
    [(_, _, found)] = Generations(rows, ColumnOptions(), AnswerOptions())
    return found.candidates


def chat(content, reason="stop", **message):
    return {"choices": [{"message": {"content": content} | message, "finish_reason": reason}]}


def responses_api(part, **more):
    return {"output": [{"type": "message", "content": [part]}]} | more


FAILED = [("", False, True, None)]
TWO = [{"index": 1, "text": "bbb"}, {"index": 0, "text": "a"}]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (chat([{"text": "1"}, {"text": "2"}]), [("12", False, False, None)]),
        (chat("4", "MAX_TOKENS"), [("4", True, False, None)]),
        (chat("4", "content_filter"), FAILED),
        (chat("4", "SAFETY"), FAILED),
        (chat(None, refusal="I cannot."), [("I cannot.", False, False, None)]),
        (chat(None), FAILED),
        ({"choices": [{"text": "4", "error": {"message": "Lost."}}]}, FAILED),
        (responses_api({"refusal": "No."}), [("No.", False, False, None)]),
        (responses_api({"text": "4"}, incomplete_details={"reason": "content_filter"}), FAILED),
        (
            responses_api(
                {"text": "4"},
                incomplete_details={"reason": "max_output_tokens"},
                usage={"output_tokens": 3},
            ),
            [("4", True, False, 3)],
        ),
        (
            {
                "choices": TWO,
                "usage": {"completion_tokens": 4, "prompt_tokens": 2, "total_tokens": 10},
            },
            [("a", False, False, 2), ("bbb", False, False, 6)],
        ),
    ],
)
def test_a_server_and_a_batch_agree(reply, expected):
    live = read_reply(reply, Job(Prompt.user("q"), Settings(), 0, (0, 1)))
    for found in (live, candidates([{"custom_id": "a", "response": {"body": reply}}])):
        assert [(c.text, c.cut, c.lost, c.token_count) for c in found] == expected


def inspect(reason):
    output = {"choices": [{"message": {"content": "4"}, "stop_reason": reason}]}
    sample = {"id": 1, "epoch": 1, "input": "q", "output": output, "scores": {"m": {"value": "I"}}}
    return {"status": "success", "eval": {"model": "m"}, "samples": [sample]}


@pytest.mark.parametrize(
    "row",
    [
        inspect,
        lambda r: {"problem": "q", "expected_answer": "4", "generation": "4", "finish_reason": r},
        lambda r: {"question": "q", "response": "4", "finish_reason": r},
        lambda r: {"question": "q", "responses": ["4"], "finish_reasons": [r]},
    ],
)
def test_a_filtered_response_is_a_failed_one_in_every_format(row):
    [filtered], [cut], [whole] = (
        candidates([row(r)]) for r in ("content_filter", "length", "stop")
    )
    assert filtered.lost and "content_filter" in filtered.error
    assert [(c.lost, c.cut) for c in (cut, whole)] == [(False, True), (False, False)]
