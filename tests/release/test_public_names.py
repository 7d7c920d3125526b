"""A program written against add66a4 keeps working."""

import json
import re
from pathlib import Path

import pytest
from support import cli, evaluate, read_lines, write_lines

import lsc_eval
from lsc_eval import Calibrator, Consensus, InputError, Selection
from lsc_eval.selectors import Pool, best, needs
from lsc_eval.variations import Path as VariationPath
from lsc_eval.variations import Variation

WRITTEN = Path(__file__).with_name("add66a4")
MODEL, TOKENS = str(WRITTEN / "model"), str(WRITTEN / "tokens.safetensors")
TASKS = """gsm8k math triviaqa mmlu commonsense_qa truthfulqa_mc1 truthfulqa_gen msmarco
    cnn_dailymail humaneval mbpp short long coc cpc clc mrc custom demo"""
SELECTORS = """vanilla sc wucs usc lsc lsc_topk lsc_sharp lsc_phrase eos eos_predicted eos_repeated
    sbert ucs modex weighted_sc exec semantic_entropy"""
SIMILARITIES = "summary phrase eos eos_predicted eos_repeated words ngrams answer outputs"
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
    "metrics": "exact_match,rouge,rouge_l,bleu",
}


@pytest.mark.parametrize(
    ("command", "flags"), json.loads((WRITTEN / "flags.json").read_text()).items()
)
def test_every_flag_stays_in_the_help(command, flags, capsys):
    cli(command, "--help")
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
    ]
    assert {f"{metric},sc" for metric in metrics} <= results["results"]["lsc_custom"].keys()


def test_every_selector_similarity_rule_and_set(tmp_path):
    rules = ("soft_mean", "sharp", "top_k", "mean", "graph_cut")
    lines = [{"label": f"by_{name}", "similarity": name} for name in SIMILARITIES.split()]
    lines += [{"label": rule, "similarity": "words", "rule": rule} for rule in rules]
    lines += [{"name": "lsc_topk", "label": "theirs", "exponentiate": True}]
    lines += [{"name": "weighted_sc", "label": "borda", "weighting": "borda", "power": 2}]
    (tmp_path / "set.yaml").write_text(json.dumps({"selectors": ["all", "exec", *lines]}))
    source = write_lines(tmp_path / "a.jsonl", [{"question": "q", "responses": ["1", "2", "2"]}])
    cli(
        *("select", source, "--answer-format", "number", "--model", MODEL, "--output", tmp_path),
        *("--summary-tokens", TOKENS, "--selectors", tmp_path / "set.yaml"),
        "--confirm_run_unsafe_code",
    )
    chosen = {row["selector"]: row["index"] for row in read_lines(tmp_path / "selections.jsonl")}
    assert chosen.keys() >= {*SELECTORS.split(), *(line["label"] for line in lines)}
    assert chosen["sc"] == chosen["by_words"] == chosen["by_summary"] == 1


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
        return [self.plain(item), VariationPath("again", again, self.style.stop)]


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
