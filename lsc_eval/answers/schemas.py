"""Checking values against a JSON Schema, with bounded work and without fetching anything."""

import re
import threading
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from lsc_eval.answers import json_values
from lsc_eval.answers.json_values import PastLimit

MAX_STEPS, MAX_NESTING = 200_000, 160  # keywords applied to one value, and inside one another
PATTERN_SECONDS = 0.5

_work = threading.local()


def says_nothing(schema: Any) -> bool:
    """Whether it has keys but no keyword, like an example of a value. Anything would fit it."""
    from jsonschema import Draft202012Validator

    known = {*Draft202012Validator.VALIDATORS, "$schema", "title", "description"}
    return isinstance(schema, dict) and bool(schema) and known.isdisjoint(schema)


def check(schema: str) -> None:
    """Raises ValueError, with the cause, unless values can be checked against the schema."""
    _validator(schema)
    try:
        for probe in (None, dict[str, Any]()):
            is_valid(probe, schema)
    except PastLimit:
        raise ValueError("its references lead round in a circle, or branch too often") from None


@lru_cache(maxsize=256)
def usable(schema: str) -> bool:
    try:
        check(schema)
    except ValueError:
        return False
    return True


def fits(value: Any, schema: str | None) -> bool:
    """A value that cannot be checked within the limits does not fit."""
    try:
        return is_valid(value, schema)
    except PastLimit:
        return False


def is_valid(value: Any, schema: str | None) -> bool:
    """Raises PastLimit where the check takes too much work."""
    if schema is None:
        return True
    validator, _work.steps, _work.nesting = _validator(schema), 0, 0
    return bool(validator.is_valid(value))


@lru_cache(maxsize=256)
def _validator(text: str) -> Any:
    import jsonschema  # it imports slowly
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012, specification_with

    schema = json_values.loads(text)
    if not isinstance(schema, dict):
        raise ValueError("a schema is a JSON object")
    dialect = str(schema.pop("$schema", ""))
    kind = jsonschema.validators.validator_for(
        {"$schema": dialect}, jsonschema.Draft202012Validator
    )
    try:
        kind.check_schema(schema, format_checker=None)  # `re` lacks \p{L}, so patterns come later
    except jsonschema.SchemaError as error:
        raise ValueError(f"not a JSON Schema: {error.json_path}: {error.message:.200}") from None
    registry: Any = Registry()  # without one, jsonschema would download what a $ref names
    specification = specification_with(dialect, DRAFT202012)
    _check_references(schema, specification, registry)
    formats = jsonschema.FormatChecker(["date", "uuid"])  # the others vary with what is installed
    return _bounded(kind)(schema, registry=registry, format_checker=formats)


def _check_references(schema: Any, specification: Any, registry: Any) -> None:
    from referencing.exceptions import Unresolvable

    root, seen = specification.create_resource(schema), set[int]()
    waiting = [(root, registry.resolver_with_root(root))]
    while waiting:
        resource, resolver = waiting.pop()
        if not isinstance(part := resource.contents, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        _check_patterns(part)
        part.pop("$schema", None)  # or jsonschema would turn to a validator without our bounds
        waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
        for reference in filter(None, map(part.get, ("$ref", "$dynamicRef"))):
            try:
                target = resolver.lookup(str(reference))
            except Unresolvable:
                target = None
            if target is None or not isinstance(target.contents, dict | bool):
                raise ValueError(
                    f"the reference {reference!r:.100} names no part of the schema, and nothing "
                    "is fetched from a file or a network. Copy what it means into $defs"
                )
            waiting.append((specification.create_resource(target.contents), target.resolver))


def _check_patterns(part: dict[str, Any]) -> None:
    import regex

    try:
        regex.compile(part.get("pattern", ""))
        for pattern in part.get("patternProperties", ()):
            re.compile(pattern)  # jsonschema matches these itself
    except (regex.error, re.error, TypeError) as error:
        raise ValueError(f"not a JSON Schema: a pattern cannot be read: {error}") from None


@cache
def _bounded(kind: Any) -> Any:
    from jsonschema.validators import extend

    keywords = {**kind.VALIDATORS, "pattern": _pattern, "multipleOf": _multiple_of}
    keywords["uniqueItems"] = _unique_items
    return extend(kind, {name: _counted(keyword) for name, keyword in keywords.items()})


def _counted(keyword: Callable[..., Any]) -> Callable[..., list[Any]]:
    def apply(*arguments: Any) -> list[Any]:
        _work.steps, _work.nesting = _work.steps + 1, _work.nesting + 1
        if _work.steps > MAX_STEPS or _work.nesting > MAX_NESTING:
            raise PastLimit(
                f"over the limit of {MAX_STEPS:,} steps, or {MAX_NESTING} nested ones, for a "
                "check against the schema"
            )
        first = next(iter(keyword(*arguments) or ()), None)
        _work.nesting -= 1
        return [] if first is None else [first]

    return apply


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Any]:
    import regex  # unlike `re`, it has a time-out
    from jsonschema import ValidationError

    try:
        if isinstance(value, str) and not regex.search(pattern, value, timeout=PATTERN_SECONDS):
            yield ValidationError("no match")
    except TimeoutError:
        limit = f"over the limit of {PATTERN_SECONDS} seconds for a check against a pattern"
        raise PastLimit(limit) from None


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Iterator[Any]:
    """By hashes: jsonschema compares every pair of objects."""
    from jsonschema import ValidationError

    if wanted and isinstance(value, list) and len(set(map(json_values.frozen, value))) < len(value):
        yield ValidationError("an item is repeated")


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[Any]:
    """In decimals: as floats, 19.99 is no multiple of 0.01."""
    from jsonschema import ValidationError

    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("no multiple")
