"""The functions that run inside the maths worker, the only process that imports SymPy."""

import logging
import zlib
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from math import prod
from typing import Any

import mpmath
import sympy
from math_verify import parse, verify
from sympy.core.function import AppliedUndef

from lsc_eval.answers.numeric_index import TOLERANCE, Outline, Positions, position

logging.disable()
_PERCENT = sympy.UnevaluatedExpr(sympy.Rational(1, 100))
_COLLECTIONS = (sympy.FiniteSet, sympy.Tuple, sympy.Union, sympy.Complement)


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> Any:
    return parse(f"\\boxed{{{expression}}}", parsing_timeout=None)


def matches(gold: str, answer: str) -> bool:
    parsed = _parsed(gold), _parsed(answer)
    return bool(verify(*parsed, timeout_seconds=None, allow_set_relation_comp=True))


def number(expression: str) -> Fraction | None:
    """The value of an expression that is one real number."""
    try:
        return Fraction(float(_parsed(expression)[0].doit()))
    except Exception:  # as in `outline`
        return None


def _point(name: str, seed: int) -> Any:
    """A fixed, arbitrary value for a variable. A word is the product of its letters, because
    math-verify equates \\text{east} with e·a·s·t."""
    known = {"e": sympy.E, "i": sympy.I}
    draws = {c: sympy.Float(0.5 + zlib.crc32(f"{c}{seed}".encode() * 3) / 2**32, 40) for c in name}
    return prod((draws | known)[c] for c in name)


def _number(expression: Any, seed: int = 0) -> Any:
    """An expression's value at the fixed point, as one real number."""
    if expression in (sympy.oo, -sympy.oo):
        return mpmath.mpf("1.234e200") * int(sympy.sign(expression))
    expression = expression.doit()
    unknowns = expression.atoms(AppliedUndef) | expression.free_symbols
    value = expression.xreplace({x: _point(str(x).lower(), seed) for x in unknowns}).evalf(30)
    real, imaginary = (mpmath.mpf(sympy.Float(part, 30)) for part in value.as_real_imag())
    if not mpmath.isfinite(real + imaginary):
        raise ValueError(value)
    return real + 0.618 * imaginary


def _numbers(expression: Any) -> Iterator[Any]:
    """The numbers in an expression, without their order or brackets."""
    if isinstance(expression, sympy.MatrixExpr):
        expression = expression.doit().as_explicit()
    if isinstance(expression, sympy.Interval):
        parts = [expression.start, expression.end]
    elif isinstance(expression, sympy.MatrixBase):
        parts = list(expression)
    elif isinstance(expression, sympy.Union):
        merged = sympy.Union(*expression.args)
        parts = merged.args if isinstance(merged, sympy.Union) else [merged]
    elif isinstance(expression, _COLLECTIONS):
        parts = expression.args
    elif isinstance(expression, sympy.Eq):
        parts = [expression.rhs]
    else:
        yield _number(expression)
        return
    for part in parts:
        yield from _numbers(part)


def _shape(relation: Any) -> Any:
    """A number that stays the same when a relation is rearranged or multiplied by a constant."""
    first, second = (_number(relation.lhs - relation.rhs, seed) for seed in (1, 2))
    return first / (second - first) if first != second else 0


def _interpretations(expression: Any) -> list[list[Any]]:
    if isinstance(expression, str):  # math-verify could not parse it, and compares the text
        return [[zlib.crc32(expression.strip().encode())]]
    if isinstance(expression, sympy.Rel | sympy.And):
        relations = getattr(expression, "_unsorted_args", [expression])
        shapes = [_shape(relation) for relation in relations]
        if all(isinstance(relation, sympy.Eq) for relation in relations):
            return [shapes, list(_numbers(relations[-1]))]
        if len(expression.free_symbols) == 1:
            return [shapes, list(_numbers(expression.as_set()))]
        return [shapes]
    if expression.has(_PERCENT):
        return [list(_numbers(expression.subs(_PERCENT, x))) for x in (_PERCENT.doit(), 1)]
    return [list(_numbers(expression))]


def _positions(numbers: list[Any]) -> Positions:
    places = sorted(position(number, mpmath.log1p) for number in numbers)
    return tuple(x for i, x in enumerate(places) if not i or x - places[i - 1] > TOLERANCE)


def outline(expression: str) -> Outline:
    """Where an expression's numbers lie in the numeric index."""
    try:
        return tuple(map(_positions, _interpretations((_parsed(expression) or [expression])[0])))
    except Exception:  # SymPy raises all kinds of errors for what it cannot evaluate
        matches("1", expression)  # if this hangs, it is now, once, and not in every comparison
        return ()


matches("x+1", "1+x")  # loads the parser, which must not count towards a time limit
