"""What the selectors had beside the responses' texts. A result folder keeps it for `select`.

It is several times as long as the texts, so each column is JSON, compressed, in base64.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lsc_eval.core.errors import InputError
from lsc_eval.core.messages import Message
from lsc_eval.core.values import Prompt, ResponseSet

FIELDS = ("tokens", "logprobs", "probabilities", "confidences", "self_certainty")


def packed(sampled: ResponseSet) -> dict[str, str]:
    columns = {name: [getattr(one, name) for one in sampled.candidates] for name in FIELDS}
    prompts = list(dict.fromkeys(sampled.prompts))
    columns["prompt_numbers"] = list(map(prompts.index, sampled.prompts))
    columns["prompts"] = [vars(prompt) | {"conversation": prompt.messages} for prompt in prompts]
    return {
        name: base64.b64encode(zlib.compress(json.dumps(column).encode())).decode()
        for name, column in columns.items()
        if column.count(None) < len(column)
    }


def restored(where: str, found: ResponseSet, packed: Mapping[str, str]) -> ResponseSet:
    try:
        columns = {k: json.loads(zlib.decompress(base64.b64decode(v))) for k, v in packed.items()}
        prompts = [
            Prompt(**one | {"conversation": tuple(map(Message.of, one["conversation"]))})
            for one in columns["prompts"]
        ]
        candidates = found.candidates
        for name in columns.keys() & FIELDS:
            values: Any = (tuple(one) if isinstance(one, list) else one for one in columns[name])
            candidates = [replace(c, **{name: v}) for c, v in zip(candidates, values, strict=True)]
        return replace(
            found, candidates=candidates, prompts=[prompts[n] for n in columns["prompt_numbers"]]
        )
    except (ValueError, TypeError, LookupError, zlib.error):
        raise InputError(f"{where}: as_sampled does not fit the responses. Remove it.") from None
