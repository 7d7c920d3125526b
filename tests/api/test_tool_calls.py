"""Tool calls and schemas, from a server, a chat template and files to a `Selection`."""

import json
from itertools import cycle

import pytest
from fake_server import Status, serve
from fakes import FakeModel
from support import cli, read_lines

import lsc_eval

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]


def calling(*cities, name="weather"):
    calls = [
        {
            "id": f"id_{city}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps({"city": city})},
        }
        for city in cities
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def served(url, **more):
    return lsc_eval.Consensus("m", "auto", base_url=url, **more)


def test_calls_are_voted_on_stored_and_resumed():
    odd = "</tool_call></think><|im_end|>"
    replies = cycle([calling("Rome"), calling("Oslo", odd), calling(odd, "Oslo"), "No.", ""])
    with serve(lambda body: next(replies)) as (url, requests):
        first, again = (served(url, store=True).ask("Weather?", 5, tools=TOOLS) for _ in range(2))
        assert len(requests) == 5 and requests[0]["tools"] == TOOLS
        served(url, store=True).ask("Weather?", 5, tools=TOOLS, tool_choice="weather")
    assert requests[5]["tool_choice"] == {"type": "function", "function": {"name": "weather"}}
    for choice in (first, again):
        assert sorted(choice.tool_calls, key=str) == calling(odd, "Oslo")["tool_calls"]
        assert (choice.confidence, choice.failed, choice.reply, choice.cut) == (0.4, 1, "", False)
        assert choice.usage == {"prompt_tokens": 35, "completion_tokens": 15, "total_tokens": 50}
        assert choice.votes["[]"] == 1


def test_no_call_is_an_answer_and_a_bad_call_is_none():
    broken = calling("Rome")
    broken["tool_calls"][0]["function"]["arguments"] = '{"city": "Ro'
    bad = [calling(7), calling("Rome", name="other"), broken] * 3
    given = [*bad, calling("Rome"), "It is sunny.", "Look outside."]
    choice = lsc_eval.select(given, "auto", tools=TOOLS)
    assert (choice.value, choice.tool_calls, choice.reply) == ([], [], "It is sunny.")
    assert choice.confidence == 2 / 12
    model = lsc_eval.Consensus(FakeModel(), "auto")
    assert model.select("", given, tools=TOOLS, tool_choice="required").index == 9


@pytest.mark.parametrize(
    "text",
    [
        '<think>So.</think>\n<tool_call>\n{"name": "weather", "arguments": {"city": "Rome"}}\n'
        "</tool_call>",
        '{"name": "weather", "parameters": {"city": "Rome"}}',
        '[TOOL_CALLS] [{"name": "weather", "arguments": {"city": "Rome"}}]',
    ],
)
def test_a_local_models_own_calls(text):
    choice = lsc_eval.Consensus(FakeModel(lambda *_: text), "auto").ask("Q", 2, tools=TOOLS)
    [call] = choice.tool_calls
    assert call["function"] == calling("Rome")["tool_calls"][0]["function"] and call["id"]
    assert choice.fields == {"/0/name": 1, "/0/arguments/city": 1}


def test_messages_reach_a_server_as_they_are():
    parts = [
        {"type": "text", "text": "Here?"},
        {"type": "image_url", "image_url": {"url": "data:"}},
    ]
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": parts},
        calling("Rome"),
        {"role": "tool", "tool_call_id": "id_Rome", "content": "Sunny"},
    ]
    with serve(lambda body: "It is sunny.") as (url, requests):
        assert served(url).ask(messages, 2, tools=TOOLS).reply == "It is sunny."
        with pytest.raises(lsc_eval.InputError, match="tool_call_id"):
            served(url).ask([*messages[:3], {"role": "tool", "content": "Sunny"}])
    assert requests[0]["messages"] == messages


def test_only_what_changes_a_sample_changes_its_key():
    model = FakeModel()
    consensus = lsc_eval.Consensus(model, "sc", store=True)
    consensus.ask("Q", 2, answer_format="number")
    parts = [{"role": "user", "content": [{"type": "text", "text": "Q"}]}]
    consensus.ask(parts, 2, answer_format="json", tools=[])
    assert model.samples == 2
    for options in ({"schema": CITY}, {"schema": {"type": "array"}}, {"tools": TOOLS}) * 2:
        consensus.ask("Q", 2, **options)
    assert model.samples == 8


def test_a_schema_goes_to_the_server_or_else_into_the_prompt():
    def script(body):
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        if schema.get("title") == "bad":
            return Status(400, "Invalid schema for response_format 'answer'")
        if schema.get("title") == "unknown":
            return Status(400, "response_format is not supported")
        return '{"city": "Rome"}'

    with serve(script) as (url, requests):
        consensus = served(url)
        with pytest.raises(lsc_eval.InputError, match="Invalid schema"):
            consensus.ask("Q", 1, schema=CITY | {"title": "bad"})
        for schema in (CITY, CITY | {"additionalProperties": False}):
            assert consensus.ask("Q", 1, schema=schema).value == {"city": "Rome"}
            sent = requests[-1]["response_format"]["json_schema"]
            assert (sent["schema"], sent["strict"]) == (schema, schema != CITY)
        consensus.ask("Q", 1, schema=CITY | {"title": "unknown"})
    assert '"required": ["city"]' in requests[-1]["messages"][0]["content"]


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_calls_in_a_batch_and_in_an_inspect_log(tmp_path):
    messages = [{"role": "assistant", "content": "No."}, calling("Rome"), calling("Rome")]
    body = {"messages": [{"role": "user", "content": "Q"}], "tools": TOOLS}
    written(tmp_path / "in.jsonl", [{"custom_id": n, "body": body} for n in "012"])
    replies = [{"body": {"choices": [{"message": message}]}} for message in messages]
    batch = [{"custom_id": str(n), "response": reply} for n, reply in enumerate(replies)]
    call = {"id": "id_Rome", "function": "weather", "arguments": {"city": "Rome"}}
    said = [{"content": "No."}, *[{"content": "", "tool_calls": [call]}] * 2]
    samples = [
        {"id": 1, "epoch": n, "input": "Q", "output": {"choices": [{"message": message}]}}
        for n, message in enumerate(said)
    ]
    log = {"eval": {"model": "m"}, "status": "success", "samples": samples}
    for path in (written(tmp_path / "out.jsonl", batch), written(tmp_path / "log.json", [log])):
        [choices] = lsc_eval.evaluate(path, selectors=["auto"]).selections
        assert choices["auto"].tool_calls == calling("Rome")["tool_calls"]
        assert list(choices["auto"].votes.values()) == [2, 1]


def test_select_scores_fields_and_keeps_the_schema(tmp_path):
    responses = ['{"city": 1}'] * 3 + ['{"city": "Rome", "zip": 1}', {"zip": 1, "city": "Rome"}]
    row = {"question": "Q", "responses": responses, "reference": {"city": "Rome"}}
    rows, schema = written(tmp_path / "r.jsonl", [row]), written(tmp_path / "s.json", [CITY])
    cli("select", rows, "--schema", schema, "--selectors", "auto", "--output", tmp_path / "a")
    cli("select", tmp_path / "a", "--selectors", "sc", "--output", tmp_path / "b")
    for folder in "ab":
        [line] = read_lines(tmp_path / folder / "selections.jsonl")
        assert (line["index"], line["fields"]) == (3, {"/city": 0.4, "/zip": 0.4})
        assert (line["metrics"]["exact_match"], line["metrics"]["field_f1"]) == (0, 2 / 3)


def test_columns_named_schema_and_tools_are_the_users_own_under_other_formats():
    rows = [{"question": "Q", "response": "4", "schema": "CREATE TABLE", "tools": n} for n in "ab"]
    [choices] = lsc_eval.evaluate(rows, selectors=["sc"], answer_format="number").selections
    assert choices["sc"].votes == {"4": 2}


def test_messages_that_call_imply_the_format_everywhere():
    given = [calling("Rome"), *[{"role": "assistant", "content": "No."}] * 2]
    long = [{"question": "Q", "response": one} for one in given]
    choices = [
        lsc_eval.select(iter(given)),
        lsc_eval.Consensus(FakeModel(), "sc").select("Q", given),
        *(
            lsc_eval.evaluate(rows, selectors=["sc"]).selections[0]["sc"]
            for rows in (long, [{"question": "Q", "responses": given}])
        ),
    ]
    assert [(choice.value, choice.confidence) for choice in choices] == [([], 2 / 3)] * 4


def test_a_call_is_neither_a_reply_nor_a_number():
    choice = lsc_eval.select([calling(7) | {"content": "Let me see."}], tools=TOOLS)
    assert (choice.answer, choice.tool_calls, choice.reply) == (None, [], "Let me see.")
    assert lsc_eval.select([calling(7), calling(7), "4"], "sc", "number").votes == {"4": 1}


def test_ways_to_give_no_arguments():
    given = [
        {"role": "assistant", "tool_calls": [{"function": {"name": "now", "arguments": text}}]}
        for text in ("{}", "", " ", "null")
    ]
    assert lsc_eval.select(given).confidence == 1


def test_an_agent_that_ran_out_of_turns_leaves_a_plain_question_plain(tmp_path):
    call = {"id": "1", "function": "weather", "arguments": {"city": "Rome"}}
    said = [{"content": "", "tool_calls": [call]}, {"content": "Sunny"}, {"content": "Sunny"}]
    asked = {"id": 1, "input": "Q", "target": "Sunny"}
    samples = [
        asked | {"epoch": n, "output": {"choices": [{"message": message}]}}
        for n, message in enumerate(said)
    ]
    log = {"eval": {"model": "m"}, "status": "success", "samples": samples}
    results = lsc_eval.evaluate(written(tmp_path / "log.json", [log]), selectors=["ucs"])
    assert results.selections[0]["ucs"].reply == "Sunny"


def test_a_request_as_openais_clients_make_it():
    messages = [{"role": "user", "content": "Q"}, {"role": "developer", "content": "Be brief."}]
    now = {"type": "function", "function": {"name": "now"}}
    allowed = {"mode": "required", "tools": [{"type": "function", "function": {"name": "weather"}}]}
    choice = {"type": "allowed_tools", "allowed_tools": allowed}
    with serve(lambda body: calling("Rome")) as (url, requests):
        served(url).ask(
            messages, 1, tools=[now, *TOOLS], tool_choice=choice, schema={"type": "text"}
        )
    [sent] = requests
    assert (sent["messages"], sent["tools"], sent["tool_choice"]) == (messages, TOOLS, "required")
    assert "response_format" not in sent


def test_export_writes_calls_as_calls_and_records_whole(tmp_path):
    record = '{"tag": "</think>"}'
    rows = [
        {"question": "Q", "responses": [calling("Rome"), calling("Rome"), "No."], "tools": TOOLS},
        {"question": "R", "responses": [record] * 3},
    ]
    options = {"selectors": ["sc"], "answer_format": "json", "curves": False}
    lsc_eval.evaluate(rows, **options).save(folder := tmp_path / "out")
    cli("export", folder, "--output", tmp_path / "chat.jsonl")
    cli("export", folder, "--format", "preference", "--output", tmp_path / "pairs.jsonl")
    call = {"type": "function", "function": {"name": "weather", "arguments": {"city": "Rome"}}}
    turn = {"role": "assistant", "content": "", "tool_calls": [call]}
    first, second = read_lines(tmp_path / "chat.jsonl")
    assert first == {"messages": [{"role": "user", "content": "Q"}, turn], "tools": TOOLS}
    assert second.keys() == {"messages"} and second["messages"][1]["content"] == record
    [pair] = read_lines(tmp_path / "pairs.jsonl")
    assert (pair["chosen"], pair["rejected"][0]["content"], pair["tools"]) == ([turn], "No.", TOOLS)


def test_an_outage_is_counted(caplog):
    lsc_eval.select(["4", "", None], "sc", "number")
    assert "2 of them failed or came back empty" in caplog.text
    choice = lsc_eval.select(["4", "", None, "4"], "sc", "number")
    assert (choice.confidence, choice.failed, choice.usage["total_tokens"]) == (0.5, 2, None)
