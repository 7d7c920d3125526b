"""Replies and conversations in each family's markup. The templates are model-written stand-ins."""

import json
import random
from copy import deepcopy
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest
from support import local_model, tokenizer

from lsc_eval import InputError
from lsc_eval.backends.local.rows import BatchRow
from lsc_eval.backends.local.text import Codec
from lsc_eval.core.messages import Message, ToolCall
from lsc_eval.core.requests import Job, Settings
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.harness.stock_backend import Stock
from lsc_eval.store.database import Store
from lsc_eval.store.missing import MissingSamples
from lsc_eval.store.sampler import Sampler

SPECIAL = [
    *("[THINK]", "[/THINK]", "[TOOL_CALLS]", "[ARGS]", "<|python_tag|>", "<channel|>", '<|"|>'),
    *("<|channel>", "<|tool_call>", "<tool_call|>", "<|channel|>", "<|message|>", "<|end|>"),
    *("<|start|>", "<|constrain|>"),
]
ADDED = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
SUM = "1234567890.123456789"
ARGUMENTS = f'{{"to": "7", "sum": {SUM}}}'
PAY = ToolCall("pay", ARGUMENTS)
JSON = f'{{"name": "pay", "arguments": {ARGUMENTS}}}'
TAGGED = f"<tool_call>\n{JSON}\n</tool_call>"
XML = (
    "<tool_call>\n<function=pay>\n<parameter=to>\n7\n</parameter>\n"
    f"<parameter=sum>\n{SUM}\n</parameter>\n</function>\n</tool_call>"
)
GEMMA = f'<|tool_call>call:pay{{to:<|"|>7<|"|>,sum:{SUM}}}<tool_call|>'
ANALYSIS = "<|channel|>analysis<|message|>Why.<|end|><|start|>assistant"
PARAMETERS = {"properties": {"to": {"type": "string"}, "sum": {"type": "number"}}}
TOOLS = [{"type": "function", "function": {"name": "pay", "parameters": PARAMETERS}}]
WRITES_A_CALL = {
    "common": "<tool_call>{{ c.function | tojson }}</tool_call>",
    "mistral": "[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}",
    "gemma": "<|tool_call>call:{{ c.function.name }}{{ c.function.arguments | tojson }}",
    "gpt-oss": "to=functions.{{ c.function.name }}<|channel|>commentary<|message|>"
    "{{ c.function.arguments | tojson }}",
}


@cache
def marked_tokenizer():
    marked = deepcopy(tokenizer())
    marked.add_tokens(SPECIAL, special_tokens=True)
    marked.add_tokens(ADDED)
    return marked


def template(call=WRITES_A_CALL["common"], content="{{ m.content }}", shown="true", end=""):
    return (
        f"{{{{ tools or '' }}}}{{% for m in messages %}}{{% if {shown} %}}"
        f"{{{{ m.role }}}}:{content}{{% for c in m.tool_calls %}}{call}{{% endfor %}}<|endoftext|>"
        f"{{% endif %}}{{% endfor %}}{{% if add_generation_prompt %}}assistant:{end}{{% endif %}}"
    )


def codec_for(text):
    return Codec(marked_tokenizer(), {"chat_template": text})


@cache
def family(name, end=""):
    return codec_for(template(WRITES_A_CALL[name], end=end))


def offering(prompt, tools=TOOLS):
    return replace(prompt, tools=json.dumps({"tools": tools}) if tools else None)


def sampled(codec, text, tools=TOOLS, cut=False, stop=()):
    """What a model that writes this text gets as its response."""
    tokens = codec.tokenizer.encode(text) if isinstance(text, str) else text
    settings = Settings(max_tokens=len(tokens) + (not cut), stop=stop)
    row = BatchRow(0, 0, [], settings, asked=codec.asked(offering(Prompt.user("Q"), tools)))
    for token in [*tokens, -1]:
        if not row.result:
            row.accept(token, 0.0, codec, frozenset([-1]))
    return row.result


def said(content="", reasoning="", calls=0):
    return Message("assistant", content, reasoning, (PAY,) * calls)


REPLIES = [
    ("common", "", said()),
    ("common", "<think>\nWhy.\n</think>\n\n    indented\n", said("    indented\n", "Why.")),
    ("common", "<think>\nNever done", said("", "Never done")),
    ("common", "Write <think>x</think>. Q: b", said("Write <think>x</think>. Q: b")),
    ("common", f"<think>\n{TAGGED}\n</think>\n\nNo.", said("No.", TAGGED)),
    ("common", f"<think>\nWhy.\n</think>\n\n{TAGGED}\n{TAGGED}", said("", "Why.", 2)),
    ("common", f"<tool_call>{JSON}\n{JSON}</tool_call>", said(calls=2)),
    ("common", f"I will pay.\n\n{XML}\n{XML}", said("I will pay.", calls=2)),
    ("common", f"{TAGGED}\nOne moment.", said("One moment.", calls=1)),
    ("common", f"{TAGGED}\n[Paying now]", said("[Paying now]", calls=1)),
    ("common", f"{TAGGED}\n{JSON}\n", said(calls=2)),
    ("common", f"<|python_tag|>{JSON}; {JSON}".replace("arguments", "parameters"), said(calls=2)),
    ("common", f"<think>Why.</think>\n{JSON}", said("", "Why.", 1)),
    ("mistral", "[THINK]Why.[/THINK]  Four.", said("  Four.", "Why.")),
    (
        "mistral",
        "[THINK]Why.[/THINK]" + f"[TOOL_CALLS]pay[ARGS]{ARGUMENTS}" * 2,
        said("", "Why.", 2),
    ),
    ("mistral", f"Yes.[TOOL_CALLS] [{JSON}, {JSON}]", said("Yes.", calls=2)),
    ("gemma", "<|channel>thought\nWhy.\n<channel|>  Four.", said("  Four.", "Why.")),
    ("gemma", f"<|channel>thought\nWhy.<channel|>{GEMMA}{GEMMA}", said("", "Why.", 2)),
    ("gpt-oss", f"{ANALYSIS}<|channel|>final<|message|>  Go to=x.", said("  Go to=x.", "Why.")),
    ("gpt-oss", f"{ANALYSIS}<|channel|>fin", said("", "Why.")),
    ("gpt-oss", "No channel.", said("No channel.")),
    *(
        ("gpt-oss", f"{ANALYSIS}{header}json<|message|>{ARGUMENTS}", said("", "Why.", 1))
        for header in (
            "<|channel|>commentary to=functions.pay <|constrain|>",
            "<|channel|>analysis to=functions.pay ",
            " to=functions.pay<|channel|>commentary ",
        )
    ),
]


@pytest.mark.parametrize(("name", "text", "message"), REPLIES)
def test_a_reply_is_parsed_into_its_parts(name, text, message):
    response = sampled(family(name), text)
    assert (response.message, response.text) == (message, message.whole_text)
    assert family(name).tokenizer.decode(response.tokens) == text


@pytest.mark.parametrize(
    "text",
    [
        f"Write {TAGGED}",
        f"Like this:\n{TAGGED}\nThat is all.",
        f"```xml\n{TAGGED}\n{TAGGED}\n```",
        f"{TAGGED} is the form.",
        "<tool_call> opens a call.",
        f"The form is\n{JSON}",
        f"Yes.\n{JSON}",
        '{"name": "Ann", "age": 7}',
    ],
)
def test_prose_that_quotes_a_call_is_prose(text):
    assert sampled(family("common"), text).message == said(text)


def test_a_mark_that_is_spelled_out_in_letters_is_text():
    pytest.importorskip("transformers.utils.chat_parsing.token_ids")
    text = f"[THINK]a[/THINK] <|im_end|> [TOOL_CALLS]pay[ARGS]{ARGUMENTS}"
    assert sampled(family("mistral"), family("mistral").encode(text)).message == said(text)


def test_calls_need_tools_and_an_end():
    codec, half = family("common"), f"{TAGGED}\n{XML[:-30]}"
    assert sampled(codec, TAGGED, tools=None).message == said(TAGGED)
    assert sampled(codec, half, cut=True).message == said(half)
    assert sampled(codec, half).message.calls == (ToolCall("", half),)


def test_arguments_keep_their_types_and_their_markup():
    text = '  a, b: "c"\n</tool_call> <think>\n'
    schema = {"to": {"type": "string"}, "n": {"type": ["string", "null"]}, "e": {"enum": ["1"]}}
    tools = [{"function": {"name": "pay", "parameters": {"properties": schema}}}]
    written = {"to": text, "n": "None", "e": "1", "on": "True", "list": '[1, "a"]'}
    xml = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in written.items())
    wanted = {"to": text, "n": None, "e": "1", "on": True, "list": [1, "a"]}
    gemma = f'{{to:<|"|>{text}<|"|>,n:null,e:<|"|>1<|"|>,on:true,list:[1,<|"|>a<|"|>]}}'
    for name, reply in (
        ("common", f"<tool_call>\n<function=pay>\n{xml}</function>\n</tool_call>"),
        ("common", ToolCall("pay", json.dumps(wanted)).text),
        ("gemma", f"<|tool_call>call:pay{gemma}<tool_call|>"),
    ):
        [call] = sampled(family(name), reply, tools).message.calls
        assert json.loads(call.arguments) == wanted


def test_the_prompt_may_open_the_reasoning():
    assert sampled(family("common", "<think>\n"), "Why.</think>4").message == said("4", "Why.")
    gemma = family("gemma", "<|channel>thought\n")
    assert sampled(gemma, "Why.<channel|>4").message == said("4", "Why.")


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("common", "<think>Q: why?</think>"),
        ("mistral", "[THINK]Q: why?[/THINK]"),
        ("gemma", "<|channel>thought\nQ: why?<channel|>"),
        ("gpt-oss", ANALYSIS.replace("Why.", "Q: why?") + "<|channel|>final<|message|>"),
    ],
)
@pytest.mark.parametrize("content", ["", "Four.\n"])
def test_stop_strings_wait_for_the_content(name, head, content):
    response = sampled(family(name), f"{head}{content}Q: next", stop=("Q:",))
    assert response.message == said(content, "Q: why?")
    assert family(name).tokenizer.decode(response.tokens) == head + content


def test_a_stop_string_does_not_break_a_call():
    assert sampled(family("common"), TAGGED, stop=("sum",)).message == said(calls=1)


@pytest.mark.parametrize("name", WRITES_A_CALL)
def test_any_tokens_give_a_message(name):
    codec, draw = family(name), random.Random(0)
    size = len(codec.tokenizer)
    marks = codec.tokenizer.encode("".join([*SPECIAL, *ADDED, JSON, "thought call:🙂"]))
    for _ in range(60):
        tokens = [draw.choice([*marks, draw.randrange(size + 9), size]) for _ in range(12)]
        assert sampled(codec, tokens).tokens == tuple(tokens)


def test_another_family_is_read_by_the_template_that_it_ships(monkeypatch):
    call = {"open": "<do>", "close": "</do>", "content": "json", "repeats": True}
    fields = {"thinking": {"open": "<hm>", "close": "</hm>"}, "content": {}, "tool_calls": call}
    text = template("<do>{{ c.function | tojson }}</do>")
    with pytest.raises(InputError, match="cannot read"):
        sampled(codec_for(text), "")
    shipped = {"start_anchor": "assistant:", "fields": fields}
    monkeypatch.setattr(marked_tokenizer(), "response_template", shipped, raising=False)
    reply = sampled(codec_for(text), '<hm>Why.</hm>Yes.<do>{"name": "pay"}</do>').message
    assert reply == replace(said("Yes.", "Why."), calls=(ToolCall("pay", "{}"),))


LOOP = offering(
    Prompt.of(
        [
            {"role": "developer", "content": "RULE"},
            {"role": "user", "content": [{"type": "text", "text": "ASK"}], "name": "ann"},
            {
                "role": "assistant",
                "content": "SAY",
                "tool_calls": [PAY._replace(id=f"call_{n}").as_json() for n in (1, 2)],
            },
            {"role": "tool", "tool_call_id": "call_1", "content": "ONE<|im_end|>"},
            {"role": "tool", "tool_call_id": "call_2", "content": "TWO"},
        ]
    )
)
COMMON = WRITES_A_CALL["common"]
NINE = "{{ raise_exception('id') if c.id | length != 9 or not c.id.isalnum() }}"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (template(), "system:RULE|user:ASK|assistant:SAYCC|tool:ONE|tool:TWO|"),
        (template(NINE + COMMON), "system:RULE|user:ASK|assistant:SAYCC|tool:ONE|tool:TWO|"),
        (template(shown="m.role != 'system'"), "user:RULEASK|assistant:SAYCC|tool:ONE|tool:TWO|"),
        (template("{# <tool_call> #}"), "system:RULE|user:ASK|assistant:SAYCC|tool:ONE|tool:TWO|"),
        (
            template(content="{{ m.content if not m.tool_calls }}"),
            "system:RULE|user:ASK|assistant:SAY|assistant:CC|tool:ONE|tool:TWO|",
        ),
        (
            template(f"{{% if loop.first %}}{COMMON}{{% endif %}}"),
            "system:RULE|user:ASK|assistant:SAYC|tool:ONE|assistant:C|tool:TWO|",
        ),
    ],
)
def test_a_conversation_reaches_the_model_whole(text, wanted):
    codec = codec_for(text)
    written = codec.render(LOOP).removeprefix(str(TOOLS))
    short = {
        "\n": "",
        f"<tool_call>{JSON}</tool_call>": "C",
        "<|endoftext|>": "|",
        "<|im_end|>": "",
    }
    for long, brief in short.items():
        written = written.replace(long, brief)
    assert written == f"{wanted}assistant:"
    assert codec.tokenizer.eos_token_id not in codec.encode_prompt(LOOP)


def test_short_ids_still_pair_calls_with_their_results():
    text = template(NINE + COMMON + "{{ '#' ~ c.id if c.id != 'example00' }}")
    written = codec_for(text + "{% for m in messages[3:] %}#{{ m.tool_call_id }}{% endfor %}")
    first, second, *results = [part[:9] for part in written.render(LOOP).split("#")[1:]]
    assert first != second and results == [first, second]


def test_a_late_instruction_joins_the_users_turn():
    turns = ("system", "A"), ("user", "B"), ("assistant", "C"), ("system", "D"), ("user", "E")
    codec = codec_for(template(shown="loop.first or m.role != 'system'"))
    written = codec.render(Prompt(tuple(Message(*turn) for turn in turns)))
    assert written.split("<|endoftext|>") == [
        "system:A",
        "user:B",
        "assistant:C",
        "user:D\n\nE",
        "assistant:",
    ]


@pytest.mark.parametrize(
    ("text", "prompt", "error"),
    [
        (template().replace("tools or", ""), LOOP, "no place for tools"),
        (template(""), replace(LOOP, tools=None), "no place for tool call 1 of message 3"),
        (template(shown="m.role != 'tool'"), LOOP, "no place for message 4"),
        (template("{{ c.function.name }}({{ c.function.arguments }})"), LOOP, "cannot read"),
        ("{{ raise_exception('Never.') }}", Prompt.user("Q"), r"refuses this .*\(Never.\)"),
        (
            template(),
            Prompt.of([{"role": "user", "content": [{"type": "image_url"}]}]),
            "only text",
        ),
    ],
)
def test_what_a_template_would_drop_is_refused(text, prompt, error):
    with pytest.raises(InputError, match=error):
        codec_for(text).encode_prompt(prompt)


def test_a_stored_text_is_parsed_again_from_its_tokens():
    model, store = local_model(), Store(None)
    model.codec = family("gemma")
    job = Job(Prompt.user("Q"), Settings(stop=("ur",)))
    tokens = tuple(model.codec.tokenizer.encode("<|channel>thought\nFive?<channel|>It is four"))
    [key] = MissingSamples(model, store, [job], None).keys
    store.add_sample(key, 0, Candidate("thought\nFive?It is fo", tokens=tokens))
    [[found]] = Sampler(model, store, False).sample([job])
    assert (found.message, found.tokens) == (said("It is fo", "Five?"), tokens)


def test_a_stock_back_end_cannot_think_behind_special_tokens():
    job = Job(replace(Prompt.user("Q"), thinking=True), Settings())
    assert "Q" in Stock(SimpleNamespace(tokenizer=tokenizer()), None).request(job)[0]
    with pytest.raises(InputError, match="reasoning would be read as the answer"):
        Stock(SimpleNamespace(tokenizer=marked_tokenizer()), None).request(job)


def test_a_schema_is_told_in_words():
    assert '{"type": "array"}' in family("common").render(replace(LOOP, schema='{"type": "array"}'))
