"""From a selector's name, or its line of YAML, to something that runs."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from lsc_eval.core.errors import InputError, invalid, unknown, validated
from lsc_eval.core.files import named_or_shipped, read_yaml, refuse_cycle, shipped, yaml_folders
from lsc_eval.core.plugins import YAML, found_in, imported, source_digest
from lsc_eval.core.values import Array, Selection
from lsc_eval.selectors.declarations import RULES, SELECTORS, SIMILARITIES, Declaration, Delegates
from lsc_eval.selectors.laws import lawful
from lsc_eval.selectors.pool import Needy, Pool, Selector
from lsc_eval.selectors.votes import vanilla

ENTRY_POINTS = "lsc_eval.selectors"
REFERENCE_ROWS = ("random", "oracle")
THE_REST = "*"  # in a set: each selector that is `in_all`, unless the set names it
NEEDS = (
    *("answers", "classes", "probabilities", "embeddings", "entailment", "outputs", "generator"),
    *("rewards", "records", "agreement", "groups", "confidences"),
)


@cache
def declared() -> Mapping[str, Declaration]:
    """Our selectors by name. Importing the files of this folder declares them."""
    for module in iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return SELECTORS


class Spec(BaseModel):
    """A line of a selector set. Keys beyond these are the method's own parameters."""

    model_config = ConfigDict(extra="allow")

    name: str | None = None
    label: str | None = None
    similarity: str | None = None
    rule: str | None = None
    summary_tokens: str | None = None
    encoder: str | None = None
    bundled_reader: bool = True
    among: str | None = None
    optional: bool = False
    unless: str | None = None


@dataclass(frozen=True)
class Method:
    """A selector with its parameters: a function, a rule on a `similarity`, or one that
    chooses nothing itself and turns to its `delegates`."""

    label: str
    spec: Spec
    function: Callable[..., Any]
    parameters: Mapping[str, Any]
    needs: tuple[Any, ...]  # names, and `Need` classes
    similarity: str | None = None
    is_rule: bool = False
    similarity_parameters: Mapping[str, Any] = field(default_factory=dict)
    delegates: Delegates | None = None
    source: str | None = None  # a digest of a user's code

    @property
    def embedding(self) -> str | None:
        return SIMILARITIES[self.similarity].embedding if self.similarity else None

    @property
    def requires_answers(self) -> bool:
        """Whether it votes on answers, and may not be left out."""
        return "answers" in self.needs and not self.spec.optional

    def with_default(self, name: str, value: object) -> "Method":
        if name in inspect.signature(self.function).parameters:
            return replace(self, parameters={name: value, **self.parameters})
        if self.is_rule and name in inspect.signature(self._compare).parameters:
            return replace(self, similarity_parameters={name: value, **self.similarity_parameters})
        return self

    @property
    def _compare(self) -> Callable[..., Array]:
        return SIMILARITIES[self.similarity or ""].compare

    def delegate(self, name: str) -> "Method":
        """The named selector, held to the laws of a vote, with this one's label."""
        spec = self.spec.model_copy(update={"name": name, "label": None})
        method = _method(spec, [spec.among] if spec.among else [])
        return replace(method, label=self.label, function=lawful(method.function))

    def __call__(self, pool: Pool) -> tuple[Selection, Array | None]:
        if not self.is_rule:
            return self.function(pool, **self.parameters), None
        matrix = self._compare(pool, **self.similarity_parameters)
        refusing = np.array([candidate.refused for candidate in pool.candidates])
        if refusing.any():  # refusals agree with each other, and with nothing else
            matrix = np.where(refusing | refusing[:, None], refusing & refusing[:, None], matrix)
        return pool.choose(*self.function(matrix, **self.parameters)), matrix


def resolve(
    lines: Sequence[str | Mapping[str, Any]], dimensions: Sequence[str] = ()
) -> list[Method]:
    """`dimensions` are MRC's; each is also the name of the vote over its paths."""
    methods = [_method(spec, dimensions) for spec in _specs(lines)]
    labels = [method.label for method in methods]
    if twice := next((label for label in labels if labels.count(label) > 1), None):
        raise InputError(f"The selector {twice!r} appears twice. Give one of them a label.")
    if not methods:
        raise InputError("Name at least one selector.")
    return methods


def _specs(lines: Sequence[str | Mapping[str, Any]], sets: Sequence[Path] = ()) -> Iterator[Spec]:
    for line in lines:
        if line == THE_REST:
            named = [one.get("name") if isinstance(one, Mapping) else one for one in lines]
            for name, declaration in sorted(declared().items()):
                if declaration.in_all and name not in named:
                    yield Spec(name=name, optional=True)
        elif isinstance(line, str) and (
            Path(line).suffix in YAML or (shipped("selectors") / f"{line}.yaml").exists()
        ):
            path = named_or_shipped(line, "selectors")
            refuse_cycle(path, sets)
            listed = found_in(yaml_folders(path), read_yaml(path)).get("selectors")
            if not isinstance(listed, list):
                raise InputError(f"{line} needs a list under the key `selectors`.")
            yield from _specs(listed, (*sets, path))
        else:
            given = {"name": line} if isinstance(line, str) else line
            yield validated(Spec, given, f"Selector {line}")


def _method(spec: Spec, dimensions: Sequence[str]) -> Method:
    if spec.name in dimensions:
        update = {"name": "sc", "label": spec.label or spec.name, "among": spec.name}
        spec = spec.model_copy(update=update)
    if spec.among and spec.among not in dimensions:
        raise unknown("dimension", spec.among, dimensions)
    label = spec.label or (spec.name or "").replace(":", ".").rpartition(".")[2]
    if not label or "," in label or label in REFERENCE_ROWS:
        raise InputError(f"A selector needs a name, or a label other than {label!r}.")
    own = declared().get(spec.name or "")
    altered = spec.name != label or (own and own.rule and (spec.similarity or spec.rule))
    if altered and label in declared():
        raise InputError(f"The label {label!r} would report another method as {label}. Change it.")

    if spec.name is None:
        return _rule_method(label, spec, spec.similarity or "", spec.rule or "soft_mean")
    if own is None:
        function = _plugin(spec.name)
        return replace(_function_method(label, spec, function), source=source_digest(function))
    if own.function:
        return _function_method(label, spec, own.function)
    if own.delegates:
        if spec.rule or spec.similarity or spec.model_extra:
            raise InputError(
                f"{spec.name} takes no parameters. Name the selector that you want to set up."
            )
        return Method(label, spec, vanilla, {}, (), delegates=own.delegates)
    similarity = spec.similarity or own.similarity or ""
    return _rule_method(label, spec, similarity, spec.rule or own.rule or "")


def _rule_method(label: str, spec: Spec, similarity: str, rule: str) -> Method:
    if similarity not in SIMILARITIES:
        raise unknown("similarity", similarity, SIMILARITIES)
    if rule not in RULES:
        raise unknown("rule", rule, RULES)
    needed = tuple(filter(None, [SIMILARITIES[similarity].need]))
    parameters = _parameters(label, RULES[rule], spec)
    return Method(label, spec, RULES[rule], parameters, needed, similarity, is_rule=True)


def _function_method(label: str, spec: Spec, function: Selector) -> Method:
    embeddings = [name for name, known in SIMILARITIES.items() if known.embedding == name]
    if spec.rule or (spec.similarity and spec.similarity not in embeddings):
        raise InputError(f"{spec.name} takes no rule, and only an embedding as its similarity.")
    needed = function.needs if isinstance(function, Needy) else tuple[Any, ...]()
    for need in needed:
        if isinstance(need, str) and need not in NEEDS:
            raise unknown("need", need, NEEDS)
    embedding = spec.similarity or ("summary" if "embeddings" in needed else None)
    needed = tuple(dict.fromkeys((*needed, "embeddings"))) if embedding else needed
    return Method(label, spec, function, _parameters(label, function, spec), needed, embedding)


def _plugin(name: str) -> Selector:
    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names and "." not in name and ":" not in name:
        raise unknown("selector", name, {*declared(), *installed.names})
    if name in installed.names:
        name = f"{installed[name].module}:{installed[name].attr}"
    selector: Selector = imported("selector", name)
    return selector


def _parameters(label: str, function: Callable[..., Any], spec: Spec) -> dict[str, Any]:
    accepted = dict(list(inspect.signature(function, eval_str=True).parameters.items())[1:])
    parameters = {}
    for name, value in (spec.model_extra or {}).items():
        if name not in accepted:
            raise unknown(f"parameter of {label}", name, [*accepted, *Spec.model_fields])
        kind = accepted[name].annotation
        try:
            checker = TypeAdapter(Any if kind is inspect.Parameter.empty else kind)
            parameters[name] = checker.validate_python(value)
        except ValidationError as error:
            raise invalid(f"Selector {label}: {name}", error) from None
        if name.endswith("temperature") and not parameters[name] > 0:
            raise InputError(f"Selector {label}: {name} must be above 0.")
    return parameters
