"""What the paper's preset needs, tried without loading a model or a data set."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from lsc_eval.core.errors import InputError, require
from lsc_eval.inputs.option_groups import JudgeOptions
from lsc_eval.scoring.programs.execution import open_executor
from lsc_eval.store.database import Store, default_path


def check_setup(model: str, tokens: str | None, judging: JudgeOptions, may_run_code: bool) -> None:
    """Prints a line for each part, so that all that is missing shows at once."""
    checks: dict[str, Callable[[], str]] = {
        "Device": _device,
        "Model": partial(_model, model),
        "Summary tokens": partial(_tokens, tokens),
        "Store": _store,
        "Metrics": _metrics,
        "Programs": lambda: f"a correct one passes ({open_executor(may_run_code).name})",
        "Judge": partial(_judge, judging),
    }
    failed = []
    for name, check in checks.items():
        try:
            print(f"{name}: {check()}", flush=True)
        except (ValueError, OSError) as error:
            print(f"{name}: FAILED. {error}", flush=True)
            failed.append(name.lower())
    if failed:
        raise InputError(f"Nothing was sampled. The set-up fails at: {', '.join(failed)}.")


def _device() -> str:
    import torch

    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    found = ", ".join(f"{card.name} with {card.total_memory / 2**30:.0f} GiB" for card in cards)
    return found or "no CUDA GPU, so only a small model and a --limit are practical"


def _model(name: str) -> str:
    from transformers import AutoConfig

    return f"{name} ({AutoConfig.from_pretrained(name).model_type})"


def _tokens(source: str | None) -> str:
    from lsc_eval.backends.summary.sources import FILE_NAME, WholeModel

    if source is None:
        return "they will be trained"
    if not Path(source).expanduser().is_file():
        if not any(map(WholeModel(source).fetch, ("config.json", FILE_NAME))):
            raise InputError(f"{source} cannot be reached, or holds none. Give --summary-tokens.")
    return source


def _store() -> str:
    if (path := default_path()) is None:
        return "off, so an interrupted run starts again"
    return str(Store(path).path)


def _metrics() -> str:
    require("bert_score", "text")
    return "installed"


def _judge(judging: JudgeOptions) -> str:
    if judging.has_judge:
        return judging.judge_local or judging.judge_url or f"{judging.judge_key_env} is set"
    return f"none, so judged figures stay empty until you rerun with {judging.judge_key_env} set"
