"""Running a run's selectors on pools. No reference reaches this step."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lsc_eval.core.errors import InputError, Unavailable, unknown
from lsc_eval.core.results import Choice, Dimension, Picks, Similarities
from lsc_eval.evaluation.subsets import Picker, Subsampling, picker
from lsc_eval.features import NEEDS, Need, Setup
from lsc_eval.features.readings import Readings
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import Method, resolve

log = logging.getLogger(__name__)

MAX_MATRIX = 64  # responses; beyond it the similarities would dwarf the texts in the file

Chosen = tuple[Choice, Similarities | None, Picks | None]
_Found = tuple[Choice, Similarities | None, Picker | None]


@dataclass(frozen=True)
class ReadySelector:
    """A selector whose needs have been checked."""

    method: Method
    needs: Sequence[Need]

    @classmethod
    def of(cls, method: Method, setup: Setup) -> "ReadySelector":
        needs: list[Need] = []
        for wanted in method.needs:
            if isinstance(wanted, str) and wanted not in NEEDS:
                raise unknown("need", wanted, NEEDS)
            needs.append((NEEDS[wanted] if isinstance(wanted, str) else wanted)(method, setup))
            method = needs[-1].method  # a need may fill in parameters
        return cls(method, needs)

    @property
    def description(self) -> dict[str, Any]:
        method = self.method
        described = {key: value for need in self.needs for key, value in need.description.items()}
        described |= {"method": method.spec.name, **method.parameters}
        if method.is_rule:
            described |= {"similarity": method.similarity, "rule": method.function.__name__}
        return described | ({"among": method.spec.among} if method.spec.among else {})


class Chooser:
    """The selectors of a run. An optional one that cannot run is left out, with a note."""

    def __init__(self, setup: Setup, dimensions: Mapping[str, Dimension]) -> None:
        self.setup, self.dimensions = setup, dimensions
        self.selectors: dict[str, ReadySelector] = {}
        self._without_curve: set[str] = set()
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

    def choose(
        self, pools: list[Pool], subsampling: Subsampling | None = None
    ) -> list[tuple[Chosen, ...]]:
        """For each pool, every selector's choice and, with `subsampling`, its picks."""
        readings = self.setup.shared(Readings)
        readings.count_trained_on(pools)
        pools, by_selector = readings.attach(pools), []
        for label, selector in self.selectors.items():
            started = time.perf_counter()
            found = self._choose(selector, pools)
            self.setup.seconds[label] += time.perf_counter() - started
            by_selector.append(
                [
                    (choice, similarities, self._picks(selector.method, pool, pick, subsampling))
                    for pool, (choice, similarities, pick) in zip(pools, found, strict=True)
                ]
            )
        return list(zip(*by_selector, strict=True))

    def _picks(
        self, method: Method, pool: Pool, pick: Picker | None, subsampling: Subsampling | None
    ) -> Picks | None:
        if not (pick and subsampling) or (label := method.label) in self._without_curve:
            return None
        try:
            return subsampling.picks(pool, method, pick)
        except Exception as error:  # a user's selector may count on all N, and loses only its curve
            self._without_curve.add(label)
            self.notes.append(
                f"⚠ {label} has no curve: on fewer responses it raised {error!r:.200}"
            )
            return None

    def _choose(self, selector: ReadySelector, pools: list[Pool]) -> list[_Found]:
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
        provided, found = dict(zip(shown, ready, strict=True)), list[_Found]()
        for number, voters in enumerate(among):
            fields: dict[str, Any] = {"samples_used": len(voters)}
            fields["among"], similarities = voters if self.dimensions else None, None
            pick = None
            if number in provided and all(need.delivered(provided[number]) for need in needs):
                selection, matrix = method(provided[number])
                fields["index"] = shown[number][selection.index]
                fields |= {k: getattr(selection, k) for k in ("answer", "confidence", "fallback")}
                if scores := dict(zip(shown[number], selection.scores, strict=False)):
                    fields["scores"] = tuple(scores.get(i, 0.0) for i in range(len(pools[number])))
                self.setup.counts[f"fallback_{method.label}"] += selection.fallback
                if matrix is not None and len(matrix) <= MAX_MATRIX:
                    similarities = Similarities(shown[number], matrix.round(4).tolist())
                if method.spec.name != "vanilla" and all(need.holds_for_subsets for need in needs):
                    pick = picker(method, provided[number], shown[number], matrix)
            found.append((Choice(method.label, **fields), similarities, pick))
        return found

    def _among(self, method: Method, pool: Pool) -> list[int]:
        named = method.spec.among
        chosen = [self.dimensions[named]] if named else self.dimensions.values()
        voters = {name for dimension in chosen for name in dimension.voters}
        return [i for i, c in enumerate(pool.candidates) if not voters or c.path in voters]
