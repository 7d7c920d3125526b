import json
import re

import pytest
from fake_server import serve
from fakes import FakeModel
from support import ROOT, cli, figures, read_lines, write_lines

import lsc_eval
from lsc_eval import Consensus, InputError
from lsc_eval.core.errors import Unavailable
from lsc_eval.features import Need
from lsc_eval.selectors import best, needs

ROWS = [
    {"question": "a", "responses": ["1", "2", "2"], "reference": 2},
    {"question": "b", "responses": ["3", "3", "4"], "reference": 4},
]
LONG = {"question": "Why?", "responses": ["Because.", "Just so.", "Just so."]}


def value(results, selector, metric):
    [row] = [r for r in results.summary if (r.selector, r.metric) == (selector, metric)]
    return row.value


def test_evaluate_gives_typed_results_and_saves_what_select_writes(tmp_path):
    results = lsc_eval.evaluate(iter(ROWS), selectors=["sc"], answer_pattern=r"\d+")
    assert (value(results, "sc", "exact_match"), value(results, "oracle", "exact_match")) == (
        0.5,
        1,
    )
    assert [own["sc"].votes for own in results.selections] == [{"2": 2, "1": 1}, {"3": 2, "4": 1}]
    results.save(str(tmp_path / "a"))
    source = write_lines(tmp_path / "rows.jsonl", ROWS)
    cli(
        "select",
        source,
        "--selectors",
        "sc",
        "--answer-pattern",
        r"\d+",
        "--output",
        tmp_path / "b",
    )
    saved, selected = ({k: r | {"run": 0} for k, r in figures(tmp_path / n).items()} for n in "ab")
    assert saved == selected and (tmp_path / "a" / "leaderboard.md").exists()
    assert lsc_eval.evaluate(tmp_path / "a", selectors="sc").selections == results.selections


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "no questions"),
        (["text"], {}, r"rows\[0\]: expected a dict"),
        ([ROWS[0], {"question": "q"}], {}, r"rows\[1\].*responses"),
        (ROWS, {"selector": "sc"}, "Did you mean 'selectors'"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(InputError, match=message):
        lsc_eval.evaluate(rows, **options)


def test_every_way_in_gives_equal_selections_from_equal_samples(tmp_path):
    tiny = ROOT / "tests" / "release" / "add66a4"
    model, tokens = str(tiny / "model"), str(tiny / "tokens.safetensors")
    names = ["sc", "ucs", "modex", "usc", "lsc", "lsc_topk"]
    # The seeds follow the server's port. Among few questions, the first response may win them all.
    texts = [f"Number {n}?" for n in range(16)]
    data = write_lines(tmp_path / "q.jsonl", [{"question": text} for text in texts])
    common = ("--selectors", ",".join(names), "--summary-tokens", tokens, "--answer-pattern", r"\w")
    with serve(lambda body: f"It is {'xyz'[body['seed'] % 3]}") as (url, _):
        server = f"base_url={url},model=m"
        cli(
            *("run", "--tasks", "lsc_custom", "--data", data, "--model_args", server, *common),
            *("--encoder", model, "--seeds", 5, "--num-samples", 6, "--output", tmp_path / "run"),
        )
        reading = ("--encoder", model, "--model-args", server)
        cli("select", tmp_path / "run", *common, *reading, "--output", tmp_path / "select")
        keywords = {"summary_tokens": tokens, "encoder": model}
        rows = read_lines(tmp_path / "run" / "candidates.jsonl")
        evaluated = lsc_eval.evaluate(
            rows, selectors=names, model_args=server, **keywords
        ).selections
        asked = {
            name: Consensus("m", name, base_url=url, **keywords).ask_many(
                texts, 6, seed=5, answer_pattern=r"\w"
            )
            for name in names
        }
    ran, selected = (
        [
            (r["index"], r["answer"], r["confidence"])
            for r in read_lines(tmp_path / way / "selections.jsonl")
        ]
        for way in ("run", "select")
    )
    assert len({index for index, _, _ in ran}) > 1 and selected == ran
    for chosen in (
        [own[name] for own in evaluated for name in names],
        [asked[name][q] for q in range(len(texts)) for name in names],
    ):
        assert [(c.index, c.answer) for c in chosen] == [row[:2] for row in ran]
        assert [c.confidence or 0 for c in chosen] == pytest.approx(
            [r[2] or 0 for r in ran], abs=1e-4
        )


class Lengths(Need):
    def check(self):
        if self.run_context.options.language != "en":
            raise Unavailable("lengths are for English.")
        self.description["unit"] = "characters"

    def applies(self, pool):
        return len(pool) > 1

    def provide(self, pools):
        return [pool.with_values("length", list(map(len, pool.texts))) for pool in pools]


@needs(Lengths)
def longest(pool):
    return pool.choose(best(pool.values["length"]))


def test_a_new_need_and_selector_need_no_change_to_the_package():
    lines = ["vanilla", {"name": f"{__name__}:longest", "optional": True}]
    rows = [{"question": "q", "responses": texts} for texts in (["a", "ccc", "bb"], ["alone"])]
    results = lsc_eval.evaluate(rows, selectors=lines)
    assert [result.choices[1].index for result in results.questions] == [1, None]
    assert results.runs[0].selectors["longest"]["unit"] == "characters"
    [run] = lsc_eval.evaluate(rows, selectors=lines, language="de").runs
    assert run.notes == ["Left out longest: lengths are for English."]


def test_the_documented_need(tmp_path, monkeypatch):
    blocks = re.findall(
        r"```python\n# my_needs.py\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S
    )
    (tmp_path / "my_needs.py").write_text(blocks[0])
    monkeypatch.syspath_prepend(tmp_path)
    assert lsc_eval.select(["a\nb\nc", "d", "e\nf"], "my_needs.fewest_lines").text == "d"


def test_a_long_answer_anywhere_in_the_file_gets_classes():
    rows = [ROWS[0] | {"answer_format": "number"}] * 300 + [LONG]
    results = lsc_eval.evaluate(rows, selectors="semantic_entropy", model=FakeModel())
    assert results.selections[-1]["semantic_entropy"].text == "Just so."


def test_an_optional_selector_that_needs_embeddings_is_left_out():
    optional = [{"name": name, "optional": True} for name in ("eos", "semantic_entropy")]
    results = lsc_eval.evaluate([LONG], selectors=["ucs", *optional])
    assert list(results.selections[0]) == ["ucs", "semantic_entropy"]  # the bundled reader's
    assert "eos" in results.runs[0].notes[0]


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        (LONG, ["--answer-format", "none"]),
        (ROWS[0] | {"correct": [None] * 3}, ["--answer-format", "number"]),
        (LONG | {"correct": [None] * 3}, ["--answer-format", "none"]),
    ],
)
def test_reports_when_no_selector_applies_or_nothing_is_labelled(tmp_path, row, flags):
    source = write_lines(tmp_path / "a.jsonl", [row])
    cli("select", source, "--selectors", "sc", *flags, "--sweep", 2, "--output", tmp_path)
    assert {row["correct"] for row in read_lines(tmp_path / "selections.jsonl")} == {None}
    assert (tmp_path / "leaderboard.md").exists()


def test_beta_lsc_stops_by_embeddings_once_its_threshold_is_fitted():
    # The answers agree throughout, so only the embeddings can tell that the texts differ.
    mixed = {"question": "q", "responses": ["It is 1", "So 1"] * 4}
    rows = [mixed] * 17 + [{"question": "q", "responses": ["So 1"] * 8}]
    options = {"selectors": "sc", "answer_format": "number", "model": FakeModel()}
    used = {
        rule: [
            r.choices[0].samples_used
            for r in lsc_eval.evaluate(rows, stop_rule=rule, **options).questions
        ]
        for rule in ("beta", "beta_lsc")
    }
    assert used == {"beta": [4] * 18, "beta_lsc": [8] * 17 + [4]}


def test_without_score_all_only_the_chosen_responses_get_costly_metrics():
    options = {"selectors": "sc", "answer_format": "number", "metrics": "exact_match,rouge_l"}
    [result] = lsc_eval.evaluate(ROWS[:1], score_all=False, **options).questions
    assert [(m["exact_match"], m["rougeL"]) for m in result.metrics] == [
        (0, None),
        (1, 1),
        (1, None),
    ]


def test_a_folder_is_selected_again_in_another_language_and_name(tmp_path):
    rows = [{"question": "q", "responses": ["1.250"], "reference": 1250}]
    lsc_eval.evaluate(rows, selectors="sc", answer_format="number").save(tmp_path / "a")
    flags = ("--selectors", "sc", "--language", "de", "--writer", "Luna")
    cli("select", tmp_path / "a", *flags, "--output", tmp_path / "b")
    before, after = (figures(tmp_path / name)["sc", "exact_match"] for name in "ab")
    assert (before["value"], after["value"], after["model"]) == (0, 1, "Luna")


@pytest.mark.parametrize(
    "flags",
    [
        ["--model-args", "pretrained=m,token=sk-secret"],
        ["--encoder", "pretrained=m,token=sk-secret"],
        ["--judge-url", "http://me:sk-secret@127.0.0.1:1/v1"],
    ],
)
def test_select_refuses_keys_in_arguments(tmp_path, flags):
    source = write_lines(tmp_path / "a.jsonl", ROWS)
    with pytest.raises(InputError, match="written to the results") as refusal:
        cli("select", source, "--selectors", "ucs", *flags, "--output", tmp_path / "out")
    assert "sk-secret" not in str(refusal.value) and not (tmp_path / "out").exists()


def test_a_damaged_folder_gets_a_message(tmp_path):
    lsc_eval.evaluate(ROWS, selectors="ucs").save(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "parts": [{"run": "x"}]}))
    with pytest.raises(InputError, match="run.json is not as lsc_eval wrote it"):
        cli("report", tmp_path)


def test_the_first_response_costs_one_sample():
    rows = [{"question": "?", "responses": ["1", "2", "2"], "token_counts": [5, 7, 9]}]
    [result] = lsc_eval.evaluate(rows, selectors="vanilla,sc", answer_format="number").questions
    costs = [(c.samples_used, c.metrics["tokens_used"]) for c in result.choices]
    assert costs == [(1, 5), (3, 21)]
