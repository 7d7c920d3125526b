"""A model's tokens: prompts and responses as ids, and the ids that it can spare."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from lsc_eval.backends.local.model import PROBE_ROOM
from lsc_eval.backends.local.text import Codec
from lsc_eval.backends.summary.reserved import summary_token_names
from lsc_eval.backends.vllm.engine import Loaded
from lsc_eval.core.errors import InputError
from lsc_eval.core.values import Prompt

MAX_SPARE = 32
PLACEHOLDER = re.compile(r"reserved|unused|dummy|placeholder|extra_\d|special_\d", re.I)
ROLES = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")


class Vocabulary:
    """`authors` are the ids of summary tokens that came with the model. They are `spare` too."""

    def __init__(self, loaded: Loaded, template_args: Mapping[str, Any] | None = None) -> None:
        if not loaded.eos:
            raise InputError(f"{loaded.name} has no EOS token.")
        self.loaded, self.eos, self.all_eos = loaded, loaded.eos[0], frozenset(loaded.eos)
        added = loaded.tokenizer.get_added_vocab()
        names = summary_token_names(loaded.config, added)
        self.authors = [added[name] for name in names]
        self.spare = list(dict.fromkeys([*self.authors, *_spare_ids(loaded, template_args)]))
        del self.spare[MAX_SPARE:]
        reserved = tuple(name for name, token in added.items() if token in self.spare)
        self.codec = Codec(loaded.tokenizer, template_args, reserved)

    def context(self, prompt: Prompt) -> list[int]:
        return self.codec.encode_prompt(prompt) or [self.eos]

    def room(self, prompt: Prompt) -> int:
        """How many tokens a response to the prompt may have."""
        return self.loaded.max_length - PROBE_ROOM - len(self.context(prompt))

    def responses(
        self, prompt: Prompt, given: Sequence[str | Sequence[int]]
    ) -> list[tuple[int, ...]]:
        limit = self.loaded.max_length - PROBE_ROOM
        return self.codec.encode_responses(prompt, given, limit, self.loaded.name)


def _spare_ids(loaded: Loaded, template_args: Mapping[str, Any] | None) -> list[int]:
    """Rows without a token, and placeholders. Failing those, control tokens unused in chat."""
    tokenizer = loaded.tokenizer
    templates = f"{tokenizer.chat_template} {template_args}"
    used = {*loaded.eos, *(getattr(tokenizer, f"{role}_token_id", None) for role in ROLES)}
    # Such as the stand-in for an image.
    used |= {v for key, v in loaded.config.items() if "token_i" in key and isinstance(v, int)}
    idle = {
        token: added
        for token, added in sorted(tokenizer.added_tokens_decoder.items(), reverse=True)
        if token < loaded.vocabulary_size and token not in used and added.content not in templates
    }
    padding = range(max(tokenizer.get_vocab().values()) + 1, loaded.vocabulary_size)
    unused = [*padding, *(t for t, added in idle.items() if PLACEHOLDER.search(added.content))]
    if len(unused) >= PROBE_ROOM:
        return unused
    return [*unused, *(token for token, added in idle.items() if added.special)]
