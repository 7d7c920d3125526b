"""A scale on which expressions that may be equal lie close together."""

import math
from collections.abc import Callable
from typing import Any

TOLERANCE = 3.0

# Where the distinct numbers of an expression lie. An outline has one set of positions for
# each way to read it (10% has two), and none if its value is unknown.
Positions = tuple[float, ...]
Outline = tuple[Positions, ...]


def position(value: Any, log1p: Callable[[Any], Any] = math.log1p) -> float:
    """A number's place on the scale.

    One step is about 1e-6, the precision to which math-verify rounds. It shrinks to 1e-4 of a
    small number, so that those are not equal by rounding, and grows to 1e-10 of a large one.
    """
    steps = float(1e4 * log1p(abs(value) * 1e100) + 1e10 * log1p(abs(value) / 1e4))
    return steps if value >= 0 else -0.7 * steps  # so that -x and x do not cancel in a sum


def may_match(first: Outline, second: Outline) -> bool:
    """False if the values of two expressions show that they differ."""
    return not (first and second) or any(
        len(a) == len(b) and all(abs(x - y) <= TOLERANCE for x, y in zip(a, b, strict=True))
        for a in first
        for b in second
    )
