"""Flags that several commands share."""

from typing import Annotated, Any

from typer import Option

from lsc_eval.backends.models import Models
from lsc_eval.core.errors import InputError
from lsc_eval.harness.loading import open_models
from lsc_eval.inputs.options import CustomOptions, RunOptions
from lsc_eval.store.database import default_path


def flag(name: str, help: str) -> Any:
    """In both spellings, since lm-eval's own flags have underscores."""
    return Option(*dict.fromkeys((f"--{name.replace('_', '-')}", f"--{name}")), help=help)


Text = str | None
Model = Annotated[Text, Option(help="A hub model or a folder; with base_url, the server's name.")]
ModelArgs = Annotated[str, flag("model_args", "As for lm-eval, such as dtype=bfloat16.")]
Selectors = Annotated[Text, Option(help="Names or YAML selector sets, separated by commas.")]
NumSamples = Annotated[int | None, flag("num_samples", "N, the responses per question.")]
Sweep = Annotated[Text, Option(help="Also select among the first n responses, as in 2,4,6.")]
Curves = Annotated[
    bool | None, Option("--curves/--no-curves", help="Scores at 1, 2, 4, ... samples. Default: on.")
]
SummaryTokens = Annotated[Text, flag("summary_tokens", "A file, folder or hub repository.")]
AllowBase = Annotated[
    bool | None, flag("allow_base_tokens", "Use a base model's tokens on its fine-tune.")
]
Encoder = Annotated[Text, Option(help="The local model that reads the responses.")]
StopRule = Annotated[Text, flag("stop_rule", "beta, or beta_lsc to go by embeddings alone.")]
AnswerFormat = Annotated[Text, flag("answer_format", "number, math, choice, text, code or none.")]
AnswerPattern = Annotated[
    Text, flag("answer_pattern", "A regular expression; its last match counts.")
]
IndexBase = Annotated[
    int | None, flag("index_base", "0 or 1: where references that are options' indices start.")
]
Metrics = Annotated[
    Text,
    Option(help="exact_match, contains, rouge, rouge_l, bleu, bertscore, semantic_similarity."),
]
Judges = Annotated[Text, Option(help="Rubrics, shipped or as files, separated by commas.")]
JudgeModel = Annotated[Text, flag("judge_model", "In place of the rubric's model.")]
JudgeUrl = Annotated[Text, flag("judge_url", "An OpenAI-compatible server, in place of OpenAI.")]
JudgeKeyEnv = Annotated[Text, flag("judge_key_env", "The variable with the judge's key.")]
JudgeLocal = Annotated[Text, flag("judge_local", "A model on this machine, in place of an API.")]
JudgeEffort = Annotated[Text, flag("judge_reasoning_effort", "How long the judge thinks.")]
JudgeExtraBody = Annotated[Text, flag("judge_extra_body", "JSON to add to the judge's requests.")]
JudgeMaxCalls = Annotated[int | None, flag("judge_max_calls", "Make no more calls than this.")]
JudgeAll = Annotated[bool | None, flag("judge_all", "Judge every response, for random and oracle.")]
RequireSandbox = Annotated[
    bool | None, flag("require_sandbox", "Never run model-written code outside the sandbox.")
]
Thinking = Annotated[bool | None, flag("enable_thinking", "Let a reasoning model think.")]


def task_options_among(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that are task options and were given."""
    names = RunOptions.model_fields | CustomOptions.model_fields
    return {name: value for name, value in flags.items() if name in names and value is not None}


def integers(listed: str | None, name: str) -> list[int]:
    try:
        return list(dict.fromkeys(int(part) for part in listed.split(","))) if listed else []
    except ValueError:
        raise InputError(
            f"{name} takes whole numbers separated by commas, not {listed!r}."
        ) from None


def models_from(
    model: str | None = None, model_args: str = "", may_run_code: bool = False
) -> Models:
    return open_models(model, model_args, default_path(), may_run_code)
