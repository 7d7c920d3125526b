"""How much memory a step takes, beyond what the process holds already."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

EVERY = 0.005  # seconds. The system's own peak would need a reset, which others would notice


@contextmanager
def watched(held: Callable[[], int], shares: dict[str, float], name: str) -> Iterator[None]:
    """Keeps under `name` the most by which `held` has risen, as a share of where it started."""
    readings, done = [held()], Event()

    def watch() -> None:
        while not done.wait(EVERY):
            readings[1:] = [max(held(), *readings)]

    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    shares[name] = max(shares.get(name, 0), max(held(), *readings) / readings[0] - 1)
