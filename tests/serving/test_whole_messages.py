"""A model's message reaches OpenAI's client as the model wrote it, and goes back the same way."""

import json
import random
from contextlib import contextmanager
from itertools import cycle

import openai
import pytest
from fake_server import Raw, Status, serve
from served import ask, in_this_process

from lsc_eval import Consensus

USER = [{"role": "user", "content": "Q"}]
TOOLS = [{"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}}]
LONG = "1234567890.123456789"
PIECES = [
    *("Here is a draft.", "\n\nQ: How do I cancel?\nA: Go to Billing.", "\n\n**Problem:** late"),
    *("<|endoftext|>", "</s>", "<reasoning>Asked for.</reasoning>", "<think>", "</think>"),
    *('<tool_call>{"name": "pay", "arguments": {}}</tool_call>', "    indented", "\n", " ", "é😀"),
    *("The answer is 4.", "```json\n{}\n```", "[THINK]", "\nUser: Hi\nAssistant: Hello", LONG),
]
ARGUMENTS = [f'{{"sum": {LONG}}}', '{ "b":1,\n"a" : "\\u00e9" }', "{}", '{"t": "</tool_call>"}']
CITATION = {"start_index": 0, "end_index": 1, "title": "T", "url": "https://example.com/a"}
FURTHER = {
    "annotations": [{"type": "url_citation", "url_citation": CITATION}],
    "name": "agent",
    "extra_content": {"google": {"thought_signature": "c2ln"}},
    "unknown": [1.5, None, {"a": False}],
}


def any_message(rng):
    def text():
        return "Well, " * rng.randrange(2) + "".join(rng.choices(PIECES, k=rng.randint(1, 5))) + "."

    message, reason = (
        {"role": "assistant", "content": text()},
        rng.choice(["stop", "length", "eos"]),
    )
    if (kind := rng.random()) < 0.2:
        message |= {"content": None, "refusal": text()}
    elif kind < 0.5:
        calls = [
            {
                "id": f"call_{number}",
                "type": "function",
                "function": {"name": "pay", "arguments": rng.choice(ARGUMENTS)},
                **rng.choice([{}, {"extra_content": FURTHER["extra_content"]}]),
            }
            for number in range(rng.randint(1, 3))
        ]
        message |= {"content": rng.choice([None, "", text()]), "tool_calls": calls}
        reason = rng.choice(["tool_calls", "stop"])
    further = {**FURTHER, "reasoning_content": text(), "reasoning": text()}
    return message | dict(rng.sample(list(further.items()), rng.randrange(4))), reason


@contextmanager
def proxy(script, store=False, method="auto", **policy):
    with serve(script) as (url, requests):
        consensus = Consensus("m", method, base_url=url, max_retries=0, concurrency=1, store=store)
        with in_this_process(consensus, has_upstream=True, **policy) as client:
            yield client, requests


def received(client, stream, **settings):
    """The message and the finish reason, from the client's own objects."""
    if not stream:
        [choice] = ask(client, **settings).choices
        return choice.message.to_dict(), choice.finish_reason
    first, last = (chunk.choices[0] for chunk in ask(client, stream=True, **settings))
    message = first.delta.to_dict()
    for number, call in enumerate(message.get("tool_calls", ())):
        assert call.pop("index") == number
    return message | last.delta.to_dict(), last.finish_reason


@pytest.mark.parametrize("store", [False, True])
def test_any_message_reaches_the_client_equal_in_every_field(store):
    rng, now = random.Random(store), {}
    with proxy(lambda body: now, store) as (client, requests):
        for seed in range(40):
            message, reason = any_message(rng)
            now.clear()
            now |= message | {"finish_reason": reason}
            offered = {"tools": TOOLS} if rng.random() < 0.5 else {}
            for stream in (False, True):
                assert received(client, stream, seed=seed, **offered) == (message, reason)
        assert len(requests) == 40 * 3 * (1 if store else 2)


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_loop_gives_the_upstream_its_signature_and_its_reasoning_back(stream):
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": ARGUMENTS[0]}}
    calling = {"role": "assistant", "content": None, "reasoning_content": "I must pay."}
    calling["tool_calls"] = [call | {"extra_content": FURTHER["extra_content"]}]
    asked = [{"role": "system", "content": " Be brief.\n"}, USER[0] | {"name": "ana"}]
    result = {"role": "tool", "tool_call_id": "1", "content": "Done"}

    def upstream(body):
        if body["messages"] == asked:
            return calling | {"finish_reason": "tool_calls"}
        is_whole = body["messages"] == [*asked, calling, result]
        return "It is paid." if is_whole else Status(400, "The thought_signature is missing.")

    with proxy(upstream) as (client, _):
        if stream:
            message, _ = received(client, stream, messages=asked, tools=TOOLS)
        else:
            message = ask(client, messages=asked, tools=TOOLS).choices[0].message
        last, _ = received(client, stream, messages=[*asked, message, result], tools=TOOLS)
    assert last["content"] == "It is paid."


@pytest.mark.parametrize(
    "settings", [{}, {"tools": TOOLS}, {"response_format": {"type": "json_object"}}]
)
@pytest.mark.parametrize("refusals", [4, 5])
def test_a_refusal_votes_and_wins_with_a_200(refusals, settings):
    declined = [{"content": None, "refusal": f"No, for reason {n}."} for n in range(refusals)]
    replies = cycle(['{"address": "1 Main St."}', *declined][-5:])
    with proxy(lambda body: next(replies), num_samples=5) as (client, _):
        reply = ask(client, **settings)
    assert reply.choices[0].message.refusal == "No, for reason 0."
    assert (reply.consensus["confidence"], reply.consensus["failed"]) == (refusals / 5, 0)
    assert reply.consensus["votes"]["(refusal)"] == refusals


def test_a_filter_is_no_status_that_clients_retry():
    with proxy(lambda body: {"content": "It", "finish_reason": "content_filter"}) as (client, _):
        with pytest.raises(openai.BadRequestError, match="content_filter"):
            ask(client)


def test_the_details_of_the_usage_are_summed():
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10, "cost": 0.25}
    usage |= {"prompt_tokens_details": {"cached_tokens": 4, "audio_tokens": None}}
    usage |= {"completion_tokens_details": {"reasoning_tokens": 2}}
    body = {"choices": [{"message": {"role": "assistant", "content": "Hi"}}], "usage": usage}
    with proxy(lambda _: Raw(200, body), store=True) as (client, _):
        first, stored = (ask(client, seed=1).usage for _ in range(2))
    assert first == stored and (first.total_tokens, first.cost) == (30, 0.75)
    assert first.prompt_tokens_details.cached_tokens == 12
    assert first.completion_tokens_details.reasoning_tokens == 6


@pytest.mark.parametrize("fence", ["{}", "Here:\n```json\n{}\n```"])
def test_a_record_keeps_its_digits(fence):
    record = f'{{"sum": {LONG}, "tip": "Use <reasoning>steps</reasoning>."}}'
    replies = cycle([fence.format(record.replace("789,", "788,")), *[fence.format(record)] * 2])
    with proxy(lambda body: next(replies)) as (client, _):
        format = {"type": "json_object"}
        raw = client.chat.completions.with_raw_response.create(
            model="m", messages=USER, response_format=format
        )
    reply = json.loads(raw.text, parse_float=str)
    assert reply["choices"][0]["message"]["content"] == record
    assert (reply["consensus"]["index"], reply["consensus"]["merged"]["sum"]) == (1, LONG)
