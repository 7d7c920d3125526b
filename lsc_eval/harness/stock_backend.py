"""Generating with one of lm-eval's own back ends, which returns nothing but text."""

from collections.abc import Sequence
from typing import Any

from lm_eval.models.huggingface import HFLM

from lsc_eval.answers import thinking
from lsc_eval.backends.local.text import Codec
from lsc_eval.core.errors import InputError
from lsc_eval.core.requests import Job
from lsc_eval.core.values import Candidate, Prompt

USE_OURS = "Use --model lsc, with pretrained=NAME or with base_url=URL,model=NAME."
NOT_SAMPLING = (
    "Every question got the same response each time: the back end may not be sampling, or may "
    "repeat its seed."
)
RETOKENISED = 0.98  # a cut response, tokenised again, can come out a little shorter


class Stock:
    """Turns our jobs into a stock back end's requests, and its replies into candidates."""

    def __init__(self, lm: Any, chat_template: Any) -> None:
        self.lm, self.chat_template = lm, chat_template
        kinds = {kind.__name__ for kind in type(self.lm).__mro__}
        self.is_api, self.chat_only = "TemplateAPI" in kinds, "LocalChatCompletion" in kinds
        tokenizer = getattr(self.lm, "tokenizer", None)
        self.codec = None
        if hasattr(tokenizer, "added_tokens_decoder") and not self.chat_only:
            self.codec = Codec(tokenizer, getattr(self.lm, "chat_template_args", None))

    def request(self, job: Job) -> tuple[Any, dict[str, Any]]:
        """The arguments of a `generate_until` request with the same prompt tokens as ours."""
        settings = job.settings
        if self.is_api and len(job.numbers) > 1:
            raise InputError(
                "lm-eval's API back ends send one fixed seed with every repeat, so all responses "
                f"would be equal. {USE_OURS}"
            )
        arguments = {"until": list(settings.stop), "max_gen_toks": settings.max_tokens}
        arguments |= {"do_sample": not settings.greedy, "temperature": float(settings.temperature)}
        if not settings.greedy:  # explicit, since back ends and models have defaults of their own
            arguments |= {"top_p": settings.top_p, "top_k": settings.top_k}
        if isinstance(self.lm, HFLM):
            arguments |= {"repetition_penalty": 1.0}
        return self._context(job), arguments

    def _context(self, job: Job) -> Any:
        prompt = job.prompt.with_schema_in_words()
        if prompt.tools:
            raise InputError(f"This back end cannot offer tools to the model. {USE_OURS}")
        if self.chat_only and not prompt.turns:
            raise InputError(
                "This task is plain completion, and this back end sends only dialogues, with or "
                f"without --apply_chat_template. Set the task option chat=true. Or: {USE_OURS}"
            )
        if self.codec is None:
            if prompt.turns and self.chat_template is None:
                raise InputError(
                    "This is a chat task. With this back end, pass --apply_chat_template."
                )
            return self.chat_template(prompt.messages) if prompt.turns else prompt.text
        hidden = any(map(self.codec.control.fullmatch, thinking.BLOCKS.values()))
        if prompt.thinking and hidden and not getattr(self.lm, "think_end_token", None):
            raise InputError(
                "This model ends its reasoning with a special token, which this back end drops, "
                f"so the reasoning would be read as the answer. {USE_OURS}"
            )
        texts = [prompt.text, *(content for _, content in prompt.turns)]
        if control := next(filter(None, map(self.codec.control.search, texts)), None):
            raise InputError(
                f"The prompt of {job.name} contains {control[0]}, which this back end would read "
                f"as a control token. {USE_OURS}"
            )
        length, limit = len(self.codec.encode_prompt(prompt)), getattr(self.lm, "max_length", None)
        if limit and length + job.settings.max_tokens > limit:
            raise InputError(
                f"The prompt of {job.name} has {length} tokens. With {job.settings.max_tokens} new "
                f"ones that exceeds max_length={limit}, and this back end would cut it. Raise "
                "max_length (--model_args) or lower max_gen_toks (--gen_kwargs)."
            )
        return self.codec.render(prompt)

    def candidates(self, job: Job, replies: Sequence[str | None]) -> list[tuple[Prompt, Candidate]]:
        """lm-eval pads the last request of a process with extra replies; those are dropped."""
        opening = ""
        if self.codec and not getattr(self.lm, "think_end_token", None):
            opening = thinking.opened_by(self.codec.render(job.prompt))
        candidates = []
        for text in replies[: len(job.numbers)]:
            count = len(self.codec.encode(text or "")) if self.codec else None
            cut = count is not None and count >= int(RETOKENISED * job.settings.max_tokens)
            candidates.append(
                Candidate(opening + (text or ""), cut, text is None, token_count=count)
            )
        return [(job.prompt, candidate) for candidate in candidates]


def all_alike(groups: Sequence[Sequence[str | None]]) -> bool:
    """Long responses that are equal for every question mean a fixed seed, not a sure model."""
    repeated = [group for group in groups if len(group) > 1]
    alike = all(len(set(group)) == 1 for group in repeated)
    return alike and sum(len(group[0] or "") for group in repeated) > 2000
