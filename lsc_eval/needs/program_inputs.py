"""Inputs for `exec`: the prompt's own examples and mutations of them, never the scoring tests."""

import ast
import random
import re
from collections.abc import Iterator
from typing import Any

from lsc_eval.answers.code import parse, program
from lsc_eval.answers.messages import proper
from lsc_eval.core.values import Candidate, Question

MUTATIONS = 24
_RESULT = re.compile(
    r"[ \t]*(?:#\s*)?(?:={1,2}>|->|➞|==?|(?:should )?returns?)\s*(.+)|\s*?\n\s*(.+)"
)
_FAULTS = (SyntaxError, ValueError, TypeError, MemoryError, RecursionError)


def entry_point(question: Question) -> str | None:
    """Given by the task, or else the last function that the question defines or asserts on."""
    names = re.findall(r"def (\w+)\(", question.text) or re.findall(
        r"assert (\w+)\(", question.text
    )
    return question.entry_point or (names[-1] if names else None)


def solution(candidate: Candidate, question: Question) -> str:
    """The program to run. The question's own code comes first, for its imports and helpers."""
    name = entry_point(question)
    code, given = program(proper(candidate, question), name), program(question.text, name)
    if f"def {name}(" not in given or "from __future__" in code:
        return code
    try:
        parse(given)
    except _FAULTS:
        return code
    return f"{given}\n{code}"


def _literal(source: str) -> str | None:
    for text in (source, source.split("#")[0], source.rstrip(". ")):
        try:
            return repr(
                ast.literal_eval({"true": "True", "false": "False"}.get(text, text).strip())
            )
        except _FAULTS:
            continue
    return None


def _calls(text: str, name: str) -> Iterator[tuple[tuple[Any, ...], int, int]]:
    for match in re.finditer(rf"\b{re.escape(name)}\(", text):
        window = text[match.end() : match.end() + 2000]
        for close in re.finditer(r"\)", window):
            try:
                arguments = ast.literal_eval(f"[{window[: close.start()]}]")
            except _FAULTS:
                continue
            yield tuple(arguments), match.start(), match.end() + close.end()
            break


def examples(question: Question) -> tuple[list[tuple[str, str]], list[str]]:
    """Checks as pairs of expressions that must be equal, and argument tuples to compare on."""
    name, text = entry_point(question), question.text
    checks, inputs = [], []
    for arguments, start, end in _calls(text, name) if name else ():
        inputs.append(arguments)
        line = text[text.rfind("\n", 0, start) + 1 :].partition("\n")[0].strip()
        result = _RESULT.match(text, end)
        if line.startswith("assert "):
            checks.append((f"bool({line.removeprefix('assert ')})", "True"))
        elif result and (result[1] or line.startswith(">>>")):
            if expected := _literal((result[1] or result[2]).strip()):
                checks.append((f"{name}(*{arguments!r})", expected))
    rng = random.Random(text)
    mutated = [_mutate_one(rng.choice(inputs), rng) for _ in range(MUTATIONS)] if inputs else []
    return checks, list(dict.fromkeys(map(repr, inputs + mutated)))


def _mutate_one(values: Any, rng: random.Random) -> Any:
    items = list(values)
    if items:
        at = rng.randrange(len(items))
        items[at] = _mutate(items[at], rng)
    return type(values)(items)


def _mutate(value: Any, rng: random.Random) -> Any:
    """A small change that keeps the type, so that the input most likely stays valid."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        changed = value + rng.choice((-2, -1, 1, 2, 3, 7))
        return changed if changed > 0 or value <= 0 else value + 1
    if not isinstance(value, str | list | tuple) or not value:
        return value
    at, other = rng.randrange(len(value)), rng.randrange(len(value))
    items: Any = value
    variants = [items[:at] + items[at + 1 :] or items, items[::-1]]
    variants.append(items[:at] + items[other : other + 1] + items[at:])
    if not isinstance(value, str):
        variants += [_mutate_one(value, rng)] * 2
    return rng.choice(variants)
