"""A program written against a release keeps working."""

import asyncio
import json
import re
from importlib import import_module

import pytest
from fake_server import serve
from fakes import FakeModel, FakeWithTokens
from release.release_runs import HERE
from support import cli, evaluate, read_lines, write_lines

import lsc_eval
from lsc_eval import Calibrator, Consensus, InputError, Selection
from lsc_eval.features import Need
from lsc_eval.selectors import Pool, best, needs
from lsc_eval.variations import Path, Variation

WRITTEN = HERE / "add66a4"
MODEL, TOKENS = str(WRITTEN / "model"), str(WRITTEN / "tokens.safetensors")
TASKS = """gsm8k math triviaqa mmlu commonsense_qa truthfulqa_mc1 truthfulqa_gen msmarco
    cnn_dailymail humaneval mbpp short long coc cpc clc mrc custom demo aime24 aime25 math500
    mmlu_pro"""
SELECTORS = """vanilla sc wucs usc lsc lsc_topk lsc_sharp lsc_phrase eos eos_predicted eos_repeated
    sbert ucs modex weighted_sc exec semantic_entropy auto lsc_blend best_of_n reward_sc"""
SIMILARITIES = "summary phrase eos eos_predicted eos_repeated words ngrams answer outputs blend"
OPTIONS = {
    "num_samples": 2,
    "selectors": ["sc"],
    "seed": 1,
    "max_questions": 1,
    "chat": True,
    "enable_thinking": False,
    "summary_tokens": TOKENS,
    "allow_base_tokens": True,
    "encoder": MODEL,
    "stop_rule": "beta",
    "score_all": False,
    "judge_model": "m",
    "judge_url": None,
    "judge_key_env": "KEY",
    "judge_max_calls": 0,
    "judge_all": True,
    "keep_choice_order": True,
    "plain_answers": True,
    "dataset": "mgsm",
    "orders": [1],
    "languages": "en",
    "vote_languages": "en",
    "samples_per_path": 1,
    "language": "en",
    "data": str(WRITTEN / "questions.jsonl"),
    "question_column": "question",
    "reference_column": "reference",
    "id_column": "question",
    "answer_format": "number",
    "answer_pattern": r"\d",
    "system": "Add.",
    "prompt": "{{ question }}!",
    "variations": [],
    "exemplars": str(WRITTEN / "exemplars.jsonl"),
    "judges": "truth,consistency",
    "metrics": "exact_match,rouge,rouge_l,bleu,contains",
    "curves": False,
    "require_sandbox": True,
    "token_budget": 1000,
    "index_base": 0,
    "judge_local": None,
    "judge_reasoning_effort": "low",
    "judge_extra_body": {"user": "u"},
}
FLAGS = [
    pytest.param(command, flags, id=f"{release} {command}")
    for release in ("add66a4", "f9cd7aa", "2336a25")
    for command, flags in json.loads((HERE / release / "flags.json").read_text()).items()
]
# The keywords of `evaluate` are the flags of `select`.
SELECT_KEYWORDS = """selectors question_column response_column reference_column id_column
    batch_input answer_format answer_pattern language index_base task metrics require_sandbox
    plain_answers stop_rule limit num_samples curves model writer encoder summary_tokens
    allow_base_tokens judges judge_model judge_url judge_key_env judge_local judge_reasoning_effort
    judge_extra_body judge_max_calls judge_all"""


@pytest.mark.parametrize(("command", "flags"), FLAGS)
def test_every_flag_stays_in_the_help(command, flags, capsys):
    cli(*command.split(), "--help")
    assert set(flags.split()) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))


def test_every_task_is_listed(capsys):
    cli("tasks")
    listed = set(re.findall(r"^\w+", capsys.readouterr().out, re.M))
    assert {f"lsc_{name}" for name in TASKS.split()} <= listed


def test_every_option_the_task_classes_and_the_model_class():
    from lm_eval.api.registry import get_model

    from lsc_eval.harness.model import LscLM
    from lsc_eval.harness.task import BenchmarkTask, ConsensusTask

    assert get_model("lsc") is LscLM and issubclass(BenchmarkTask, ConsensusTask)
    arguments = {"pretrained": MODEL, "max_rows": 4, "cache_gb": 0.1, "dtype": "float32"}
    results = evaluate("lsc", arguments, ["lsc_custom"], OPTIONS)
    metrics = [
        "exact_match",
        "rouge1",
        "rouge2",
        "rougeL",
        "bleu1",
        "bleu4",
        "samples_used",
        "tokens_used",
        "contains",
    ]
    assert {f"{metric},sc" for metric in metrics} <= results["results"]["lsc_custom"].keys()


def test_every_selector_similarity_rule_and_set(tmp_path):
    rules = ("soft_mean", "sharp", "top_k", "mean", "graph_cut", "share")
    lines = [{"label": f"by_{name}", "similarity": name} for name in SIMILARITIES.split()]
    lines += [{"label": rule, "similarity": "words", "rule": rule} for rule in rules]
    lines += [{"name": "lsc_topk", "label": "theirs", "exponentiate": True}]
    lines += [{"name": "weighted_sc", "label": "borda", "weighting": "borda", "power": 2}]
    lines += [{"name": "reward_sc", "label": "by_chances", "probabilities": True}]
    lines += [{"name": "lsc", "label": "mine", "bundled_reader": False, "summary_tokens": TOKENS}]
    (tmp_path / "set.yaml").write_text(json.dumps({"selectors": ["all", "exec", "auto", *lines]}))
    row = {"question": "q", "responses": ["1", "2", "2"], "scores": [0.9, 0.5, 0.5]}
    source = write_lines(tmp_path / "a.jsonl", [row])
    cli(
        *("select", source, "--answer-format", "number", "--model", MODEL, "--output", tmp_path),
        *("--summary-tokens", TOKENS, "--selectors", tmp_path / "set.yaml"),
        "--confirm_run_unsafe_code",
    )
    chosen = {row["selector"]: row["index"] for row in read_lines(tmp_path / "selections.jsonl")}
    assert chosen.keys() >= {*SELECTORS.split(), *(line["label"] for line in lines)}
    assert chosen["sc"] == chosen["by_words"] == chosen["by_summary"] == chosen["by_chances"] == 1
    assert chosen["best_of_n"] == 0


def test_the_python_interface():
    assert {"Calibrator", "Consensus", "InputError", "Selection", "select"} <= {*lsc_eval.__all__}
    choice = lsc_eval.select(
        ["1.250", None, "1250", "7"], "sc", "number", language="de", question="q"
    )
    assert choice == Selection(0, "1.250", "1250", 0.5, (0.5, 0, 0.5, 0.25), False)
    assert choice in {choice}
    assert lsc_eval.select(["a1", "b2", "c2"], answer_pattern=r"\d").answer == "2"
    with pytest.raises(InputError):
        lsc_eval.select([])

    calibrator = Calibrator.load(
        WRITTEN / "results", "lsc", "lsc_custom", model="model", num_samples=3, run=None
    )
    consensus = Consensus(
        MODEL,
        {"name": "lsc"},
        summary_tokens=TOKENS,
        allow_base_tokens=False,
        encoder=None,
        calibrator=calibrator,
        store=True,
        dtype="float32",
    )
    asked = consensus.ask("q", 3, seed=1, temperature=1, top_p=0.9, max_tokens=4, system="Add.")
    assert consensus.method == "lsc" and len(asked.scores) == 3
    chosen = consensus.select("q", ["1", "1"], answer_format="number")
    assert (chosen.answer, chosen.confidence) == ("1", pytest.approx(calibrator(1.0)))


SEEN: list[Pool] = []


@needs("answers", "classes", "probabilities", "embeddings", "generator")
def inspecting(pool: Pool):
    SEEN.append(pool)
    return pool.choose(best([0, 1]), 0.5, [0, 1])


class Twice(Variation):
    name = "twice"

    def paths(self, item):
        again = self.style.prompt(f"Again: {item.question.text}")
        return [self.plain(item), Path("again", again, self.style.stop)]


def test_a_pool_holds_what_each_need_promises():
    consensus = Consensus(MODEL, f"{__name__}:inspecting", summary_tokens=TOKENS)
    assert consensus.select("q", ["1", "<think>2</think>3"], answer_format="number").index == 1
    pool = SEEN.pop()
    assert (len(pool), pool.question.text, list(pool.texts)) == (2, "q", ["1", "3"])
    assert (list(pool.answers), list(pool.classes), list(pool.outputs)) == (["1", "3"], [0, 1], [])
    assert pool.embeddings.shape == (2, 32) and isinstance(pool.reply, str)
    assert all(len(c.tokens) == len(c.logprobs) == len(c.text) for c in pool.candidates)


def test_a_variation():
    options = {"data": OPTIONS["data"], "answer_format": "number"}
    options["variations"] = f"{__name__}:Twice"
    results = evaluate("lsc", {"pretrained": MODEL}, ["lsc_custom"], options)
    assert "reasoning_consistency,twice" in results["results"]["lsc_custom"]


ROWS = [
    {"question": f"Q{n}", "responses": ["5", "<think>5</think>It is 4.", "4", "4"], "reference": 4}
    for n in range(3)
]


def has(value, names):
    return [getattr(value, name) for name in names.split()]


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("lsc_eval", "Calibrator Consensus InputError Results Selection evaluate select"),
        ("lsc_eval.core.protocols", "Generator Encoder Executor Trial Status"),
        (
            "lsc_eval.core.requests",
            "Job Settings Queue Probe Sampled Embedded Passage SummaryTokens",
        ),
        ("lsc_eval.core.values", "Candidate Prompt"),
        ("lsc_eval.core.errors", "Unavailable"),
    ],
)
def test_the_protocols_and_the_values_that_they_name_stay_in_their_modules(module, names):
    assert set(names.split()) <= set(dir(import_module(module)))


def test_a_selection_has_every_attribute():
    choice = lsc_eval.select(ROWS[0]["responses"], method="auto", answer_format="number")
    assert has(choice, "index text reply answer confidence votes used fallback") == (
        [1, "<think>5</think>It is 4.", "It is 4.", "4", 0.75, {"4": 3, "5": 1}, "sc", False]
    )
    assert list(choice.responses) == ROWS[0]["responses"] and len(choice.scores) == 4


def test_evaluate_and_its_results(tmp_path):
    assert {"Results", "evaluate"} <= {*lsc_eval.__all__}
    keywords = dict.fromkeys(SELECT_KEYWORDS.split())
    keywords |= {"selectors": ["vanilla", "sc"], "answer_format": "number", "writer": "w"}
    results = lsc_eval.evaluate(
        ROWS, model_args="", sweep=[], confirm_run_unsafe_code=False, executor=None, **keywords
    )
    assert isinstance(results, lsc_eval.Results) and "sc" in results.verdict
    rows = [has(row, "selector metric value n unscored") for row in results.summary]
    assert ["sc", "exact_match", 1, 3, 0] in rows
    assert has(results.summary[0], "ci_low ci_high seed_std")
    assert has(results.comparisons[0], "metric p p_holm ci_low ci_high")
    points = [has(point, "model task selector metric k n tokens") for point in results.curves]
    assert ["w", "rows", "sc", "exact_match", 2, 3, None] in points
    assert has(results.curves[0], "run value ci_low ci_high")
    assert [own["sc"].index for own in results.selections] == [1, 1, 1]
    first = results.questions[0]
    assert list(first.answers) == ["5", "4", "4", "4"] and first.question.text == "Q0"
    assert [c.text for c in first.candidates] == ROWS[0]["responses"]
    assert [own["exact_match"] for own in first.metrics] == [0, 1, 1, 1]
    assert [has(choice, "selector index") for choice in first.choices] == [
        ["vanilla", 0],
        ["sc", 1],
    ]

    results.save(tmp_path / "out")
    [part] = json.loads((tmp_path / "out" / "run.json").read_text())["parts"]
    names = "run family task seed model settings selectors counts notes versions"
    assert has(results.runs[0], names) == [part[name] for name in names.split()]
    files = """run.json candidates.jsonl selections.jsonl summary.json summary.csv calibrators.json
        leaderboard.md leaderboard-details.md plots questions.html"""
    assert set(files.split()) <= {path.name for path in (tmp_path / "out").iterdir()}
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["stops"][0].keys() >= {"samples", "tokens", "value"}


def test_every_key_of_an_input_row_comes_back(tmp_path):
    row = ROWS[0] | {"id": "a", "aliases": ["four"], "group": "g", "language": "de"}
    row |= {"answer_format": "number", "answer_pattern": r"\d", "choices": ["x", "y"]}
    row |= {"correct": [False, True, True, True], "labels": list("abbb"), "scores": [1, 2, 3, 4]}
    row |= {"token_counts": [1, 2, 3, 4], "cut": [True, False, False, False], "failed": [False] * 4}
    source = write_lines(tmp_path / "a.jsonl", [row])
    cli("select", source, "--selectors", "auto,modex", "--output", tmp_path / "out")
    [line] = read_lines(tmp_path / "out" / "candidates.jsonl")
    assert {key: line[key] for key in row} == row | {"reference": "4"}
    assert line.keys() >= {"answers", "marks", "classes", "metrics", "similarities", "subsets"}
    assert read_lines(tmp_path / "out" / "selections.jsonl")[0]["used"] == "sc"


def test_a_model_and_an_executor_of_ones_own():
    class Lengths:
        def run_trials(self, trials):
            assert all(has(trial, "entry_point checks calls") for trial in trials)
            return [str(len(trial.program)) for trial in trials]

        def run_tests(self, dataset, solutions):
            raise AssertionError("nothing here has tests")

    model = FakeModel(lambda prompt, number, seed: f"It is {min(number, 1)}.")
    consensus = Consensus(model, "sc", encoder=FakeWithTokens(), executor=Lengths())
    options = {"num_samples": 3, "answer_format": "number", "prompt": "{{ question }}!"}
    chat = [{"role": "user", "content": "q"}]
    asked = [
        *consensus.ask_many(["q", chat], seed=1, temperature=1, top_p=1, max_tokens=9, **options),
        asyncio.run(consensus.ask_async(chat, stop_rule="beta", system="Add.", **options)),
    ]
    assert [choice.votes for choice in asked] == [{"1": 2, "0": 1}] * 3
    assert Consensus(model).method == "auto"

    programs = [f"def f(x):\n    return {body}" for body in ("x", "x + 1", "1 + x")]
    question = 'def f(x):\n    """\n    >>> f(1)\n    2\n    """\n'
    results = lsc_eval.evaluate(
        [{"question": question, "responses": programs}],
        selectors="exec,lsc",
        answer_format="code",
        executor=Lengths(),
        encoder=FakeWithTokens(),
    )
    assert results.selections[0]["exec"].index == 1 and "lsc" in results.selections[0]


def test_every_argument_of_a_server(monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret")
    arguments = {"api_key_env": "MY_KEY", "reasoning_effort": "low", "extra_body": {"user": "u"}}
    arguments |= {"concurrency": 2, "n": 2, "max_retries": 0, "timeout": 9, "revision": "1"}
    with serve(lambda body: ["4"] * body.get("n", 1)) as (url, requests):
        consensus = Consensus("m", "sc", base_url=url, **arguments)
        assert consensus.ask("q", 2, answer_format="number").votes == {"4": 2}
    assert [requests[-1][key] for key in ("n", "reasoning_effort", "user")] == [2, "low", "u"]


class Lines(Need):
    holds_for_subsets = False

    def check(self):
        self.separator = "\n"

    def applies(self, pool):
        return pool.question.text != "skipped"

    def provide(self, pools):
        return [p.with_values("lines", [t.count(self.separator) for t in p.texts]) for p in pools]


@needs(Lines, "rewards")
def weighing(pool, per_line=0.0):
    assert list(pool.only([1]).values["rewards"]) == [1]
    pairs = zip(pool.values["rewards"], pool.values["lines"], strict=True)
    return pool.choose(best([reward - per_line * lines for reward, lines in pairs]))


def test_a_need_and_a_selectors_parameters():
    rows = [{"question": q, "responses": ["a\nb", "c"], "scores": [2, 1]} for q in ("q", "skipped")]
    line = {"name": f"{__name__}:weighing", "label": "weighing", "per_line": 3}
    results = lsc_eval.evaluate(
        [row | {"correct": [False, True]} for row in rows], selectors=[line]
    )
    assert [[choice.index for choice in own.values()] for own in results.selections] == [[1], []]
    assert "weighing" not in {point.selector for point in results.curves}


def test_a_rubric_of_ones_own(tmp_path):
    schema = {"type": "object", "properties": {"grade": {"type": "string"}}, "required": ["grade"]}
    rubric = {"metric": "grade", "model": "j", "instructions": "Grade it.", "schema": schema}
    rubric |= {"shows": ["question", "references", "wrong_answers", "response"], "verdict": "grade"}
    rubric |= {"scores": {"poor": 1, "fair": 4, "good": 5}, "scale": [1, 5], "correctness": False}
    (tmp_path / "grade.yaml").write_text(json.dumps(rubric))
    with serve(lambda body: '{"grade": "fair"}') as (url, _):
        results = lsc_eval.evaluate(
            ROWS[:1], selectors="vanilla", judges=str(tmp_path / "grade.yaml"), judge_url=url
        )
    assert ["vanilla", "grade", 0.75] in [has(r, "selector metric value") for r in results.summary]


def test_entailment_as_a_selector_and_as_a_similarity(tmp_path):
    from transformers import AutoTokenizer, BartConfig, BartForSequenceClassification

    sizes = {f"{side}_{key}": 2 for side in ("encoder", "decoder") for key in ("layers", "ffn_dim")}
    config = BartConfig(d_model=16, id2label={0: "contradiction", 1: "entailment"}, **sizes)
    BartForSequenceClassification(config).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained("facebook/bart-large-mnli").save_pretrained(tmp_path)
    for line in ({"name": "nli"}, {"label": "mine", "similarity": "entailment", "rule": "mean"}):
        choice = lsc_eval.select(["No.", "Yes.", "Yes."], line | {"encoder": str(tmp_path)}, "none")
        assert choice.index == 1
