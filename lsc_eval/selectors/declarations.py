"""How a file of this folder declares a selector, a similarity or a rule.

`registry` imports every file here, so a declaration is all that a new selector takes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from lsc_eval.core.values import Array
from lsc_eval.selectors.pool import Selector

F = TypeVar("F", bound=Callable[..., Any])

Delegates = Callable[[str], Sequence[str]]
"""By `Question.kind`, the selectors to turn to. The first that can run is taken."""

Pick = tuple[int, float, Array]
"""What a rule returns: the chosen index, the confidence and each response's score."""


@dataclass(frozen=True)
class Declaration:
    """A selector is a `function`, a `rule` on a `similarity`, or turns to `delegates`.

    The `description` follows its name on the page. One that runs code, pays a judge or is very
    slow is not `in_all`, the set of that name.
    """

    description: str
    function: Selector | None = None
    similarity: str | None = None
    rule: str | None = None
    delegates: Delegates | None = None
    in_all: bool = True


@dataclass(frozen=True)
class Similarity:
    """`compare` takes the pool, and returns an N x N matrix with 1 for the same.

    `compares` tells the page's reader what went into it. Where it holds `{read}`, the page puts
    the text that the encoder saw. The `need` is met first, with the `embedding` of that name.
    One that is `fitted_to_reader` takes the bundled reader's vectors before any other model's.
    """

    compare: Callable[..., Array]
    compares: str
    need: str | None = None
    embedding: str | None = None
    fitted_to_reader: bool = False


SELECTORS: dict[str, Declaration] = {}
SIMILARITIES: dict[str, Similarity] = {}
RULES: dict[str, Callable[..., Pick]] = {}


def declare(name: str, description: str, **how: Any) -> None:
    """Adds a selector. `how` holds the other fields of its `Declaration`."""
    if name in SELECTORS:
        raise ValueError(f"Two selectors are named {name}.")
    SELECTORS[name] = Declaration(description, **how)


def selector(description: str, name: str | None = None, in_all: bool = True) -> Callable[[F], F]:
    """Declares a function from a pool to a selection, by default under its own name."""

    def register(function: F) -> F:
        declare(name or function.__name__, description, function=function, in_all=in_all)
        return function

    return register


def similarity(compares: str, name: str | None = None, **needed: Any) -> Callable[[F], F]:
    """Declares a function from a pool to a matrix. `needed` holds the fields of `Similarity`."""

    def register(function: F) -> F:
        SIMILARITIES[name or function.__name__] = Similarity(function, compares, **needed)
        return function

    return register


def rule(function: F) -> F:
    """Declares a function from a similarity matrix to a `Pick`."""
    RULES[function.__name__] = function
    return function
