"""What tells one run from another. Only runs with one key are ever averaged."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from lsc_eval.core.results import RunInfo
from lsc_eval.core.values import digest
from lsc_eval.inputs.options import TaskOptions

# The options that count. One that is None is left out, so a new option that defaults to None
# keeps the keys of released runs. The selectors count through their descriptions.
COUNTED = frozenset(
    {
        *("source", "data", "dataset", "max_questions", "keep_choice_order", "plain_answers"),
        *("question_column", "response_column", "reference_column", "id_column", "batch_input"),
        *("index_base", "answer_format", "answer_pattern", "language"),
        *("schema", "tools", "tool_choice", "parallel_tool_calls", "vote_on", "choices"),
        *("chat", "enable_thinking", "system", "prompt", "exemplars"),
        *("question_label", "answer_label", "num_samples", "samples_per_path"),
        *("variations", "orders", "languages", "vote_languages", "rewriting"),
        *("stop_rule", "encoder", "summary_tokens", "allow_base_tokens", "usc_prompt"),
        *("metrics", "tolerance", "score_all", "judges", "judge_all"),
    }
)
CALLED = {"questions": "the data", "weights": "the model", "first_prompt": "the prompt"}


def settings_of(options: TaskOptions, described: Mapping[str, Any]) -> dict[str, Any]:
    """`described` is what else counts, such as a digest of the questions."""
    return {**options.values(mode="json", include=COUNTED, exclude_none=True), **described}


def facts(info: RunInfo) -> dict[str, str]:
    """What may differ between two runs of a task, in short texts. A digest stands for more."""
    found = {"selectors": list(info.selectors)} | info.settings
    for label, described in info.selectors.items():
        found |= {f"{label}.{name}": value for name, value in described.items()}
    found = json.loads(json.dumps(found))  # as a folder gives them back
    texts = {k: "+".join(map(str, v)) if isinstance(v, list) else str(v) for k, v in found.items()}
    short = {k: text for k, text in texts.items() if len(text) <= 48 and text.isprintable()}
    return {name: short.get(name, digest(found[name])[:12]) or "none" for name in found}


def changes(before: RunInfo, now: RunInfo) -> list[str]:
    """What keeps a run from being the recorded one."""
    old, new = (facts(info) | {"lsc_eval": info.versions.get("lsc_eval")} for info in (before, now))
    old["weights"] = f"{old.get('weights')} at revision {before.revision}"
    new["weights"] = f"{new.get('weights')} at revision {now.revision}"
    return [
        f"{CALLED.get(name, name)} has changed from {old.get(name)} to {value}"
        for name, value in new.items()
        if old.get(name) != value
    ]


class RunKeys(NamedTuple):
    """Runs of one `family` differ in N alone."""

    run: str
    family: str

    @classmethod
    def of(
        cls, model: str, task: str, settings: Mapping[str, Any], selectors: Mapping[str, Any]
    ) -> "RunKeys":
        family = digest(model, task, {**settings, "num_samples": None}, selectors)[:12]
        return cls(digest(family, settings["num_samples"])[:12], family)
