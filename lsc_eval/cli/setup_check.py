"""What a paper's preset needs, tried without loading a model or a data set."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lsc_eval.cli.options import models_from
from lsc_eval.core.errors import InputError, require
from lsc_eval.inputs.option_groups import JudgeOptions
from lsc_eval.scoring.judges.judging import load_rubrics, open_judge
from lsc_eval.scoring.programs.execution import open_executor
from lsc_eval.store.database import Store, default_path


def check_setup(
    paper: str, model: str | None, tokens: str | None, judging: JudgeOptions, flags: Sequence[str]
) -> None:
    """Prints a line for each part, so that all that is missing shows at once."""
    checks: dict[str, Callable[[], str]] = {"Device": _device, "Store": _store}
    if model:
        checks["Model"] = partial(_model, model)
    if paper == "lsc":
        may_run_code = "--confirm_run_unsafe_code" in flags
        checks["Summary tokens"] = partial(_tokens, tokens)
        checks["Metrics"] = _metrics
        checks["Programs"] = lambda: f"a correct one passes ({open_executor(may_run_code).name})"
        checks["Judge"] = partial(_judge, judging, "--dry-run" in flags)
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
    path = default_path()
    return str(Store(path).path) if path else "off, so an interrupted run starts again"


def _metrics() -> str:
    require("bert_score", "text")
    return "installed"


def _judge(judging: JudgeOptions, dry_run: bool) -> str:
    """A key says nothing of whether the model is still served, so it is asked for a token."""
    if not judging.has_judge:
        return f"none, so judged figures stay empty until you set {judging.judge_key_env} and rerun"
    if judging.judge_local:
        return _model(judging.judge_local)
    if dry_run or judging.judge_max_calls == 0:
        return f"{judging.judge_model}, which was not tried"
    open_judge(judging, models_from()).check_access(*load_rubrics(["truth"]))
    return f"{judging.judge_model} answers"
