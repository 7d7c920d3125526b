"""A selector bound to the providers of what it needs, before anything is sampled."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from lsc_eval.core.errors import InputError
from lsc_eval.needs.need import Need, RunContext
from lsc_eval.needs.providers import Providers
from lsc_eval.selectors.registry import Method


@dataclass(frozen=True)
class BoundSelector:
    """One that delegates has a selector for each kind of question in the run."""

    method: Method
    needs: Sequence[Need]
    delegates: Mapping[str, "BoundSelector"] | None = None

    @classmethod
    def of(cls, method: Method, run: RunContext, providers: Providers) -> "BoundSelector":
        if method.delegates:
            found = {
                kind: cls._first_that_runs(
                    list(map(method.delegate, method.delegates(kind))),
                    replace(run, kinds=frozenset({kind})),
                    providers,
                )
                for kind in sorted(run.kinds)
            }
            return cls(method, [need for one in found.values() for need in one.needs], found)
        needs: list[Need] = []
        for wanted in method.needs:
            needs.append(providers.need(wanted, method, run))
            method = needs[-1].method  # a need may fill in parameters
        return cls(method, needs)

    @classmethod
    def _first_that_runs(
        cls, methods: Sequence[Method], run: RunContext, providers: Providers
    ) -> "BoundSelector":
        for method in methods[:-1]:
            with suppress(InputError):
                return cls.of(method, run, providers)
        return cls.of(methods[-1], run, providers)

    def serves(self, kind: str) -> bool:
        needs = () if self.delegates else self.needs
        return all(need.serves(kind) for need in needs)

    def votes_on(self, kind: str) -> bool:
        """Whether it goes by the answers of such questions."""
        return "answers" in (self.delegates[kind] if self.delegates else self).method.needs

    @property
    def description(self) -> dict[str, Any]:
        method = self.method
        if self.delegates is not None:
            own = [delegate.description for delegate in self.delegates.values()]
            merged = {key: value for one in own for key, value in one.items()}
            return merged | {"method": method.spec.name, "uses": sorted({o["method"] for o in own})}
        described = {key: value for need in self.needs for key, value in need.description.items()}
        described |= {"method": method.spec.name, **method.similarity_parameters}
        described |= method.parameters
        described |= {"source": method.source} if method.source else {}
        if method.is_rule:
            described |= {"similarity": method.similarity, "rule": method.function.__name__}
        return described | ({"among": method.spec.among} if method.spec.among else {})
