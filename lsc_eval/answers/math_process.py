"""The process that runs math-verify, so that a comparison which hangs can be killed.

math-verify's own time-out is a signal, which works on the main thread only and cannot stop an
expression that fills the memory.
"""

import faulthandler
import importlib
import os
import signal
import sys
import threading
from concurrent.futures import wait
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache
from multiprocessing.util import Finalize
from typing import Any

from pebble import ProcessExpired, ProcessPool

from lsc_eval.core.processes import Context

TIME_LIMIT = 3.0
_MODULE = "lsc_eval.answers.math_worker"


def _prepare() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a handler would wait for the arithmetic
    importlib.import_module(_MODULE)


def _run(name: str, limit: float, *arguments: str) -> Any:
    # An idle worker ends with its pipe. A busy one needs this if its parent was killed.
    with open(os.devnull, "w") as nowhere:
        faulthandler.dump_traceback_later(limit + 2, exit=True, file=nowhere)
        try:
            return getattr(sys.modules[_MODULE], name)(*arguments)
        finally:
            faulthandler.cancel_dump_traceback_later()


class _MathProcess:
    """A pool of one process, started when first needed and replaced if it dies."""

    def __init__(self) -> None:
        self.forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.pool: ProcessPool | None = None

    def _try(self, name: str, arguments: tuple[str, ...]) -> Any:
        if self.pool is None:
            self.pool = ProcessPool(1, initializer=_prepare, context=Context())
            self.stop = Finalize(None, _stop, (self.pool,), exitpriority=10)
        if not self.pool.active:
            raise BrokenProcessPool
        future = self.pool.schedule(_run, (name, TIME_LIMIT, *arguments), timeout=TIME_LIMIT)
        while not wait([future], timeout=1).done:
            if not self.pool.active:  # it broke before it took the task
                raise BrokenProcessPool
        return future.result()

    def call(self, name: str, *arguments: str) -> Any:
        for _ in range(2):
            try:
                return self._try(name, arguments)
            except TimeoutError:
                return None
            except (ProcessExpired, BrokenProcessPool) as error:
                failure, self.pool = error, None
                self.stop()
        if isinstance(failure, ProcessExpired):
            return None  # the expression kills every worker, as by filling the memory
        raise RuntimeError("The maths worker, which runs math-verify, did not start.") from failure


def _stop(pool: ProcessPool) -> None:
    pool.stop()
    pool.join()


_process = _MathProcess()
_remembered = lru_cache(maxsize=100_000)(_process.call)


def ask(name: str, *arguments: str) -> Any:
    """The result of a function of `math_worker`; None if it ran out of time."""
    with _process.lock:
        return _remembered(name, *arguments)
