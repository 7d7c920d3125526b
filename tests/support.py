"""Small models, data and command runners for the tests. All data here is model-written."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the public data is not beside the checkout"
)

SMALL = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
}
ARCHITECTURES = {
    "llama": SMALL,
    "qwen3": SMALL,
    "mistral": SMALL | {"sliding_window": 20},
    "gemma": SMALL,
    "gemma3_text": SMALL
    | {"sliding_window": 20, "layer_types": ["sliding_attention", "full_attention"]},
    "gemma2": SMALL,
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 4096},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2},
}


def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(SMOL)


def random_model(kind="llama", seed=0, vocabulary=49152):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(seed)
    shared = {"vocab_size": vocabulary, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    shared |= {
        "initializer_range": 0.4,
        "max_position_embeddings": 4096,
        "tie_word_embeddings": False,
    }
    config = AutoConfig.for_model(kind, **shared | ARCHITECTURES[kind])
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def local_model(kind="llama", **options):
    from transformers import AutoModelForCausalLM

    from lsc_eval.backends.local.model import LocalModel

    real = kind == "smol"
    model = (
        AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32") if real else random_model(kind)
    )
    return LocalModel(model, tokenizer(), SMOL if real else kind, kind, 4096, **options)


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def figures(folder):
    rows = json.loads((folder / "summary.json").read_text())["rows"]
    return {(row["selector"], row["metric"]): row for row in rows}


def pages(folder):
    """The leaderboard, and the pages that it links to."""
    return "\n".join(path.read_text() for path in sorted(folder.glob("leaderboard*.md")))


def cli(*arguments):
    """In this process, so that an InputError reaches the test."""
    from lsc_eval.cli import app

    app([str(argument) for argument in arguments], standalone_mode=False)


def command(*arguments, module="lsc_eval", **environment):
    line = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)


def on_two_processes(module, *arguments, **environment):
    """Under `accelerate launch`, on the CPU."""
    launch = ["--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1"]
    launch += ["--main_process_port", 20000 + os.getpid() % 9999, "-m", module]
    environment["ACCELERATE_USE_CPU"] = "1"
    return command(*launch, *arguments, module="accelerate.commands.launch", **environment)


def evaluate(model, model_args, tasks, metadata=None, include=(), **options):
    """lm-eval, without the seconds that it takes to index its own tasks."""
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    import lsc_eval.harness.model  # noqa: F401

    paths = [str(ROOT / "tasks"), *map(str, include)]
    manager = TaskManager(
        include_path=paths, include_defaults=False, metadata=model_args | (metadata or {})
    )
    options = {"bootstrap_iters": 0, "device": "cpu", "gen_kwargs": {"max_gen_toks": 8}} | options
    return simple_evaluate(model, dict(model_args), tasks, task_manager=manager, **options)


def logged(results, task, kind="question"):
    logs = (sample["doc"]["lsc_eval"] for sample in results["samples"][task])
    return [log[kind] for log in logs if kind in log]
