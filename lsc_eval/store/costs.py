"""Timing work by what its results cost when they were made, even if the store had them."""

import time
from collections.abc import Callable
from contextvars import ContextVar

_added = ContextVar("added_seconds", default=0.0)


def clock() -> float:
    return time.perf_counter() + _added.get()


def count_as(seconds: float, started: float) -> None:
    """Sets the `clock` as if the work since `started` had taken so long."""
    _added.set(_added.get() + seconds - (clock() - started))


class Laps:
    """Divides a batch's time among its results: each gets the time since the one before it."""

    def __init__(self, now: Callable[[], float] = time.perf_counter) -> None:
        self._now, self._last = now, now()

    def __call__(self) -> float:
        before, self._last = self._last, self._now()
        return self._last - before
