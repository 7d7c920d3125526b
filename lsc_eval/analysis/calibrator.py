"""A fitted mapping from a selector's confidence to the chance of being right."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lsc_eval.analysis.thresholds import Evidence, Level
from lsc_eval.core.errors import InputError
from lsc_eval.core.files import read_json
from lsc_eval.core.results import Dimension
from lsc_eval.core.values import Array
from lsc_eval.evaluation.result_folder import written_by_us
from lsc_eval.inputs.option_groups import checked_max_error

log = logging.getLogger(__name__)

UNKNOWN = "unknown"
RELEASED_AUTO = ["sc", "exec", "lsc_blend"]  # what it could turn to where `used` was not saved
# A run notes these, and they have no default.
OBSERVED = {"encoder", "context", "probabilities", "tokens", "pooling"}


@dataclass(frozen=True)
class Setting:
    """What a confidence's meaning depends on.

    `used` are the selectors that gave it, which for `auto` are those that it turned to.
    `sampling` holds the stop rule, MRC's paths and `vote_on`, if the release saved them.
    With `one_selector`, the `parameters` are a single selector's, and one they lack is its default.
    """

    model: str
    used: list[str]
    num_samples: int
    parameters: dict[str, Any] = field(default_factory=dict)
    sampling: dict[str, Any] = field(default_factory=dict)
    one_selector: bool = False

    @classmethod
    def of(
        cls,
        model: str,
        selector: Mapping[str, Any],
        used: Iterable[str] = (),
        settings: Mapping[str, Any] | None = None,
        dimensions: Mapping[str, Dimension] | None = None,
    ) -> "Setting":
        """From a selector's description and a run's settings."""
        settings = settings or {}
        apart = ("method", "uses", "checkpoint")  # a checkpoint may move, and has a digest
        parameters = {k: v for k, v in selector.items() if k not in apart}
        paths = sorted({path for own in (dimensions or {}).values() for path in own.voters})
        count = settings.get("samples_per_path", 1) * len(paths) or settings.get("num_samples", 0)
        sampling = {"stop_rule": settings.get("stop_rule"), "paths": paths or None}
        sampling["vote_on"] = settings.get("vote_on")
        as_saved = json.loads(json.dumps(parameters, default=str))
        one = len(selector.get("uses", ())) <= 1
        return cls(model, sorted(used) or [selector["method"]], count, as_saved, sampling, one)

    def other_selector(self, call: "Setting") -> str | None:
        return _misfit(self._selector_differences(call))

    def misfits(self, call: "Setting") -> str | None:
        """A sentence on how `call` differs from what was fitted, if it does."""
        found = self._selector_differences(call) | _differences(self.sampling, call.sampling)
        found |= _differences({"N": self.num_samples}, {"N": call.num_samples})
        if UNKNOWN not in (self.model, call.model):
            found |= _differences({"model": self.model}, {"model": call.model})
        return _misfit(found)

    def _selector_differences(self, call: "Setting") -> dict[str, tuple[Any, Any]]:
        if not set(call.used) <= set(self.used):
            return {"selector": ("+".join(self.used), "+".join(call.used))}
        named = {*self.parameters, *call.parameters} - OBSERVED
        defaults = dict.fromkeys(sorted(named), "default")
        defaults = defaults if self.one_selector and call.one_selector else {}
        return _differences(defaults | self.parameters, defaults | call.parameters)


def _differences(fitted: Mapping[str, Any], call: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {k: (fitted[k], call[k]) for k in fitted if k in call and fitted[k] != call[k]}


def _misfit(differences: Mapping[str, tuple[Any, Any]]) -> str | None:
    fitted, asked = (", ".join(f"{k}={v[n]}" for k, v in differences.items()) for n in (0, 1))
    return f"The calibrator was fitted for {fitted}, not for {asked}." if differences else None


@dataclass(frozen=True)
class Calibrator:
    """A saved one knows the `setting` that it was fitted for, and the `evidence` for thresholds."""

    slope: float
    intercept: float
    setting: Setting | None = field(default=None, compare=False)
    evidence: Evidence | None = field(default=None, compare=False, repr=False)

    @property
    def constant(self) -> bool:
        return abs(self.slope) < 1e-3

    def __call__(self, confidence: Array | float) -> Array:
        return np.asarray(0.5 + 0.5 * np.tanh((self.slope * confidence + self.intercept) / 2))

    def threshold(self, max_error: float) -> float:
        """On the selector's own confidence. If none will do, the error says what would."""
        checked_max_error(max_error)
        if self.evidence is None:
            raise InputError(
                "This calibrator holds no grades to choose a threshold by. If an earlier release "
                "saved it, run `lsc-eval report` on its folder, and load it again."
            )
        return self.evidence.threshold(max_error)

    def as_json(self) -> dict[str, Any]:
        return {
            "slope": self.slope,
            "intercept": self.intercept,
            "constant": self.constant,
            "setting": self.setting and vars(self.setting),
            "levels": self.evidence and self.evidence.levels,
        }

    @classmethod
    def _from_json(cls, saved: Mapping[str, Any]) -> "Calibrator":
        if "setting" in saved:
            evidence = Evidence(tuple(Level(*map(float, level)) for level in saved["levels"]))
            return cls(saved["slope"], saved["intercept"], Setting(**saved["setting"]), evidence)
        used = RELEASED_AUTO if saved["selector"] == "auto" else [saved["selector"]]
        setting = Setting(saved.get("model", UNKNOWN), used, saved.get("num_samples", 0))
        return cls(saved["slope"], saved["intercept"], setting)

    @classmethod
    def load(
        cls,
        path: str | Path,
        selector: str,
        task: str | None = None,
        *,
        model: str | None = None,
        num_samples: int | None = None,
        run: str | None = None,
    ) -> "Calibrator":
        """From the `calibrators.json` of a result folder. The rest picks one of several runs."""
        path = Path(path, "calibrators.json") if Path(path).is_dir() else Path(path)
        content = read_json(path)
        saved = content.get("calibrators", []) if isinstance(content, dict) else []
        which: dict[str, object] = {"selector": selector, "task": task, "model": model}
        which |= {"num_samples": num_samples, "run": run}
        found = [c for c in saved if all(v in (None, c.get(k)) for k, v in which.items())]
        if len(found) != 1:
            held = "; ".join(", ".join(f"{k}={c.get(k)}" for k in which) for c in found or saved)
            raise InputError(
                f"{path} needs exactly one calibrator for {selector}. It has: {held or 'none'}."
            )
        with written_by_us(path):
            loaded = cls._from_json(found[0])
        if loaded.constant:
            log.warning("The calibrator of %s is constant: it gives %.2f.", selector, loaded(0))
        return loaded
