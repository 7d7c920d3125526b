"""The format `json`: reading, schemas, fields, and the text format's blanks and quotation marks."""

import datetime
import json
import random
from itertools import permutations

import pydantic
import pytest
from fake_server import serve
from support import ROOT

import lsc_eval
from lsc_eval.answers import extract, grade
from lsc_eval.answers.fields import Comparison
from lsc_eval.core.values import Candidate, Question

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def read(text, cut=False, schema=None):
    question = Question("0", "", "json", schema=schema and json.dumps(schema))
    return extract(Candidate(text, cut), question)


def select(values, method="auto", **options):
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    return lsc_eval.select(texts, method, "json", **options)


@pytest.mark.parametrize(
    "text, answer",
    [
        (' {"a":1}\n', '{"a": 1}'),
        ("42", "42"),
        ("null", "null"),
        ('Here:\n```json\n{"a": 1}\n```\nIt is not {"a": 2}.', '{"a": 1}'),
        ("It is:\n```json\ntrue\n```", "true"),
        ('As [1] says, {"a": "}"} holds [2], on [0, 1).', '{"a": "}"}'),
        ('{"a": 1} No, wait: {"a": 2}', '{"a": 2}'),
        ('Fill in {name}. {"a": 1}', '{"a": 1}'),
        ("The primes are [2, 3].", "[2, 3]"),
        ('{"a": 1}\nI use {} for what is missing.', '{"a": 1}'),
        ('["a", "b"] (source [1])\n- [ ] check', '["a", "b"]'),
        ("Nothing was found: []", "[]"),
        ('The score is in [0, 1). So: {"a": 1}', '{"a": 1}'),
        ('```json\n{"a": 1}\n```\nIts shape is {"a": ...}.', '{"a": 1}'),
        ('The shape is {"a": ...}, so {"a": 1}', '{"a": 1}'),
        ('{"a": 1, "a": 2}', '{"a": 2}'),
        ('{"a": 1} No, wait: {"a": 2,}', None),
        ('```json\n{"a": 1}\n```\nNo:\n```json\n{"a": 2,}\n```', None),
        ('See [1]. The names are ["Ann", "B', None),
        ('{ /* note */ "a": {"b": 1}}', None),
        ('{\n# note\n"a": {"b": 1}}', None),
        ('{“a”: {"b": 1}}', None),
        ('<think>{"a": 0}</think>{"a": 1}', '{"a": 1}'),
        ('{"a": "</think> <|im_end|> <tool_call>{"}', '{"a": "</think> <|im_end|> <tool_call>{"}'),
        ('{"a": "\\ud800"}', '{"a": "?"}'),
        ('<think>The answer is {"a": 0}', None),
        ('{"items": [{"a": 1}, {"a": 2}', None),
        ('See [1]. {"a": {"b": 1},}', None),
        ('{a: {"b": 1}}', None),
        ('{"a": NaN}', None),
        ('{"a": 1e999}', None),
        ("I found 3 invoices.", None),
        ("[" * 32 + "1" + "]" * 32, "[" * 32 + "1" + "]" * 32),
        ("[" * 33 + "1" + "]" * 33, None),
        ("[" * 100_000 + "]" * 100_000, None),
        ('{"' * 100_000, None),
        (json.dumps([0] * 20_001), None),
        ("[1] " * 1001, None),
        (json.dumps("a" * 2**20), None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_reading(text, answer):
    assert read(text) == answer


@pytest.mark.parametrize(
    "one, other, same",
    [
        ('{"a": 12, "b": 1}', '{"b":1,"a":12.0}', True),
        ("12", "-12", False),
        ("12", '"12"', False),
        ("[true]", "[1]", False),
        ("[]", "{}", False),
        ("[1, 2]", "[2, 1]", False),
        (
            '[{"name": "f", "arguments": {}}, {"name": "g", "arguments": {}}]',
            '[{"name": "g", "arguments": {}}, {"name": "f", "arguments": {}}]',
            True,
        ),
    ],
)
def test_equal_values(one, other, same):
    assert grade(one, [other], "json").correct is same


class Name(pydantic.BaseModel):
    name: str = pydantic.Field(pattern=r"^\p{L}+$")
    title: str | None = None


@pytest.mark.parametrize(
    "schema",
    [
        list[Name],
        pydantic.TypeAdapter(list[Name]),
        {"name": "names", "strict": True, "schema": {"items": Name.model_json_schema()}},
        {"type": "json_schema", "name": "names", "schema": {"items": Name.model_json_schema()}},
    ],
)
def test_schemas_as_applications_have_them(schema):
    choice = select([[{"name": "R2"}], [{"name": "R2"}], [{"name": "Zoë"}]], schema=schema)
    assert choice.value == [{"name": "Zoë"}]


@pytest.mark.parametrize(
    "schema, said",
    [
        ({"vendor": "string"}, "no keyword"),
        ({"properties": {"a": {"pattern": "("}}}, "pattern cannot be read"),
        ({"patternProperties": {"(": {}}}, "pattern cannot be read"),
        (random.Random, "pydantic cannot"),
    ],
)
def test_a_schema_that_could_check_nothing_is_refused(schema, said):
    with pytest.raises(lsc_eval.InputError, match=said):
        select([{}], schema=schema)


def test_parsed_records_are_responses():
    ann = {"name": "Ann", "title": None}
    choice = lsc_eval.select([{"name": "Bo"}, ann, Name(name="Ann")], "auto", schema=Name)
    assert (choice.value, choice.confidence) == (ann, 2 / 3)
    rows = [{"question": "Q", "response": one} for one in ({"name": "Bo"}, ann, ann)]
    [choices] = lsc_eval.evaluate(rows, selectors=["auto"], answer_format="json").selections
    assert choices["auto"].value == ann


def test_key_order_splits_no_vote():
    texts = ['{"a": 1, "total": 9}'] * 2
    texts += ['{"a": 1, "total": 12}', '{"total": 12.0, "a": 1}', '```\n{"a":1,"total":12}\n```']
    for method in ("sc", "fields", "auto"):
        choice = select(texts, method)
        assert (choice.index, choice.confidence, choice.value) == (2, 0.6, {"a": 1, "total": 12})
        assert choice.fields == {"/a": 1, "/total": 0.6}
    assert choice.used == "fields"


def test_fields_finds_the_nearest_and_merged_what_none_said():
    values = [{"a": 0, "b": 1, "c": 1}, {"a": 1, "b": 0, "c": 1}, {"a": 1, "b": 1, "c": 0}]
    choice = select([{"a": 7, "b": 8, "c": 9, "d/~": 1}, "no JSON", *values])
    assert choice.index == 2 and choice.scores == (1, 0, 1, 1, 1)
    assert choice.fields == {"/a": 0.2, "/b": 0.4, "/c": 0.4} and choice.confidence == 0.2
    assert choice.merged == {"a": 1, "b": 1, "c": 1}
    assert select(values, schema={"not": {"const": choice.merged}}).merged is None
    assert select([{"d/~": []}]).fields == {"/d~1~0": 1}


def test_items_are_aligned():
    bolt, nut = {"sku": "bolt", "n": 2}, {"sku": "nut", "n": 5}
    choice = select([[bolt, nut], [{"sku": "pin", "n": 1}, nut, bolt], [nut | {"n": 6}, bolt]])
    assert choice.fields == {"/0/sku": 1, "/0/n": 1, "/1/sku": 1, "/1/n": 2 / 3}
    assert choice.merged == [bolt, nut]


def test_f1_is_that_of_the_best_of_all_pairings():
    rng = random.Random(0)
    for _ in range(100):
        one, other = ([{k: rng.randrange(3) for k in "abc"} for _ in range(n)] for n in (3, 4))
        best = max(
            sum(a[k] == b[k] for a, b in zip(one, order, strict=True) for k in "abc")
            for order in permutations(other, 3)
        )
        assert Comparison().f1(one, other) == pytest.approx(2 * best / 21)


def test_prose_is_compared_as_prose_when_asked():
    notes = ["no refund given", "paid late in cash", "paid late by card"]
    values = [{"lines": [{"note": note}]} for note in notes]
    assert select(values).index == 0
    choice = select(values, {"name": "fields", "prose": ["/lines/*/note"]})
    assert (choice.index, choice.fields, choice.merged) == (1, {"/lines/0/note": 0.5}, values[1])
    with pytest.raises(lsc_eval.InputError, match="prose"):
        select(values, {"name": "fields", "prose": ["note"]})


def test_a_schema_is_a_dict_a_file_or_a_model(tmp_path):
    class Invoice(pydantic.BaseModel):
        total: float
        api_key: datetime.date | None = None

    (path := tmp_path / "schema.json").write_text(json.dumps(TOTAL), "utf-8-sig")
    for schema in (TOTAL, path, str(path), Invoice, Invoice.model_json_schema()):
        choice = lsc_eval.select(['{"total": "9"}'] * 3 + ['{"total": 9}'], "auto", schema=schema)
        assert (choice.index, choice.fields) == (3, {"/total": 0.25})
    assert read('{"total": 1, "api_key": "5 May"}', schema=Invoice.model_json_schema()) is None
    assert read("19.99", schema={"multipleOf": 0.01}) == "19.99"
    nothing = select(["{}", "no"], schema=TOTAL)
    assert (nothing.value, nothing.fields, nothing.merged, nothing.confidence) == (
        None,
        {},
        None,
        0,
    )


def test_a_reference_is_never_fetched(tmp_path):
    (path := tmp_path / "other.json").write_text("{}")
    with serve(lambda body: "{}") as (url, _):
        for reference in (f"{url}/schema", path.as_uri(), "other.json", "#/$defs/absent"):
            with pytest.raises(lsc_eval.InputError, match="nothing is fetched"):
                select(["{}"], schema={"properties": {"a": {"items": {"$ref": reference}}}})
    tree = {"type": "array", "items": {"$ref": "#"}}
    assert (read("[[[]]]", schema=tree), read("[[1]]", schema=tree)) == ("[[[]]]", None)


@pytest.mark.parametrize(
    "schema, message",
    [
        ({"type": "dict"}, "not a JSON Schema"),
        ({"$ref": "#"}, "circle"),
        ("{broken", "not valid JSON"),
        ("absent.json", "absent.json"),
        ({"description": "a" * 2**20}, "limit"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_schema_is_refused(schema, message):
    with pytest.raises(lsc_eval.InputError, match=message):
        select(["{}"], schema=schema)


def test_a_check_without_end_abstains():
    assert read(json.dumps("a" * 60 + "!"), schema={"pattern": "^(a|aa)+$"}) is None


@pytest.mark.parametrize(
    "text, answer",
    [
        ('"Muhammad Ali.""', "Muhammad Ali"),
        ('"Muhammad Ali."', "Muhammad Ali"),
        ('"Muhammad Ali.', "Muhammad Ali"),
        ('Muhammad Ali."', "Muhammad Ali"),
        ('The answer is "Muhammad Ali."', "Muhammad Ali"),
        ('12"', '12"'),
        ('"Weird Al" Yankovic', '"Weird Al" Yankovic'),
        ("_______", None),
        ("________ ____.", None),
        ("The _______________", None),
        ("Answer: _____", None),
        ("_", "_"),
    ],
)
def test_quotation_marks_and_blanks_in_text(text, answer):
    found = extract(Candidate(text), Question("0", "", "text"))
    assert (found and found.rstrip(".")) == answer


def test_the_manuals_invoice():
    page = (ROOT / "docs/records.md").read_text("utf-8")
    example = page.split("```python\n")[1].split("```")[0]
    assert example.count("assert") == 3
    exec(example + page.split("```python\n")[2].split("```")[0], {})
