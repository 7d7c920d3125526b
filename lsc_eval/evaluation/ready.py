"""Checking what a selector needs, before anything is sampled."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lsc_eval.core.errors import InputError, unknown
from lsc_eval.features import NEEDS, Need, Setup
from lsc_eval.selectors.registry import AUTO, DELEGATES, Method


@dataclass(frozen=True)
class ReadySelector:
    """A selector whose needs have been checked. `auto` has a delegate for each kind of question."""

    method: Method
    needs: Sequence[Need]
    delegates: Mapping[str, "ReadySelector"] | None = None

    @classmethod
    def of(cls, method: Method, setup: Setup) -> "ReadySelector":
        if method.spec.name == AUTO:
            found = {kind: cls._delegate(method, kind, setup) for kind in sorted(setup.kinds)}
            return cls(method, [need for one in found.values() for need in one.needs], found)
        needs: list[Need] = []
        for wanted in method.needs:
            if isinstance(wanted, str) and wanted not in NEEDS:
                raise unknown("need", wanted, NEEDS)
            needs.append((NEEDS[wanted] if isinstance(wanted, str) else wanted)(method, setup))
            method = needs[-1].method  # a need may fill in parameters
        return cls(method, needs)

    @classmethod
    def _delegate(cls, method: Method, kind: str, setup: Setup) -> "ReadySelector":
        *preferred, last = DELEGATES[kind]
        for name in preferred:
            with suppress(InputError):
                return cls.of(method.delegate(name), setup)
        return cls.of(method.delegate(last), setup)

    @property
    def description(self) -> dict[str, Any]:
        method = self.method
        if self.delegates is not None:
            own = [delegate.description for delegate in self.delegates.values()]
            merged = {key: value for one in own for key, value in one.items()}
            return merged | {"method": AUTO, "uses": sorted({one["method"] for one in own})}
        described = {key: value for need in self.needs for key, value in need.description.items()}
        described |= {"method": method.spec.name, **method.similarity_parameters}
        described |= method.parameters
        if method.is_rule:
            described |= {"similarity": method.similarity, "rule": method.function.__name__}
        return described | ({"among": method.spec.among} if method.spec.among else {})
