"""Flags. Those that are task options are made from their one declaration, in their group."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any

from pydantic.fields import FieldInfo
from typer import Option

from lsc_eval.backends.models import Models
from lsc_eval.core.errors import InputError
from lsc_eval.harness.open_models import open_models
from lsc_eval.inputs.option_groups import Strict
from lsc_eval.inputs.options import FIELDS
from lsc_eval.store.database import default_path

Command = Callable[..., None]
Given = dict[str, Any]
"""The task options whose flags were given."""

REPEATED = ("response_column", "vote_on")


def flag(name: str, help: str, **rest: Any) -> Any:
    """In both spellings, since lm-eval's own flags have underscores."""
    return Option(*dict.fromkeys((f"--{name.replace('_', '-')}", f"--{name}")), help=help, **rest)


Text = str | None
Model = Annotated[Text, Option(help="A hub model or a folder; with base_url, the server's name.")]
ModelArgs = Annotated[str, flag("model_args", "As for lm-eval, such as dtype=bfloat16.")]
Sweep = Annotated[Text, Option(help="Also select among the first n responses, as in 2,4,6.")]


def with_options(*wanted: type[Strict] | str) -> Callable[[Command], Command]:
    """Give a command the flags of these groups and names. It gets their values as `given`."""
    names = [name for one in wanted for name in _flags_of(one)]

    def extend(command: Command) -> Command:
        @wraps(command)
        def with_given(**flags: Any) -> None:
            given = {name: value for name in names if (value := flags.pop(name)) not in (None, [])}
            command(given=given, **flags)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "given"]
        parameters = own + [_parameter(name, FIELDS[name]) for name in names]
        vars(with_given)["__signature__"] = inspect.Signature(parameters)
        with_given.__annotations__ = {p.name: p.annotation for p in parameters}
        del vars(with_given)["__wrapped__"]
        return with_given

    return extend


def _flags_of(wanted: type[Strict] | str) -> Iterable[str]:
    if isinstance(wanted, str):
        return [wanted]
    return [name for name, field in wanted.model_fields.items() if field.description]


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    """The option's own field parses and checks the flag's text."""
    kind: Any = list[str] if name in REPEATED else str
    declared = flag(name, field.description or "")
    if field.annotation in (bool, bool | None):
        kind = bool
        if field.default is True:
            declared = Option(f"--{name}/--no-{name}", help=field.description)
    elif field.annotation in (int, int | None) or name == "index_base":
        kind = int
    elif field.annotation in (float, float | None):
        kind = float
    annotation = Annotated[kind | None, declared]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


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
