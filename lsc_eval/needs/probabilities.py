"""The needs that come from a model's next-token distributions: as sampled, recorded or re-read."""

from collections.abc import Callable
from dataclasses import replace

from lsc_eval.needs.need import Need
from lsc_eval.selectors import Pool


class Probabilities(Need):
    """Each candidate's `field`. If it is given, `fill` completes the pools for this selector."""

    field = "logprobs"
    fill: Callable[[list[Pool]], list[Pool]] | None = None

    def provide(self, pools: list[Pool]) -> list[Pool]:
        return self.fill(pools) if self.fill else pools

    def delivered(self, pool: Pool) -> bool:
        if lacks(pool, self.field):
            self.tally.counts["no_probabilities"] += 1
            return False
        kinds = {c.probabilities for c in pool.candidates if c.probabilities and c.text}
        if kinds and self.field == "logprobs":
            self.tally.selectors[self.method.label]["probabilities"] = min(kinds)
        return True


def lacks(pool: Pool, field: str) -> bool:
    return any(getattr(c, field) is None for c in pool.candidates if c.text and not c.failed)


def as_recorded(pools: list[Pool]) -> list[Pool]:
    def recorded(pool: Pool) -> Pool:
        own = [
            replace(c, logprobs=c.recorded_logprobs, probabilities="recorded")
            for c in pool.candidates
        ]
        return replace(pool, candidates=own)

    return list(map(recorded, pools))
