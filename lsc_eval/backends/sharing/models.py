"""The models of a `Consensus`, as each of its calls sees them."""

import threading
from dataclasses import fields
from functools import cached_property, partial
from typing import Any

from lsc_eval.backends.models import Models
from lsc_eval.backends.sharing.model_thread import ModelThread
from lsc_eval.backends.sharing.queue import ModelQueue
from lsc_eval.core.protocols import Concurrent, Encoder, Executor
from lsc_eval.store.spending import Spending

ATTRIBUTES = ("name", "reasons", "dtype", "codec", "obstacle")
METHODS = (
    "key",
    "too_long",
    "tokens",
    "with_messages",
    "summary_tokens",
    "run_trials",
    "run_tests",
)
QUEUED = ("generate", "read")


class InTurns:
    """A model or an executor for any number of threads. It fits the same protocols."""

    def __init__(self, part: object) -> None:
        thread = ModelThread()
        queue = ModelQueue(part, thread)
        for name in filter(partial(hasattr, part), (*ATTRIBUTES, *METHODS, *QUEUED)):
            found = getattr(queue if name in QUEUED else part, name)
            setattr(self, name, partial(thread.call, found) if name in METHODS else found)


class SharedModels:
    """Each model is opened once, and has one queue for all calls."""

    def __init__(self, models: Models) -> None:
        self.models, self.opening = models, threading.Lock()
        self._in_turns: dict[int, InTurns] = {}

    def for_call(self, part: object) -> Any:
        if part is None or isinstance(part, Concurrent):
            return part and part.for_call()
        return self._in_turns.get(id(part)) or self._in_turns.setdefault(id(part), InTurns(part))


class CallModels(Models):
    """A call has its own token budget and, unless samples are kept, a store that ends with it."""

    def __init__(self, shared: SharedModels) -> None:
        models = shared.models
        recipe: dict[str, Any] = {
            field.name: getattr(models, field.name) for field in fields(models)
        }
        super().__init__(**recipe)
        self.spending, self.progress = Spending(), False
        self._shared, self._parts = shared, dict[int, Any]()
        self.opened_store = models.store if models.store_path else None

    def _part(self, part: object) -> Any:
        if id(part) not in self._parts:
            self._parts[id(part)] = self._shared.for_call(part)
        return self._parts[id(part)]

    @cached_property
    def main(self) -> object:
        return self._part(self._shared.models.main)

    def encoder(self, name: str | None = None) -> Encoder | None:
        with self._shared.opening:
            found: Encoder | None = self._part(self._shared.models.encoder(name))
        return found

    @cached_property
    def executor(self) -> Executor:
        found: Executor = self._part(self._shared.models.executor)
        return found
