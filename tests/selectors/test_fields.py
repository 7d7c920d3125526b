"""The vote on JSON and tool calls: its steps, its limits and its laws. Cases are model-written."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
from support import cli, read_lines

import lsc_eval

CASES = read_lines(Path(__file__).with_name("record_majorities.jsonl"))
REFUSAL = {"role": "assistant", "content": None, "refusal": "I cannot help with that."}
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("search", "mail", "book")]
SENTENCES = [
    "The sender is unknown and the text promises a prize.",
    "It urges the reader to click a link at once.",
    "A prize is offered in return for bank details.",
    "The address does not match the firm that it names.",
]


def select(values, method="auto", **options):
    return lsc_eval.select(values, method, "json", **options)


def calls(*made):
    own = [{"function": {"name": name, "arguments": json.dumps(given)}} for name, given in made]
    return {"role": "assistant", "content": None, "tool_calls": own}


def invoice(lines, vendor="Acme"):
    items = [{"sku": f"S{n}", "n": 1, "price": n + 0.5, "unit": "kg"} for n in range(lines)]
    return json.dumps({"vendor": vendor, "lines": items})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_majority_and_its_share(case):
    choice = select(case["responses"], question=case["question"], tools=case.get("tools"))
    shares = [case["labels"].count(label) / len(case["labels"]) for label in case["labels"]]
    assert shares[choice.index] == max(shares)
    assert case.get("check") == "choice" or choice.confidence == max(shares)


def mails(key, *values):
    """Two equal ones say ham, and three say spam, each with another of the values."""
    labels = ["ham"] * 2 + ["spam"] * 3
    return [{"label": a, key: b} for a, b in zip(labels, [values[0], *values], strict=True)]


@pytest.mark.parametrize(
    "key, values",
    [
        ("evidence", [["hi"], ["prize"], ["click here", "now"], []]),
        ("evidence", [[{"quote": text, "line": n}] for n, text in enumerate("abcd")]),
        ("chainOfThought", ["a friend", "2 + 2 = 4", "scam", None]),
        ("short_reason", ["known sender", "asks for money", "odd link", "urgent tone"]),
        ("confidence", [0.9, 0.8, 0.85, 0.7]),
        ("keywords", [["hi"], ["prize"], ["click"], ["bank", "now"]]),
        ("anything", SENTENCES),
        (
            "理由",
            [
                "发件人是用户认识的同事没有问题",
                *(f"邮件要求收件人{x}这很可疑" for x in ("马上汇款", "点击链接", "提供密码")),
            ],
        ),
    ],
)
def test_free_prose_counts_toward_neither_choice_nor_confidence(key, values):
    choice = select(mails(key, *values))
    assert (choice.index, choice.confidence) == (2, 0.6)
    assert list(choice.votes.values()) == [3, 2]


def test_the_reward_goes_to_the_winners_class():
    completions = list(map(json.dumps, mails("reasoning", *SENTENCES)))
    assert lsc_eval.vote_reward("json")(["Q"] * 5, completions) == [0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    "key, values",
    [
        ("total", [1, 2, 3, 4]),
        ("tags", [[], ["a", "b", "c"], ["d", "e", "f", "g"], ["h", "i", "j"]]),
        ("reason", ["none", "fraud", "duplicate", "expired"]),
        ("sent_from", [f"{n} Old Mill Road, West Haven, New York" for n in range(4)]),
        ("check", [f"select id from mails where size > {n}" for n in range(4)]),
        ("answer", SENTENCES),
    ],
)
def test_other_fields_on_which_all_differ_lower_only_the_confidence(key, values):
    choice = select(mails(key, *values))
    assert (choice.index, choice.confidence) == (2, 0.2)


def test_options_and_set_wordings_are_no_free_prose():
    reasons = [{"id": 1, "reason": text} for text in ("wrong size", "never came", "never came")]
    schema = {"properties": {"reason": {"enum": ["wrong size", "never came"]}}}
    assert select(reasons, schema=schema).confidence == 2 / 3
    assert select([{"id": 1, "clause": SENTENCES[n]} for n in (0, 1, 1)]).confidence == 2 / 3


def test_a_record_of_nothing_but_prose_is_not_unanimous():
    values = [
        {"reasoning": a, "reply": SENTENCES[n]} for a, n in zip("abcd", (0, 1, 2, 1), strict=True)
    ]
    assert (select(values).index, select(values).confidence) == (1, 0.5)
    assert select([{"summary": text} for text in SENTENCES]).confidence == 0.25


def test_a_long_list_does_not_outweigh_a_plurality():
    values = [
        {"label": label, "ids": [f"{n}{m}" for m in range(9 if label == "a" else 1)]}
        for n, label in enumerate("bcaad")
    ]
    assert select(values).index == 2


def test_a_list_of_everything_does_not_win():
    assert select([list("abcdefghij"), list("ab"), list("ac"), list("bc")]).index == 1


def test_the_steps_beside_an_answer_are_its_reasoning():
    values = [{"steps": [{"output": step}], "final_answer": 4} for step in ("2+2", "2*2")]
    assert select(values).confidence == 1


def test_a_list_has_no_order_unless_it_holds_only_numbers():
    assert select([["a", "b"], ["b", "a"]]).confidence == 1
    assert select([{"at": [1, 2]}, {"at": [2, 1]}]).confidence == 0.5


def test_an_empty_value_is_an_answer():
    assert select(['["a"]', "[ ]", "[\n]"]).value == []


def test_every_digit_counts():
    low, high = (f'{{"rate": 0.1234567890123456789{digit}}}' for digit in "12")
    choice = select([low, high, high.replace("}", "0}")])
    assert (choice.answer, choice.confidence, choice.fields) == (high, 2 / 3, {"/rate": 2 / 3})


def test_the_action_comes_first():
    once, twice = (
        calls(("search", {"q": "a"})),
        calls(("search", {"q": "b"}), ("search", {"q": "c"})),
    )
    rivals = [calls(("book", {}))] * 2 + ["It is sunny."] * 2 + [REFUSAL] * 2
    choice = select([*rivals, twice, once, calls(("search", {"q": "d"}))], tools=TOOLS)
    assert {call["name"] for call in choice.value} == {"search"} and choice.confidence == 1 / 9
    choice = select([once, once, "No idea.", "It is sunny.", "It is sunny."], tools=TOOLS)
    assert (choice.reply, choice.tool_calls, choice.confidence) == ("It is sunny.", [], 0.6)


def test_only_the_winners_vote_on_arguments():
    made = [("book", "Rome")] * 2 + [("search", "Rome"), ("search", "Oslo"), ("search", "Oslo")]
    assert select([calls((name, {"city": city})) for name, city in made], tools=TOOLS).index == 3


def test_vote_on_names_the_fields_that_decide():
    values = (
        [{"a": 1, "b": 1, "c": 1}] * 2
        + [{"a": 1, "b": 1, "c": 2}]
        + [{"a": n, "b": n, "c": 2} for n in (2, 3)]
    )
    assert select(values).value == {"a": 1, "b": 1, "c": 2} and select(values).confidence == 0.2
    for method in ("auto", "sc"):
        choice = select(values, method, vote_on=["/c"])
        assert (choice.index, choice.confidence, list(choice.votes.values())) == (2, 0.6, [3, 2])
    choice = select(mails("reasoning", *SENTENCES), vote_on="/reasoning")
    assert (choice.index, choice.confidence) == (0, 0.4)
    lines = [
        {"a/b": [{"sku": sku, "n": n} for sku in skus]} for n, skus in enumerate(["xz", "xy", "yx"])
    ]
    assert select(lines, vote_on=["/a~1b/*/sku"]).confidence == 2 / 3
    assert select(lines, vote_on=["/a~1b/0/sku"]).index == 0
    assert select([{"a": 1, "b": 1}, {"a": 2}, {"a": 3}], vote_on=["/b"]).index == 1


@pytest.mark.parametrize("named", ["/to", "/arguments/to", "/0/arguments/to", "/*/arguments/to"])
def test_vote_on_in_tool_calls(named):
    made = [calls(("mail", {"to": to, "at": n})) for n, to in enumerate(["Al", "Bo", "Bo"])]
    choice = select([*made, calls(("book", {"to": "Bo"}))], tools=TOOLS, vote_on=[named])
    assert (choice.index, choice.confidence) == (1, 0.5)


def test_a_pointer_that_names_nothing_is_reported(caplog):
    choice = lsc_eval.select(['{"label": 1}', '{"label": 2}'], "auto", vote_on=["/lable"])
    assert choice.confidence == 0.5 and "/lable" in caplog.text
    for options in ({"vote_on": ["label"]}, {"vote_on": ["/a"], "answer_format": "number"}):
        with pytest.raises(lsc_eval.InputError, match="vote_on"):
            lsc_eval.select(["{}"], "auto", **options)


def run_on(tmp_path, responses, *flags):
    (file := tmp_path / "in.jsonl").write_text(
        json.dumps({"question": "Q", "responses": responses})
    )
    cli("select", file, "--selectors", "auto", "--output", tmp_path / "out", *flags)
    return read_lines(tmp_path / "out/selections.jsonl")[0]


def test_vote_on_as_a_flag(tmp_path):
    chosen = run_on(tmp_path, mails("id", 1, 2, 3, 4), "--vote-on", "/label,/other")
    assert (chosen["index"], chosen["confidence"]) == (2, 0.6)


def test_long_invoices_win_and_are_exported(tmp_path):
    chosen = run_on(tmp_path, [invoice(3), *[invoice(501)] * 4], "--answer-format", "json")
    assert (chosen["index"], chosen["confidence"]) == (1, 0.8)
    cli("export", tmp_path / "out", "--output", tmp_path / "rows.jsonl")
    assert read_lines(tmp_path / "rows.jsonl")[0]["messages"][-1]["content"] == invoice(501)


@pytest.mark.parametrize(
    "large, limit, schema",
    [
        (invoice(5001), "20,000 fields", None),
        (json.dumps({"text": "ab" * 2**19}), "1,048,576 characters", None),
        ("Here: " + '{"a": ' * 33 + "1" + "}" * 33, "32 levels", None),
        ("[1]", "nested", {"allOf": [{"items": {"$ref": "#/allOf/0/items"}}]}),
    ],
    ids=["fields", "characters", "levels", "schema"],
)
def test_past_a_limit_copies_still_vote_and_the_limit_is_named(large, limit, schema, caplog):
    choice = select([invoice(3), large, large], schema=schema)
    assert (choice.index, choice.confidence, choice.value) == (1, 2 / 3, None)
    assert limit in caplog.text and limit in choice.warnings[0]


def test_a_run_names_the_limit(tmp_path):
    run_on(tmp_path, [invoice(3), "[" * 40 + "]" * 40], "--answer-format", "json")
    assert "32 levels" in (tmp_path / "out/leaderboard.md").read_text("utf-8")


def test_the_limit_of_alignment_is_named(monkeypatch):
    monkeypatch.setattr("lsc_eval.answers.fields.MAX_PAIRINGS", 3)
    [warning] = select([invoice(2), invoice(2).replace("kg", "g")]).warnings
    assert "limit of 3 pairings" in warning


def test_any_number_of_distinct_values_can_win():
    values = [{"id": n, "label": "ham" if n < 100 else "spam"} for n in range(201)]
    assert select(values).index == 100


def record(rng):
    value = {key: rng.choice([0, 1, -1, True, "1", None]) for key in rng.sample("abc", 2)}
    lines = [{"sku": rng.choice("xyz"), "n": rng.randrange(2)} for _ in range(rng.randrange(4))]
    return value | {"lines": sorted(lines, key=str)}


def drawn(rng, with_tools):
    """A response, and a name that it shares with exactly those of its class."""
    if not with_tools:
        value = record(rng)
        return json.dumps(value), json.dumps(value, sort_keys=True)
    made = [(rng.choice(["search", "mail"]), record(rng)) for _ in range(rng.randrange(3))]
    name = str(sorted(json.dumps(call, sort_keys=True) for call in made))
    return calls(*made) if made else "It is sunny.", name


@pytest.mark.parametrize("with_tools", [False, True])
def test_the_laws_of_a_vote(with_tools):
    rng, options = random.Random(0), {"tools": TOOLS} if with_tools else {}
    silent = [(None, None), ("", None), ("!" * 500, None), ('<tool_call>{"name": ', None)]
    majorities = Counter()
    for _ in range(60):
        kinds = [drawn(rng, with_tools) for _ in range(rng.randrange(1, 5))]
        kinds += [(REFUSAL, "refusal"), (REFUSAL | {"refusal": "No."}, "refusal")][
            : rng.randrange(3)
        ]
        group = [
            kinds[0],
            *rng.choices(kinds, k=rng.randrange(8)),
            *rng.sample(silent, rng.randrange(3)),
        ]
        rng.shuffle(group)
        responses, names = map(list, zip(*group, strict=True))
        sizes, choice = Counter(filter(None, names)), select(responses, **options)
        [(commonest, most)] = sizes.most_common(1)
        if 2 * most > len(group):  # a majority wins, of refusals too
            assert names[choice.index] == commonest
            majorities[commonest == "refusal"] += 1
        assert choice.confidence == pytest.approx(sizes[names[choice.index]] / len(group)) != 0
        assert sorted(choice.votes.values()) == sorted(sizes.values())  # one vote, in one class
    assert min(majorities[True], majorities[False]) > 0


@pytest.mark.parametrize("with_tools", [False, True])
def test_order_only_breaks_ties(with_tools):
    """If order alone makes another response win, that one wins whenever it comes first."""
    rng, options = random.Random(1), {"tools": TOOLS} if with_tools else {}
    decided = 0
    for _ in range(25):
        group = [drawn(rng, with_tools)[0] for _ in range(5)]
        orders = [rng.sample(group, 5) for _ in range(3)]
        winners = [order[select(order, **options).index] for order in orders]
        decided += winners.count(winners[0]) == 3
        rest = orders[1].copy()
        rest.remove(winners[0])
        assert select([winners[0], *rest], **options).index == 0
    assert decided > 10
