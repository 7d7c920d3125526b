"""The continuous queue in front of a model that serves one thread at a time."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any

from lsc_eval.backends.sharing.model_thread import ModelThread, is_ctrl_c
from lsc_eval.backends.sharing.orders import Order, Ticket
from lsc_eval.core.cancellation import check_cancelled
from lsc_eval.core.errors import BackendError
from lsc_eval.core.protocols import Stepping
from lsc_eval.core.requests import Embedded, Passage, Probe, Queue, Sampled

GATHER_SECONDS = 0.01  # so that calls which start together begin in one batch


class ModelQueue:
    """All calls' jobs go into one running `generate`, whose events are handed back to them.

    The calls use `generate` and `read`. Everything else happens in the model's thread, between
    the model's events or, if it is `Stepping`, between its steps.
    """

    def __init__(self, model: Any, thread: ModelThread) -> None:
        self.model, self._thread, self._stepping = model, thread, isinstance(model, Stepping)
        self._arrived, self._numbers, self._busy = deque[Ticket](), count(), False
        self._reads = deque[Callable[[], None]]()
        self._held = list[Ticket]()
        self._admitted, self._waiting, self._probes = dict[int, Ticket](), Queue(), list[Probe]()
        self._events: Iterator[Sampled | Embedded | None] | None = None
        self._answered = False

    def generate(
        self, waiting: Queue, probes: Sequence[Probe] = ()
    ) -> Iterator[Sampled | Embedded]:
        unfinished = 0
        with self._ordering(probes) as order:
            while waiting or unfinished:
                if tickets := [Ticket(order, *waiting.popleft()) for _ in range(len(waiting))]:
                    self._arrived.extend(tickets)
                    time.sleep(0 if self._busy else GATHER_SECONDS)
                    self._thread.add(self._wake)
                    unfinished += len(tickets)
                if event := self._next_event(order):
                    yield event
                else:
                    unfinished -= 1

    def read(
        self, passages: Sequence[Passage], probes: Sequence[Probe], temperature: float | None
    ) -> Iterator[Sampled | Embedded]:
        with self._ordering(probes) as order:
            self._reads.append(partial(self._read, order, passages, temperature))
            self._thread.add(self._wake)
            return iter(list(iter(partial(self._next_event, order), None)))

    @contextmanager
    def _ordering(self, probes: Sequence[Probe]) -> Iterator[Order]:
        check_cancelled()
        with self._thread.in_place():
            order = Order(probes)
            try:
                yield order
            finally:
                order.ended.cancel()
            self._thread.work_until(lambda: self._admitted or self._held)  # the model's own ending

    def _next_event(self, order: Order) -> Sampled | Embedded | None:
        self._thread.work_until(order.events.qsize)
        return order.next_event()

    def _read(self, order: Order, passages: Sequence[Passage], temperature: float | None) -> None:
        if order.ended.done():
            return
        try:
            for event in self.model.read(passages, order.probes, temperature):
                order.events.put(event)
                if order.ended.done():
                    return
        except BaseException as error:
            order.events.put(error)
            if is_ctrl_c(error):
                raise
        order.events.put(None)

    def _wake(self) -> None:
        if not self._busy:
            self._turn()

    def _turn(self) -> None:
        """One step. The next one goes behind whatever else the calls want of the model by then."""
        try:
            self._drop_cancelled()
            for _ in range(len(self._reads) if self._stepping or not self._events else 0):
                self._reads.popleft()()
            self._admit()
            if self._admitted or self._events:
                self._step()
        except BaseException as error:
            if is_ctrl_c(error):  # it is the main thread's alone, and the other calls go on
                self._stop()
                raise
            self._blame(error)
        finally:
            self._busy = bool(self._events or self._held or self._reads)
            if self._busy:
                self._thread.add(self._turn)

    def _drop_cancelled(self) -> None:
        self._held += [self._arrived.popleft() for _ in range(len(self._arrived))]
        self._held = [ticket for ticket in self._held if not ticket.order.ended.done()]
        if not (dropped := {n for n, t in self._admitted.items() if t.order.ended.done()}):
            return
        # Another model can only be stopped whole, which must cost no other call its work.
        stops = not self._stepping and self._started() <= dropped
        for number in dropped:
            del self._admitted[number]
        for entry in [entry for entry in self._waiting if entry[0] in dropped]:
            self._waiting.remove(entry)
        if stops:
            self._stop()

    def _admit(self) -> None:
        running = self._admitted.values()
        # Another model may keep embeddings back until it runs dry, and only then can it read.
        owed = self._reads or any(not ticket.job.numbers for ticket in running)
        if owed and self._events and not self._stepping:
            return
        while self._held:
            order = self._held[0].order
            if order.group is not next(iter(running), self._held[0]).order.group:
                return
            self._admitted[number := next(self._numbers)] = ticket = self._held.pop(0)
            self._waiting.append((number, ticket.job))
            known = {probe.key for probe in self._probes}
            self._probes += [probe for probe in order.probes if probe.key not in known]

    def _step(self) -> None:
        if self._events is None:
            self._answered = False
            self._events = (
                self.model.steps(self._waiting, self._probes, self._admitted)
                if self._stepping
                else iter(self.model.generate(self._waiting, tuple(self._probes)))
            )
        for event in self._events:
            if event:
                self._deliver(event)
            if not (event and self._stepping):
                return
        if self._admitted and not self._answered:
            raise BackendError(f"{self.model.name} ended without giving its samples.")
        self._stop()

    def _deliver(self, event: Sampled | Embedded) -> None:
        self._answered = True
        if ticket := self._admitted.get(event.job):
            ticket.deliver(event)
            if ticket.finished:
                self._admitted.pop(event.job).order.events.put(None)

    def _started(self) -> set[int]:
        return self._admitted.keys() - {number for number, _ in self._waiting}

    def _blame(self, error: BaseException) -> None:
        """An error does not say whose job caused it. So the calls that the model had in hand go
        on in two halves, until one fails alone."""
        orders = dict.fromkeys(ticket.order for ticket in self._admitted.values())
        suspects = [*dict.fromkeys(self._admitted[n].order for n in sorted(self._started()))]
        halves = object(), object()
        for place, order in enumerate(suspects := suspects or [*orders]):
            order.group = halves[2 * place >= len(suspects)]
        if len(orders) == 1:
            suspects[0].events.put(error)
            self._admitted.clear()
            self._held = [ticket for ticket in self._held if ticket.order not in orders]
        self._stop()

    def _stop(self) -> None:
        """End this `generate`. What is still owed comes first in the next."""
        with suppress(Exception):  # a plain iterator cannot be closed
            self._events.close()  # type: ignore[union-attr]
        for ticket in self._admitted.values():
            ticket.unembedded.clear()  # they are read afterwards
            if ticket.finished:
                ticket.order.events.put(None)
        self._held[:0] = [ticket for ticket in self._admitted.values() if not ticket.finished]
        self._admitted, self._waiting, self._probes, self._events = {}, Queue(), [], None
