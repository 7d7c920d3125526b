import json

import pytest
import torch
from fake_server import serve
from support import (
    ROOT,
    SMOL,
    cli,
    evaluate,
    figures,
    logged,
    pages,
    random_model,
    read_lines,
    tokenizer,
    write_lines,
)

from lsc_eval import Calibrator, Consensus, InputError
from lsc_eval.backends.local.model import LocalModel

FEW = {"num_samples": 3, "selectors": ["vanilla", "sc", "wucs", "lsc_phrase"]}


def responses(results, task="lsc_gsm8k"):
    return [question["responses"] for question in logged(results, task)]


@pytest.mark.parametrize(("task", "options"), [("lsc_gsm8k", {}), ("lsc_coc", {"orders": [2]})])
def test_every_way_sends_the_same_prompt_tokens(tiny, small_data, monkeypatch, task, options):
    from lm_eval.models.huggingface import HFLM

    monkeypatch.setenv("LSC_EVAL_STORE", "off")
    sent, ours, stock = [], LocalModel.generate, HFLM._model_generate

    def spy_ours(self, waiting, probes=()):
        _, job = waiting[0]
        sent.append(self.codec.encode_prompt(job.prompt))
        return ours(self, waiting, probes)

    def spy_stock(self, context, **arguments):
        sent.append(context[0].tolist())
        assert arguments.get("top_k", 0) == 0 and ("top_k" in arguments) == arguments["do_sample"]
        return stock(self, context, **arguments)

    monkeypatch.setattr(LocalModel, "generate", spy_ours)
    monkeypatch.setattr(HFLM, "_model_generate", spy_stock)
    options = options | {"num_samples": 1, "selectors": ["sc"]}
    for model, spec in (
        ("lsc", task),
        ("lsc", str(ROOT / "tasks" / f"{task[4:]}.yaml")),
        ("hf", task),
    ):
        for flag in (False, True):
            evaluate(
                model, {"pretrained": tiny}, [spec], options, limit=1, apply_chat_template=flag
            )
    assert len(sent) == 6 and all(tokens == sent[0] for tokens in sent)
    assert tokenizer().decode(sent[0]).count("<|im_start|>") == (7 if task == "lsc_gsm8k" else 0)


@pytest.mark.parametrize("model", ["lsc", "hf"])
def test_seeds_change_the_samples_but_not_the_questions(tiny, small_data, model):
    def run(options, **arguments):
        return evaluate(
            model, {"pretrained": tiny}, ["lsc_gsm8k"], FEW | options, limit=2, **arguments
        )

    runs = [
        run({}, torch_random_seed=1),
        run({}, torch_random_seed=2),
        run({"seed": 1}, torch_random_seed=2),
    ]
    assert responses(runs[0]) == responses(runs[2]) != responses(runs[1])
    assert len({str([s["arguments"] for s in r["samples"]["lsc_gsm8k"]]) for r in runs}) == 1
    first = runs[0]["samples"]["lsc_gsm8k"][0]
    assert first["resps"] == responses(runs[0])[:1] and len(set(first["resps"][0])) == 3
    assert logged(runs[0], "lsc_gsm8k", "part")[0]["counts"]["cut"] == 6


def test_questions_follow_the_shuffle_of_datasets(tiny, small_data):
    import datasets

    rows = datasets.Dataset.from_list(read_lines(small_data / "gsm8k" / "test.jsonl"))
    results = evaluate("lsc", {"pretrained": tiny}, ["lsc_gsm8k"], FEW | {"max_questions": 4})
    assert [q["question"] for q in logged(results, "lsc_gsm8k")] == rows.shuffle(seed=42)[
        "question"
    ][:4]


def test_the_default_set_without_trained_tokens(tiny, small_data, caplog):
    results = evaluate("lsc", {"pretrained": tiny}, ["lsc_gsm8k"], {"num_samples": 2}, limit=1)
    assert [s["filter"] for s in results["samples"]["lsc_gsm8k"]] == [
        "vanilla",
        "sc",
        "wucs",
        "usc",
        "lsc_phrase",
        "lsc_sharp",
        "auto",
    ]
    assert "lsc-eval train" in caplog.text


@pytest.mark.parametrize(
    ("model", "arguments", "options", "settings", "message"),
    [
        (
            "lsc",
            {},
            {"selectors": [{"name": "lsc", "bundled_reader": False}]},
            {},
            "lsc-eval train",
        ),
        ("lsc", {}, {"selectors": ["vote"]}, {}, "Unknown selector"),
        ("hf", {}, {"num_sample": 3}, {}, "Did you mean 'num_samples'"),
        ("lsc", {}, {"num_samples": 0}, {}, "num_samples"),
        ("lsc", {}, {"data": "x.csv"}, {}, "is for lsc_custom"),
        ("lsc", {"dtyp": "float32"}, {}, {}, "Did you mean 'dtype'"),
        ("lsc", {"api_key": "x"}, {}, {}, "OPENAI_API_KEY"),
        ("lsc", {}, {}, {"temperature": 0}, "would be equal"),
        ("hf", {}, {}, {"top_k": 1}, "would be equal"),
        ("lsc", {}, {}, {"num_beams": 2}, "num_beams"),
        ("lsc", {"max_length": 100}, {}, {"max_gen_toks": 8}, "The prompt of question test/"),
        ("hf", {"max_length": 100}, {}, {"max_gen_toks": 8}, "would cut it"),
    ],
)
def test_bad_input_stops_before_sampling(
    tiny, small_data, monkeypatch, model, arguments, options, settings, message
):
    monkeypatch.setattr(LocalModel, "generate", lambda *_: pytest.fail("it sampled"))
    monkeypatch.delattr("lm_eval.models.huggingface.HFLM._model_generate")
    with pytest.raises(InputError, match=message):
        evaluate(
            model, {"pretrained": tiny} | arguments, ["lsc_gsm8k"], options, gen_kwargs=settings
        )


def test_a_missing_data_file_is_named(tiny, small_data):
    with pytest.raises(InputError, match="mmlu/test.jsonl"):
        evaluate("lsc", {"pretrained": tiny}, ["lsc_mmlu"])


def test_stock_api_back_ends_are_told_what_to_do(small_data):
    with serve(lambda body: "4") as (url, requests):
        arguments = {"base_url": f"{url}/chat/completions", "model": "m"}
        with pytest.raises(InputError, match="fixed seed.*--model lsc"):
            evaluate("local-chat-completions", arguments, ["lsc_gsm8k"], apply_chat_template=True)
        with pytest.raises(InputError, match="--apply_chat_template"):
            evaluate("local-chat-completions", arguments, ["lsc_gsm8k"], {"num_samples": 1})
    assert not requests


def stock_task(tmp_path, **config):
    data = write_lines(tmp_path / "rows.jsonl", [{"q": f"Say {n}.", "a": f"#{n}"} for n in (1, 2)])
    shared = {
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
    }
    (tmp_path / f"{config['task']}.yaml").write_text(
        json.dumps(shared | {"doc_to_text": "q", "doc_to_target": "a"} | config)
    )


def test_ordinary_tasks_share_the_run_and_score_as_under_hf(tiny, small_data, tmp_path):
    stock_task(tmp_path, task="likely", output_type="loglikelihood")
    stock_task(tmp_path, task="written", output_type="generate_until")
    ours = evaluate(
        "lsc", {"pretrained": tiny}, ["lsc_gsm8k", "likely", "written"], FEW, [tmp_path], limit=2
    )
    stock = evaluate("hf", {"pretrained": tiny}, ["likely", "written"], {}, [tmp_path], limit=2)
    for task in ("likely", "written"):
        assert [s["resps"] for s in ours["samples"][task]] == [
            s["resps"] for s in stock["samples"][task]
        ]


@pytest.mark.parametrize("chat", [False, True])
def test_a_stock_task_gains_the_selectors_by_an_include(tmp_path, chat):
    stock_task(
        tmp_path,
        task="theirs",
        include=str(ROOT / "selectors" / "text.yaml"),
        lsc={"answer_format": "number"},
        generation_kwargs={"do_sample": True, "temperature": 0.7, "until": []},
        filter_list=[
            {
                "name": "digit",
                "filter": [
                    {"function": "regex", "regex_pattern": r"(#\d)"},
                    {"function": "take_first"},
                ],
            }
        ],
        metric_list=[{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    )
    replies = iter(["It is #9", "It is #1", "So #1", "It is #2", "It is #2", "So #7"])
    with serve(lambda body: next(replies)) as (url, requests):
        arguments = {"base_url": url, "model": "m", "concurrency": 1}
        results = evaluate(
            "lsc", arguments, ["theirs"], {"num_samples": 3}, [tmp_path], apply_chat_template=chat
        )
    assert (
        results["results"]["theirs"]["exact_match,sc"],
        results["results"]["theirs"]["exact_match,vanilla"],
    ) == (1, 0.5)
    assert (requests[0]["messages"][0]["content"] if chat else requests[0]["prompt"]) == "Say 1."


def test_custom_questions_from_a_spreadsheet(tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(
        '\ufeffask,gold,topic\r\n"Is {{ 7*7 }},\nor not?","1,250",sums\r\nNext,,sums\r\n',
        newline="",
    )
    options = {
        "data": str(sheet),
        "question_column": "ask",
        "reference_column": "gold",
        "answer_format": "number",
    }
    options |= {
        "system": "Be brief.",
        "prompt": "[{{ topic }}] {{ question }}",
        "num_samples": 2,
        "selectors": "sc",
    }
    with serve(lambda body: "It is 1250.") as (url, requests):
        results = evaluate(
            "lsc", {"base_url": url, "model": "m", "concurrency": 1}, ["lsc_custom"], options
        )
    assert [turn["content"] for turn in requests[0]["messages"]] == [
        "Be brief.",
        "[sums] Is {{ 7*7 }},\nor not?",
    ]
    assert [row["correct"] for row in logged(results, "lsc_custom", "selection")] == [True, None]


def test_stopping_keeps_the_first_samples_of_a_full_run(small_data, monkeypatch):
    monkeypatch.setenv("LSC_EVAL_STORE", "off")
    with serve(lambda body: f"{body['seed']}\n#### {body['seed'] % 10 // 9}") as (url, requests):
        arguments, options = {"base_url": url, "model": "m"}, {"selectors": ["sc"]}
        stopped = evaluate("lsc", arguments, ["lsc_gsm8k"], options | {"stop_rule": "beta"})
        used = len(requests)
        full = evaluate("lsc", arguments, ["lsc_gsm8k"], options)
    assert used == sum(map(len, responses(stopped))) < 70
    assert stopped["results"]["lsc_gsm8k"]["samples_used,sc"] == pytest.approx(used / 7)
    assert all(a == b[: len(a)] for a, b in zip(responses(stopped), responses(full), strict=True))


def test_a_repeated_question_stops_on_the_same_samples_and_failures(tmp_path):
    data = write_lines(tmp_path / "q.jsonl", [{"question": "Q"}] * 2)
    replies = iter([None, *["It is 1."] * 20])
    options = {"data": str(data), "answer_format": "number", "selectors": ["sc"]}
    with serve(lambda body: next(replies)) as (url, requests):
        arguments = {"base_url": url, "model": "m", "concurrency": 1}
        results = evaluate("lsc", arguments, ["lsc_custom"], options | {"stop_rule": "beta"})
    assert responses(results, "lsc_custom") == [["", *["It is 1."] * 4]] * 2
    assert len(requests) == 5


@pytest.mark.parametrize(("rule", "in_full"), [("beta", 8), ("beta_lsc", 16)])
def test_long_answers_stop_by_their_meaning(tiny, tmp_path, rule, in_full):
    """`beta_lsc` samples 16 questions in full, to fit its threshold."""
    data = write_lines(tmp_path / "q.jsonl", [{"question": f"Q{n}"} for n in range(18)])

    def script(body):
        varied = (
            body["messages"][0]["content"] == "Q17" or int(body["messages"][0]["content"][1:]) < 8
        )
        return f"Perhaps {body['seed']}" if varied else "Always the same."

    options = {
        "data": str(data),
        "stop_rule": rule,
        "encoder": tiny,
        "selectors": ["lsc_phrase", "semantic_entropy"],
    }
    with serve(script) as (url, _):
        results = evaluate("lsc", {"base_url": url, "model": "m"}, ["lsc_custom"], options)
    used = [len(r) for r in responses(results, "lsc_custom")]
    assert used == [10] * in_full + [4] * (17 - in_full) + [10]


def test_an_adapter_changes_the_samples_and_the_name(tiny, small_data, tmp_path):
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(0)
    get_peft_model(
        random_model(), LoraConfig(init_lora_weights=False, task_type="CAUSAL_LM")
    ).save_pretrained(tmp_path / "lora")
    base, adapted = (
        evaluate("lsc", {"pretrained": tiny} | extra, ["lsc_gsm8k"], FEW, limit=1)
        for extra in ({}, {"peft": str(tmp_path / "lora")})
    )
    assert responses(base) != responses(adapted)
    assert logged(adapted, "lsc_gsm8k", "part")[0]["model"].endswith("lora")


def test_run_writes_every_file_and_select_reproduces_it(tiny, small_data, tmp_path):
    run, again = tmp_path / "run", tmp_path / "again"
    with serve(lambda body: f"It is {body['seed'] % 2 * 6}") as (url, requests):
        cli(
            "run",
            "--tasks",
            "lsc_gsm8k",
            "--model_args",
            f"base_url={url},model=m",
            "--seeds",
            "11,33",
            "--num-samples",
            5,
            "--sweep",
            2,
            "--selectors",
            "vanilla,sc",
            "--output",
            run,
        )
    assert len(requests) == 2 * 7 * 5
    cli("select", run, "--selectors", "vanilla,sc", "--output", again)
    rows = [json.loads((folder / "summary.json").read_text())["rows"] for folder in (run, again)]
    assert [{**row, "run": 0} for row in rows[0]] == [{**row, "run": 0} for row in rows[1]]
    assert figures(run)["sc", "exact_match"]["seeds"] == [11, 33]
    assert all(f"| m | {n} | vanilla |" in pages(run) for n in (2, 5))


def test_all_six_short_tasks_read_the_public_data(tiny, public_data):
    results = evaluate(
        "lsc",
        {"pretrained": tiny},
        ["lsc_short"],
        {"num_samples": 2, "selectors": ["sc"]},
        limit=20,
    )
    assert len(results["samples"]) == 6 and "exact_match,sc" in results["groups"]["lsc_short"]
    [name] = (name for name in results["samples"] if name.endswith("lsc_truthfulqa_mc1"))
    assert len({q["reference"] for q in logged(results, name)}) > 2
    kept = evaluate(
        "lsc",
        {"pretrained": tiny},
        ["lsc_truthfulqa_mc1"],
        FEW | {"keep_choice_order": True},
        limit=5,
    )
    assert {q["reference"] for q in logged(kept, "lsc_truthfulqa_mc1")} == {"A"}


def test_consensus_asks_and_selects_with_a_real_model():
    consensus = Consensus(SMOL, "lsc")
    agreeing = [
        "The capital of France is Paris.",
        "It is Paris.",
        "Paris is the capital.",
        "The answer is Paris.",
    ]
    selection = consensus.select(
        "What is the capital of France?", ["The capital of France is Lyon.", *agreeing]
    )
    assert consensus.method == "lsc" and selection.index > 0
    assert consensus.select("What is the capital of France?", agreeing).confidence >= 0.9
    consensus.calibrator = Calibrator(0, 0)
    asked = consensus.ask("What is the capital of France?", num_samples=4, max_tokens=12)
    assert "Paris" in asked.text and len(asked.scores) == 4 and asked.confidence == 0.5


def test_a_task_file_that_includes_itself(tmp_path):
    (tmp_path / "a.yaml").write_text("include: a.yaml\ntask: a\n")
    with pytest.raises(InputError, match="includes itself"):
        cli("run", "--tasks", tmp_path / "a.yaml", "--output", tmp_path)


def test_a_run_measures_memory_and_lm_eval_shows_the_calibration_error(tiny, small_data):
    options = {"num_samples": 3, "selectors": ["vanilla", "wucs", "lsc_phrase"]}
    first, again = (
        evaluate("lsc", {"pretrained": tiny}, ["lsc_gsm8k"], options, limit=2) for _ in range(2)
    )
    [part], [from_store] = (logged(results, "lsc_gsm8k", "part") for results in (first, again))
    assert list(part["memory_added"]) == options["selectors"] and not from_store["memory_added"]
    assert all(0 <= share < 1 for share in part["memory_added"].values())
    # A random model is always wrong, so all of its confidence is error.
    chosen = [c for c in logged(first, "lsc_gsm8k", "selection") if c["selector"] == "wucs"]
    mean = sum(choice["confidence"] for choice in chosen) / 2
    assert first["results"]["lsc_gsm8k"]["ece,wucs"] == pytest.approx(mean)
    assert first["higher_is_better"]["lsc_gsm8k"]["ece"] is False
