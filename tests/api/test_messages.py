"""What is delivered, stored and exported is the response as it came. Answers come from a copy."""

import json

import pytest
from fake_server import Status, serve
from fakes import FakeModel
from support import ROOT, cli, read_lines

import lsc_eval

PARAMETERS = {"city": {"type": "string"}, "zip": {"type": "string"}, "days": {"type": "integer"}}
SCHEMA = {"type": "object", "properties": PARAMETERS}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
OSLO, ROME = (json.dumps({"name": "weather", "arguments": {"city": c}}) for c in ("Oslo", "Rome"))
REFUSAL = {"role": "assistant", "content": None, "refusal": "I cannot say."}
WHOLE = [
    "Here is a draft.\n\nQ: How do I cancel?\nA: Go to Billing.",
    "The answer is 4.\n\n**Problem:** The rest is late.",
    "The token <|endoftext|> ends a text, and more follows.",
    "<reasoning>It was asked for.</reasoning>\nYes.",
    "    indented()\n",
    "Close it with </think> and then reply.",
]


def said(content, **more):
    return {"role": "assistant", "content": content, **more}


@pytest.mark.parametrize("text", WHOLE)
@pytest.mark.parametrize("answer_format", ["none", "text"])
def test_a_reply_is_whole(text, answer_format):
    for given in (text, said(text), f"<think>\nHm.\n</think>\n\n{text}", f"{text}<|im_end|>"):
        assert lsc_eval.select([given] * 2, "ucs", answer_format).reply == text


def test_an_answer_is_still_read_without_an_invented_question():
    text = "The answer is 4.\n\nQuestion: What is 3 + 4?\nThe answer is 7."
    for given in (text, said(text), said(text, reasoning_content="The answer is 9.")):
        choice = lsc_eval.select([given], "sc", "number")
        assert (choice.answer, choice.reply) == ("4", text)


def test_plain_completion_ends_at_an_invented_question():
    model = FakeModel(lambda *_: " The answer is 4.\n\nProblem: What is 3 + 4?\nThe answer is 7.")
    choice = lsc_eval.Consensus(model, "sc").ask("Q", 2, chat=False, answer_format="number")
    assert choice.reply == " The answer is 4."


@pytest.mark.parametrize(
    "given",
    [
        f"A model would write <tool_call>{OSLO}</tool_call>",
        f"The form is: <tool_call>{OSLO}</tool_call> and nothing else.",
        f"Like this:\n```\n<tool_call>\n{OSLO}\n</tool_call>\n```",
        f"Write `<tool_call>{OSLO}</tool_call>`.",
        said(f"<tool_call>\n{OSLO}\n</tool_call>"),
    ],
)
def test_a_call_that_is_only_written_about_is_none(given):
    choice = lsc_eval.select([given] * 2, "sc", tools=TOOLS)
    assert (choice.tool_calls, choice.value) == ([], [])
    assert choice.reply == (given if isinstance(given, str) else given["content"])


def test_every_call_in_one_tag_counts():
    choice = lsc_eval.select([f"<tool_call>\n{OSLO}\n{ROME}\n</tool_call>"], "sc", tools=TOOLS)
    assert choice.value == [json.loads(OSLO), json.loads(ROME)] and len(choice.tool_calls) == 2


def test_a_call_in_xml_is_typed_by_its_schema():
    given = {"city": "Oslo\nSentrum", "zip": "150", "days": 3}
    body = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in given.items())
    text = f"One moment.\n<tool_call>\n<function=weather>\n{body}</function>\n</tool_call>"
    choice = lsc_eval.select([text], "sc", tools=TOOLS)
    assert (choice.value, choice.reply) == (
        [{"name": "weather", "arguments": given}],
        "One moment.",
    )


def test_xml_in_a_bare_text_keeps_listed_texts_nulls_and_its_own_markup():
    schema = {"size": {"enum": ["1", "2"]}, "note": {"type": ["string", "null"]}, "code": {}}
    tools = [{"name": "order", "parameters": {"type": "object", "properties": schema}}]
    written = {"size": "1", "note": "None", "code": "a</function>b"}
    body = "".join(
        f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in written.items()
    )
    text = f"<tool_call>\n<function=order>\n{body}</function>\n</tool_call>"
    arguments = {"size": "1", "note": None, "code": "a</function>b"}
    choice = lsc_eval.select([text], "sc", tools=tools)
    assert choice.value == [{"name": "order", "arguments": arguments}]


@pytest.mark.parametrize("tag", ["<think>steps</think>", "</think>", "<|im_end|>", "<reasoning>"])
def test_a_tag_in_a_string_of_json_is_text(tag):
    record = {"tip": f'Say "hi", and {tag} before replying.'}
    for text in ("```json\n{}\n```", "<think>Hm.</think>{}", "It is {}."):
        assert lsc_eval.select([text.format(json.dumps(record))], "sc", "json").value == record


@pytest.mark.parametrize("method", ["sc", "modex", "auto"])
def test_refusals_are_one_class(method):
    others = [REFUSAL | {"refusal": words} for words in ("No.", "That is private.")]
    choice = lsc_eval.select(["It is 1.", "It is 1.", REFUSAL, *others], method, "number")
    assert (choice.refusal, choice.message, choice.reply) == ("I cannot say.", REFUSAL, "")
    assert choice.confidence == pytest.approx(0.6) and choice.answer is None
    assert choice.votes == {"(refusal)": 3, "1": 2} and not choice.failed


@pytest.mark.parametrize("method", ["sc", "modex", "ucs", "auto"])
def test_failed_samples_lower_every_confidence(method):
    def confidence(*replies):
        waiting = list(replies)
        with serve(lambda body: waiting.pop()) as (url, _):
            consensus = lsc_eval.Consensus("m", method, base_url=url, max_retries=0)
            return consensus.ask("Q", len(replies), answer_format="number").confidence

    whole = confidence(*["It is 4."] * 2)
    assert confidence(*["It is 4."] * 2, *[Status(500)] * 3) == pytest.approx(0.4 * whole)


def test_a_result_folder_and_its_exports_keep_the_message(tmp_path):
    digits = "1234567890.123456789"
    function = {"name": "weather", "arguments": f'{{"at":{digits}}}'}
    calling = said(None, tool_calls=[{"id": "1", "type": "function", "function": function, "x": 1}])
    chosen = [said(WHOLE[0], annotations=[]), said(WHOLE[4], reasoning="Hm."), REFUSAL, calling]
    rows = [
        {"question": f"Q{n}", "responses": [message] * 2, "finish_reasons": ["eos"] * 2}
        for n, message in enumerate(chosen)
    ]
    lsc_eval.evaluate(rows, selectors=["modex"]).save(folder := tmp_path / "out")
    again = [one["modex"] for one in lsc_eval.evaluate(folder, selectors=["modex"]).selections]
    assert [(one.message, one.finish_reason) for one in again] == [(m, "eos") for m in chosen]
    cli("export", folder, "--output", output := tmp_path / "chat.jsonl")
    contents = [row["messages"][1]["content"] for row in read_lines(output)]
    assert contents == [WHOLE[0], WHOLE[4], ""]
    assert digits in output.read_text() and digits in (folder / "selections.jsonl").read_text()


def test_a_number_in_a_file_keeps_its_digits(tmp_path):
    near, exact = ('{"sum": 1234567890.12345678%d}' % last for last in (8, 9))  # noqa: UP031
    row = f'{{"question": "Q", "reference": {exact}, "responses": [{near}, {exact}, {exact}]}}'
    for text in (row, f"[{row}]", row.replace("{", "{\n", 1)):
        (path := tmp_path / "rows.json").write_text(text)
        [result] = lsc_eval.evaluate(path, selectors=["sc"], answer_format="json").questions
        assert [scores["exact_match"] for scores in result.metrics] == [0, 1, 1]


def test_the_version_is_the_changelogs(capsys):
    cli("--version")
    release = capsys.readouterr().out.split()[1]
    assert (ROOT / "CHANGELOG.md").read_text().partition("\n## ")[2].startswith(release)


def test_refusals_are_no_sign_of_misread_answers(caplog):
    rows = [{"question": "Q", "responses": [REFUSAL] * 3 + ["The answer is 4."], "reference": 4}]
    [result] = lsc_eval.evaluate(rows, selectors=["sc"], answer_format="number").questions
    assert result.choices[0].correct is False and "no answer" not in caplog.text
