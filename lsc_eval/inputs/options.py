"""All of a task's options: from its YAML file and the user's flat names, into their groups."""

from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from lsc_eval.core.errors import InputError, unknown, validated
from lsc_eval.core.files import named_or_shipped, read_yaml, yaml_folders
from lsc_eval.core.plugins import found_in
from lsc_eval.core.secrets import refuse_secrets
from lsc_eval.inputs import option_groups as groups


class TaskOptions(NamedTuple):
    """Only the code that puts a run together holds them all. A part is given its own group."""

    questions: groups.QuestionOptions
    columns: groups.ColumnOptions
    prompts: groups.PromptOptions
    paths: groups.PathOptions
    sampling: groups.SamplingOptions
    answers: groups.AnswerOptions
    selection: groups.SelectionOptions
    scoring: groups.ScoringOptions
    judging: groups.JudgeOptions
    reports: groups.ReportOptions

    def values(self, **how: Any) -> dict[str, Any]:
        """By their flat names. `how` goes to pydantic's `model_dump`."""
        return {name: value for group in self for name, value in group.model_dump(**how).items()}

    def flat(self) -> SimpleNamespace:
        """All as attributes, for the user's own needs and variations."""
        return SimpleNamespace(**{name: value for group in self for name, value in group})

    def updated(self, **changes: Any) -> "TaskOptions":
        return checked_options(**self.values(exclude_unset=True) | changes)


GROUPS: tuple[type[groups.Strict], ...] = tuple(TaskOptions.__annotations__.values())
FIELDS = {name: field for group in GROUPS for name, field in group.model_fields.items()}
YAML_ONLY = frozenset({"source", "rewriting", "question_label", "answer_label"})
# A benchmark's YAML fixes these. A user sets them only for questions of their own.
CUSTOM = frozenset(
    {*groups.ColumnOptions.model_fields, *groups.AnswerOptions.model_fields}
    | {"data", "system", "prompt", "exemplars", "variations", "metrics", "judges"}
)
SETTABLE = FIELDS.keys() - YAML_ONLY


def checked_options(**values: Any) -> TaskOptions:
    # A record's field or a tool's parameter may well be called `api_key`.
    refuse_secrets({name: values[name] for name in values.keys() - {"schema", "tools"}})
    for name in (name for name in values if name not in FIELDS):
        raise unknown("option", name, FIELDS)
    own = ({name: values[name] for name in values if name in g.model_fields} for g in GROUPS)
    pairs = zip(GROUPS, own, strict=True)
    return TaskOptions._make(validated(group, given, "Option") for group, given in pairs)


def task_options(config: Mapping[str, Any], given: Mapping[str, Any]) -> TaskOptions:
    """A task YAML's `lsc` and `selectors` keys, overridden by the options that apply to it."""
    defined = dict(config.get("lsc") or {})
    defined |= {key: config[key] for key in ("selectors", "rewriting") if key in config}
    fixed = (defined.get("source") or {}).get("rows", "custom") != "custom"
    names = SETTABLE - CUSTOM if fixed else SETTABLE
    return checked_options(**defined | {name: given[name] for name in given if name in names})


def task_config(name: str) -> dict[str, Any]:
    """The YAML of a shipped task, or of a task file."""
    stem = name if Path(name).is_file() else name.removeprefix("lsc_")
    config = read_yaml(path := named_or_shipped(stem, "tasks"))
    if "group" in config:
        raise InputError(f"{name} is a group. Name one task.")
    return with_plugins_beside(path, config)


def with_plugins_beside(path: Path, config: Mapping[str, Any]) -> dict[str, Any]:
    """A task's `config`, with what it names also looked for beside its file."""
    folders, own = yaml_folders(path), config.get("lsc")
    return found_in(folders, config) | ({"lsc": found_in(folders, own)} if own else {})
