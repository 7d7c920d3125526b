"""What tells one run from another. Only runs with one key are ever averaged."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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
        *("stop_rule", "encoder", "summary_tokens", "allow_base_tokens"),
        *("metrics", "tolerance", "score_all", "judges", "judge_all"),
    }
)


def settings_of(options: TaskOptions, described: Mapping[str, Any]) -> dict[str, Any]:
    """`described` is what else counts, such as a digest of the questions."""
    return {**options.values(mode="json", include=COUNTED, exclude_none=True), **described}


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
