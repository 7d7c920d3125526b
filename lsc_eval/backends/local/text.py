"""Between text and tokens. Control tokens inside a user's or a model's text stay text."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, lru_cache, partial
from os.path import commonprefix
from typing import Any

from lsc_eval.answers import thinking
from lsc_eval.backends.local import conversation
from lsc_eval.backends.local.conversation import Messages, Rewrite
from lsc_eval.backends.local.replies import Asked, ReplyParser
from lsc_eval.core.errors import InputError
from lsc_eval.core.exact_json import LongNumber, encodable
from lsc_eval.core.messages import Json, Message, ToolCall
from lsc_eval.core.values import Candidate, Prompt, digest

MARK = "\U000f0a5c"  # a private-use character that fences text off while the template runs
TEMPLATE_DATE = datetime(2024, 7, 26)  # today's, in a prompt, would outdate the store daily
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")

_ROLES = ("system", "user", "assistant", "tool")
_CALL = ToolCall("example_tool", '{"key": "value"}', "example00")
_SCHEMA = {"type": "object", "properties": {"key": {"type": "string", "description": "A key."}}}
_FUNCTION = {"name": _CALL.name, "description": "An example.", "parameters": _SCHEMA}
_TOOLS = [{"type": "function", "function": _FUNCTION}]


def _fenced(value: Any, fence: Callable[[str], str], numbers: dict[str, str]) -> Any:
    """With every text fenced off but the roles, which the template must recognise.

    A template would round a long number, so an integer stands in for it, as listed in `numbers`.
    """
    if isinstance(value, dict):
        is_a_message = "content" in value and value.get("role") in _ROLES
        fenced = {fence(key): _fenced(entry, fence, numbers) for key, entry in value.items()}
        return fenced | ({"role": value["role"]} if is_a_message else {})
    if isinstance(value, list):
        return [_fenced(item, fence, numbers) for item in value]
    if isinstance(value, LongNumber):
        stand_in = int(digest(value.digits), 16)
        numbers[str(stand_in)] = value.digits
        return stand_in
    return fence(value) if isinstance(value, str) else value


def _offered(prompt: Prompt) -> list[Json]:
    request = json.loads(prompt.tools or "{}")
    return [] if request.get("tool_choice") == "none" else request.get("tools") or []


def without_ending(response: Candidate, ending: str) -> Candidate:
    if response.message is None:
        return Candidate(response.text.removesuffix(ending))
    return Candidate.of(response.message.saying(response.message.content.removesuffix(ending)))


class Codec:
    def __init__(
        self,
        tokenizer: Any,
        template_args: Mapping[str, Any] | None = None,
        reserved: tuple[str, ...] = (),
    ) -> None:
        self.tokenizer = tokenizer
        self.template_args: dict[str, Any] = {"date_string": "26 Jul 2024", **(template_args or {})}
        added = [
            token.content for token in tokenizer.added_tokens_decoder.values() if token.special
        ]
        names = sorted({*added, *tokenizer.all_special_tokens, *reserved, MARK}, key=len)
        self.control = re.compile("|".join(map(re.escape, reversed(names))))
        self._rewrites = lru_cache(maxsize=256)(self._find_rewrites)

    def render(self, prompt: Prompt) -> str:
        return self._render(prompt.with_schema_in_words(), str)

    def _render(self, prompt: Prompt, fence: Callable[[str], str]) -> str:
        if not prompt.conversation:
            return fence(prompt.text)
        if not self.tokenizer.chat_template:
            raise InputError(
                "This is a chat task, and the tokenizer has no chat template. Use an instruction-"
                "tuned model, or set the task option chat=false for plain completion."
            )
        messages = list(map(conversation.for_template, prompt.conversation))
        shape, tools = json.dumps(conversation.with_sentinels(messages)), _offered(prompt)
        numbers: dict[str, str] = {}
        try:
            if tools and self._tool_problem:
                raise InputError(self._tool_problem)
            rewrites = self._rewrites(shape, prompt.thinking, bool(tools))
            messages = _fenced(conversation.rewritten(messages, rewrites), fence, numbers)
            text = self._apply(messages, prompt.thinking, _fenced(tools, fence, numbers))
        except conversation.TEMPLATE_ERRORS as error:
            raise InputError(f"The model's chat template cannot write this: {error}") from None
        for stand_in, digits in numbers.items():
            text = text.replace(stand_in, digits)
        return text

    def _find_rewrites(self, shape: str, think: bool, has_tools: bool) -> Sequence[Rewrite]:
        write = partial(self._apply, think=think, tools=_TOOLS if has_tools else [])
        return conversation.rewrites_for(json.loads(shape), write, "<tool_call>" in self._template)

    @cached_property
    def _tool_problem(self) -> str | None:
        """Tries whether the template shows a tool, and writes a call that we can read back."""
        turns = Message("user", "Hi"), Message("assistant", calls=(_CALL,))
        messages = list(map(conversation.for_template, turns))
        before = self._apply(messages[:1], False, _TOOLS)
        if _CALL.name not in before:
            return "The model's chat template has no place for tools. Use a model that has one."
        rewrites = self._rewrites(json.dumps(conversation.with_sentinels(messages)), False, True)
        after = self._apply(conversation.rewritten(messages, rewrites), False, _TOOLS, False)
        prompt, whole = self._encode(before, False), self._encode(after.rstrip(), False)
        start = len(commonprefix([prompt, whole]))
        read = self.parser.message(whole[start:], Asked(True, whole[:start], tools=_TOOLS))
        if [call[:2] for call in read.calls] == [_CALL[:2]]:
            return None
        return (
            "This model writes tool calls in a form that lsc_eval cannot read. Use it through a "
            "server that parses them, such as vLLM's or llama.cpp's."
        )

    def _apply(self, messages: Messages, think: bool, tools: list[Json], ask: bool = True) -> str:
        offered = {"tools": tools} if tools else {}
        options = {**self.template_args, "enable_thinking": think, **offered}
        template = self.tokenizer.get_chat_template(options.get("chat_template"), **offered)
        options["chat_template"] = _TODAY.sub(
            lambda m: repr(TEMPLATE_DATE.strftime(m[2])), template
        )
        return str(
            self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=ask, **options
            )
        )

    @property
    def _template(self) -> str:
        return str(self.template_args.get("chat_template") or self.tokenizer.chat_template)

    @cached_property
    def parser(self) -> ReplyParser:
        return ReplyParser(self.tokenizer, self._template)

    def asked(self, prompt: Prompt) -> Asked:
        opening = thinking.opened_by(self.render(prompt))
        return Asked(
            bool(prompt.conversation), self.encode_prompt(prompt), opening, _offered(prompt)
        )

    def response(self, tokens: Sequence[int], asked: Asked, cut: bool = False) -> Candidate:
        """A message in a chat, and a bare text in plain completion."""
        if asked.chat:
            return Candidate.of(self.parser.message(tokens, asked, cut), cut=cut)
        return Candidate(asked.opening + self.decode(list(tokens)), cut)

    def with_messages(self, prompt: Prompt, samples: Sequence[Candidate]) -> list[Candidate]:
        """Older stores hold a reply's tokens, and a text that has lost its special ones."""
        asked, parsed = self.asked(prompt), []
        for sample in samples:
            if sample.tokens:
                # The last token may reach into a stop string.
                stop = (asked.opening + self.decode(list(sample.tokens)))[len(sample.text) :]
                found = without_ending(self.response(sample.tokens, asked, sample.cut), stop)
                sample = replace(sample, text=found.text, message=found.message)
            parsed.append(sample)
        return parsed

    def encode_responses(
        self, prompt: Prompt, given: Sequence[str | Sequence[int]], limit: int, model: str
    ) -> list[tuple[int, ...]]:
        """Texts or tokens as tokens. One that passes the `limit`, with its prompt, is refused."""
        asked = self.asked(prompt)
        found = [
            tuple(self.encode(one.removeprefix(asked.opening)) if isinstance(one, str) else one)
            for one in given
        ]
        for number, tokens in enumerate(found, 1):
            if (length := max(1, len(asked.prompt)) + len(tokens)) > limit:
                start = (prompt.turns[-1][1] if prompt.turns else prompt.text)[:60]
                raise InputError(
                    f"The question {start!r} and its response {number} have {length} tokens, more "
                    f"than {model} can read ({limit})."
                )
        return found

    def encode_prompt(self, prompt: Prompt) -> list[int]:
        text = self._render(prompt.with_schema_in_words(), self._fence)
        bos = self.tokenizer.bos_token
        # As lm-eval's hf back end does: the tokenizer adds its BOS unless the template wrote one.
        return self._encode(text, add_special_tokens=not (bos and text.startswith(bos)))

    def encode(self, text: str) -> list[int]:
        return self._encode(self._fence(text), add_special_tokens=False)

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def _fence(self, text: str) -> str:
        text = encodable(text)
        return self.control.sub(lambda match: f"{MARK}{match[0].encode().hex()}{MARK}", text)

    def _encode(self, fenced: str, add_special_tokens: bool) -> list[int]:
        first, *rest = fenced.split(MARK)
        tokens: list[int] = self.tokenizer.encode(first, add_special_tokens=add_special_tokens)
        for code, after in zip(rest[::2], rest[1::2], strict=True):
            literal = bytes.fromhex(code).decode()
            for piece in (literal[:1], literal[1:], after):
                tokens += self.tokenizer.encode(piece, add_special_tokens=False)
        return tokens
