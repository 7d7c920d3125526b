"""Running a run's selectors on pools. No reference reaches this step."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lsc_eval.core.errors import InputError, Unavailable
from lsc_eval.core.results import Choice, Dimension, Similarities
from lsc_eval.evaluation.ready import ReadySelector
from lsc_eval.features import Setup
from lsc_eval.features.readings import Readings
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import Method, resolve

log = logging.getLogger(__name__)

MAX_MATRIX = 64  # responses; beyond it the similarities would dwarf the texts in the file

Chosen = tuple[Choice, Similarities | None]


class Chooser:
    """The selectors of a run. An optional one that cannot run is left out, with a note."""

    def __init__(self, setup: Setup, dimensions: Mapping[str, Dimension]) -> None:
        self.setup, self.dimensions = setup, dimensions
        self.selectors: dict[str, ReadySelector] = {}
        left_out: dict[str, list[str]] = {}
        for method in resolve(setup.options.selectors, list(dimensions)):
            if method.spec.unless in self.selectors:
                continue
            try:
                self.selectors[method.label] = ReadySelector.of(method, setup)
            except Unavailable as lack:
                if not method.spec.optional:
                    raise InputError(f"The selector {method.label} cannot run: {lack}") from None
                left_out.setdefault(str(lack), []).append(method.label)
        self.notes = [f"Left out {', '.join(labels)}: {why}" for why, labels in left_out.items()]
        for note in self.notes:
            log.warning("%s", note)
        if not self.selectors:
            raise InputError("None of the selectors can run.")

    @property
    def required_vote(self) -> str | None:
        """The first selector that votes on answers and may not be left out."""
        methods = (selector.method for selector in self.selectors.values())
        return next(
            (m.label for m in methods if "answers" in m.needs and not m.spec.optional), None
        )

    def choose(self, pools: list[Pool]) -> list[tuple[Chosen, ...]]:
        """For each pool, every selector's choice."""
        readings = self.setup.shared(Readings)
        readings.count_trained_on(pools)
        pools, by_selector = readings.attach(pools), []
        for label, selector in self.selectors.items():
            started = time.perf_counter()
            by_selector.append(self._choose(selector, pools))
            self.setup.seconds[label] += time.perf_counter() - started
        return list(zip(*by_selector, strict=True))

    def _choose(self, selector: ReadySelector, pools: list[Pool]) -> list[Chosen]:
        if selector.delegates is not None:
            return self._delegate(selector, pools)
        method, needs = selector.method, selector.needs
        # A vote counts a failed response in N. The other selectors have nothing of it to read.
        shows_failed = method.spec.name == "vanilla" or any(need.shows_failed for need in needs)
        among, shown = [self._among(method, pool) for pool in pools], {}
        for number, pool in enumerate(pools):
            if all(need.applies(pool) for need in needs):
                kept = [i for i in among[number] if shows_failed or not pool.candidates[i].failed]
                shown[number] = kept or among[number]
        ready = [
            pools[n] if len(own) == len(pools[n]) else pools[n].only(own)
            for n, own in shown.items()
        ]
        for need in needs:
            ready = need.provide(ready)
        provided, found = dict(zip(shown, ready, strict=True)), list[Chosen]()
        for number, voters in enumerate(among):
            fields: dict[str, Any] = {"samples_used": len(voters)}
            fields["among"], similarities = voters if self.dimensions else None, None
            if number in provided and all(need.delivered(provided[number]) for need in needs):
                selection, matrix = method(provided[number])
                fields["index"] = shown[number][selection.index]
                fields |= {k: getattr(selection, k) for k in ("answer", "confidence", "fallback")}
                if scores := dict(zip(shown[number], selection.scores, strict=False)):
                    fields["scores"] = tuple(scores.get(i, 0.0) for i in range(len(pools[number])))
                self.setup.counts[f"fallback_{method.label}"] += selection.fallback
                if matrix is not None and len(matrix) <= MAX_MATRIX:
                    similarities = Similarities(shown[number], matrix.round(4).tolist())
            found.append((Choice(method.label, **fields), similarities))
        return found

    def _delegate(self, selector: ReadySelector, pools: list[Pool]) -> list[Chosen]:
        assert selector.delegates
        found = {}
        for kind, delegate in selector.delegates.items():
            own = [pool for pool in pools if pool.question.kind == kind]
            found[kind] = iter(self._choose(delegate, own))
        names = {kind: delegate.method.spec.name for kind, delegate in selector.delegates.items()}
        ordered = ((pool.question.kind, next(found[pool.question.kind])) for pool in pools)
        return [(replace(chosen[0], used=names[kind]), *chosen[1:]) for kind, chosen in ordered]

    def _among(self, method: Method, pool: Pool) -> list[int]:
        named = method.spec.among
        chosen = [self.dimensions[named]] if named else self.dimensions.values()
        voters = {name for dimension in chosen for name in dimension.voters}
        return [i for i, c in enumerate(pool.candidates) if not voters or c.path in voters]
