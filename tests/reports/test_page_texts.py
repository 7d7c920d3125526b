"""What the page says of responses and selectors. All texts are model-written."""

import gzip
import json
import random
import re
from dataclasses import replace

import pytest

import lsc_eval
from lsc_eval.answers import find_answer
from lsc_eval.answers.thinking import BLOCKS
from lsc_eval.answers.turn import END_TOKENS
from lsc_eval.backends.summary.reader import BundledReader
from lsc_eval.core.results import OWN_FILTERS
from lsc_eval.core.values import Candidate, Question
from lsc_eval.reports.page import selector_notes
from lsc_eval.reports.page.entries import entry
from lsc_eval.reports.page.latex_text import rewrites
from lsc_eval.reports.page.no_answer import cause
from lsc_eval.reports.page.traces import parts

NUMBER = Question("", "How many?", "number")
RECORD = Question("", "", "json", schema='{"required": ["a"]}')
TOOLS = {"tools": [{"function": {"name": "f", "parameters": {"required": ["a"]}}}]}
CALL = '<tool_call>{"name": "%s", "arguments": %s}</tool_call>'


def shown(text, question=NUMBER):
    return [(part.kind, text[part.start : part.end]) for part in parts(Candidate(text), question)]


@pytest.mark.parametrize(("opening", "closing"), BLOCKS.items())
def test_every_familys_reasoning_is_apart_from_its_reply(opening, closing):
    text = f"{opening}\nHm.\n{closing}\n\nIt is 4.<|im_end|>"
    assert shown(text) == [("reasoning", "Hm."), ("reply", "It is 4.")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is 4.", []),
        ("The tag `<think>` and the <think> tag, or <s>3</s>", []),
        ("Hm.</think>4", [("reasoning", "Hm."), ("reply", "4")]),
        ("<think>Hm, '</s>'", [("reasoning", "Hm, '</s>'")]),
        ("analysisHm.assistantfinal4", [("reasoning", "Hm."), ("reply", "4")]),
        ("4<|im_end|>Bye", [("reply", "4"), ("unread", "Bye")]),
        (
            "The answer is 4.\nQuestion: Why 5?",
            [("reply", "The answer is 4."), ("unread", "Question: Why 5?")],
        ),
        (
            "<think>A<tool_call>{}</tool_call><tool_response>1</tool_response>B</think>C",
            [
                ("reasoning", "A"),
                ("call", "{}"),
                ("output", "1"),
                ("reasoning", "B"),
                ("reply", "C"),
            ],
        ),
        (
            "<|channel|>commentary to=functions.f <|constrain|>json<|message|>{}<|call|>",
            [("call", "{}")],
        ),
    ],
)
def test_a_token_divides_a_response_only_where_the_reading_took_it_for_one(text, expected):
    assert shown(text) == expected


def test_a_bare_record_may_hold_any_tag():
    assert not shown('{"a": "x <think> y <tool_call>"}', RECORD)


def test_of_real_traces_only_the_control_tokens_are_left_out(public_data):
    with gzip.open(public_data / "generations/aimo3_gpt-oss-120b.jsonl.gz") as lines:
        traces = [text for line in lines for text in json.loads(line)["responses"]]
    for text in traces:
        found = shown(text)
        messages = re.findall(r"<\|message\|>(.*?)(?:<\|(?:end|call|return)\|>|\Z)", text, re.S)
        assert [own.strip() for _, own in found] == list(filter(None, map(str.strip, messages)))
        assert sum(kind == "call" for kind, _ in found) == text.count("<|call|>")


def with_tools(**settings):
    return Question("", "", "json", tools=json.dumps(TOOLS | settings))


@pytest.mark.parametrize(
    ("candidate", "question", "expected"),
    [
        (Candidate.failure("HTTP 500"), NUMBER, "request failed"),
        (Candidate("<think>1", cut=True), NUMBER, "limit, before its reply began"),
        (" ", NUMBER, "is empty"),
        ("<think>Perhaps 4, or", NUMBER, "has no reply"),
        ("I cannot say.", NUMBER, "reads as a number"),
        (CALL % ("f", '{"a": 1}'), NUMBER, "ends by calling a tool"),
        ("A: many", Question("", "", "choice", answer_pattern="A: (.*)"), "not one of the options"),
        ('{"a": 1', RECORD, "no JSON that is valid"),
        ('{"b": 1}', RECORD, "does not fit the schema"),
        (CALL % ("f", "{}"), RECORD, "in place of a record"),
        (CALL % ("f", "{"), with_tools(), "call is broken"),
        (CALL % ("g", "{}"), with_tools(), "calls g, which is not on offer"),
        (CALL % ("f", "{}"), with_tools(), "do not fit the parameters of f"),
        (CALL % ("f", '{"a": 1}') * 2, with_tools(parallel_tool_calls=False), "several calls"),
        ("Hello.", with_tools(tool_choice="required"), "must call a tool"),
    ],
)
def test_a_missing_answer_has_its_cause(candidate, question, expected):
    candidate = Candidate(candidate) if isinstance(candidate, str) else candidate
    assert find_answer(candidate, question) is None
    assert expected in cause(candidate, question, by_filter=False)


def test_a_tasks_own_filter_is_named_as_what_found_no_answer():
    results = lsc_eval.evaluate([{"question": "?", "responses": ["a"]}], selectors="vanilla")
    (result,), (info,) = results.questions, results.runs
    assert "cause" not in entry(result, info)["responses"][0]
    filtered = entry(result, replace(info, settings={OWN_FILTERS: True}))
    assert filtered["format"] == "filter" and "filter" in filtered["responses"][0]["cause"]


def test_whatever_the_tokens_every_word_is_in_exactly_one_part():
    tokens = [*BLOCKS, *BLOCKS.values(), *END_TOKENS, "<tool_call>", "</tool_call>", "\n", "'"]
    rng = random.Random(0)
    for _ in range(1000):
        text = "".join(rng.choice([rng.choice(tokens), f" w{n} "]) for n in range(12))
        kept = " ".join(own for _, own in shown(text)) or text
        assert re.findall(r"w\d+", kept) == re.findall(r"w\d+", text), text


def test_latex_is_left_alone_in_code_in_formulas_and_where_it_is_broken():
    assert not list(rewrites(r"`\emph{a}` $\emph{b}$ \item c \emph{d", [(11, 21)]))


def test_every_selector_has_its_line_and_an_altered_one_does_not_borrow_it():
    assert selector_notes.does({"method": "vanilla"}) == "takes the first response"
    altered = {"method": "modex", "similarity": "words", "rule": "graph_cut"}
    assert selector_notes.does(altered) == "applies the rule graph_cut to the similarity words"
    assert selector_notes.does({"method": "my.pick"}) == "is the plugin my.pick"


def test_a_map_says_how_much_of_a_response_its_reader_saw():
    own = {"method": "lsc", "similarity": "summary", "encoder": "mine"}
    assert "whole responses" in selector_notes.compared(own)[""]
    auto = {"uses": ["lsc_blend", "sc"], "encoder": BundledReader.name}
    assert "first 24 and last 56 tokens" in selector_notes.compared(auto)["lsc_blend"]
