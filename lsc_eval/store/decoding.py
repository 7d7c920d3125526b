"""The store's entries as values. A damaged one raises an error in `DAMAGE`."""

import json
import math
from itertools import starmap
from types import UnionType
from typing import Any

import numpy as np

from lsc_eval.core.exact_json import DECODER
from lsc_eval.core.messages import Message, ToolCall
from lsc_eval.core.values import Array, Candidate

DAMAGE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)
SAMPLE_FIELDS: dict[str, type | UnionType] = {
    "text": str,
    "cut": int,
    "failed": int,
    "tokens": list | None,
    "logprobs": list | None,
    "probabilities": str | None,
    "token_count": int | float | None,
    "hidden_tokens": int,
    "omitted": list,
    "prompt_tokens": int | None,
    "finish_reason": str | None,
    "usage_details": str | None,
    "confidences": list | None,
    "self_certainty": float | None,
    "seconds": float | None,
}
ADDED_LATER: dict[str, Any] = {"hidden_tokens": 0, "omitted": []}
ADDED_LATER |= dict.fromkeys(("prompt_tokens", "finish_reason", "usage_details", "message"))
ADDED_LATER |= dict.fromkeys(("confidences", "self_certainty", "seconds"))


def sample_json(sample: Candidate) -> str:
    """What `candidate` reads. A message from outside is its original, and any other its parts."""
    fields = {name: getattr(sample, name) for name in SAMPLE_FIELDS}
    if (message := sample.message) is not None:
        parts = [message.content, message.reasoning, message.calls, message.refusal]
        fields["message"] = message.original or parts
    return json.dumps(fields)


def _message(stored: Any) -> Message:
    if isinstance(stored, str):
        return Message.of(DECODER.decode(stored))
    content, reasoning, calls, refusal = stored
    if not all(isinstance(text, str) for text in (content, reasoning, refusal)):
        raise TypeError("a part of another type")
    return Message("assistant", content, reasoning, tuple(starmap(ToolCall, calls)), refusal)


def candidate(content: bytes | str) -> Candidate:
    stored = ADDED_LATER | json.loads(content)
    fields: dict[str, Any] = {
        name: stored[name] for name in SAMPLE_FIELDS
    }  # later ones may be more
    if not all(isinstance(fields[name], kind) for name, kind in SAMPLE_FIELDS.items()):
        raise TypeError("a field of another type")
    if math.isnan(sum(sum(fields[name] or ()) for name in ("logprobs", "tokens", "confidences"))):
        raise ValueError("not numbers")
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Candidate(
        **fields, message=None if stored["message"] is None else _message(stored["message"])
    )


def vector(content: bytes, logprobs: int | None) -> Array:
    values = np.frombuffer(content, np.float32)
    if logprobs is None and not abs(np.linalg.norm(values) - 1) < 0.02:
        raise ValueError("not a unit vector")
    if logprobs is not None and (len(values) != logprobs or np.isnan(values).any()):
        raise ValueError("not one log-probability for each token")
    return values


def verdict(content: bytes) -> float | list[int] | str:
    """A score, each response's class, or an answer that the judge read."""
    found = json.loads(content)
    if isinstance(found, str):
        return found
    return [int(label) for label in found] if isinstance(found, list) else float(found)
