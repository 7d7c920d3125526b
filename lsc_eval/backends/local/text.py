"""Between text and tokens. Control tokens inside a user's or a model's text stay text."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from jinja2 import TemplateError

from lsc_eval.answers.json_values import value_of
from lsc_eval.core.errors import InputError
from lsc_eval.core.exact_json import encodable
from lsc_eval.core.values import Prompt

MARK = "\U000f0a5c"  # a private-use character that fences text off while the template runs
TEMPLATE_DATE = datetime(2024, 7, 26)  # today's, in a prompt, would outdate the store daily
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_JSON_CALL = re.compile(r'"arguments"\s*:|"parameters"\s*:\s*\{\s*"example"')

Message = dict[str, Any]
_ROLES = ("system", "user", "assistant", "tool")
_CALL = {"id": "example00", "type": "function"}
_EXAMPLE: list[Message] = [
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [{**_CALL, "function": {"name": "f", "arguments": {"example": 1}}}],
    },
    {"role": "tool", "content": "1", "tool_call_id": _CALL["id"]},
]


def _for_template(message: Message) -> Message:
    """Templates know no developer, and take a call's arguments parsed."""
    if isinstance(message["content"], list):
        raise InputError("A local model takes only text. Send images and sound to a server.")
    for call in message.get("tool_calls", ()):
        call["function"]["arguments"] = value_of(call["function"]["arguments"] or "{}")
    role = "system" if message["role"] == "developer" else message["role"]
    return message | {"role": role, "content": message["content"] or ""}


def _fenced(value: Any, fence: Callable[[str], str]) -> Any:
    """With every text fenced off but the roles, which the template must recognise."""
    if isinstance(value, dict):
        is_a_message = "content" in value and value.get("role") in _ROLES
        fenced = {fence(key): _fenced(entry, fence) for key, entry in value.items()}
        return fenced | ({"role": value["role"]} if is_a_message else {})
    if isinstance(value, list):
        return [_fenced(item, fence) for item in value]
    return fence(value) if isinstance(value, str) else value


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

    def render(self, prompt: Prompt) -> str:
        return self._render(prompt.with_schema_in_words(), str)

    def _render(self, prompt: Prompt, fence: Callable[[str], str]) -> str:
        if not prompt.turns:
            return fence(prompt.text)
        if not self.tokenizer.chat_template:
            raise InputError(
                "This is a chat task, and the tokenizer has no chat template. Use an instruction-"
                "tuned model, or set the task option chat=false for plain completion."
            )
        messages = _fenced(list(map(_for_template, prompt.messages)), fence)
        request = json.loads(prompt.tools or "{}")
        tools = None if request.get("tool_choice") == "none" else request.get("tools")
        tools = _fenced(tools, fence)
        if not (tools or "turn_fields" in prompt.additions):
            return self._with_any_system(messages, prompt.thinking)
        try:
            text = self._with_any_system(messages, prompt.thinking, tools)
            self._check_tool_use(text, messages, tools)
        except (TemplateError, TypeError) as error:
            raise InputError(f"The chat template cannot write this tool use: {error}") from None
        return text

    def _check_tool_use(self, text: str, messages: list[Message], tools: Any) -> None:
        """A template without tools leaves them out silently."""
        used = [*(tools or ()), *(call for m in messages for call in m.get("tool_calls", ()))]
        asked = [{"role": "user", "content": "Hi"}]
        if any(one["function"]["name"] not in text for one in used) or (
            tools and self._apply(asked, False, tools) == self._apply(asked, False)
        ):
            raise InputError(
                "The model's chat template has no place for tools or their calls. Use a model "
                "that was trained to call tools, or a server."
            )
        if tools and not _JSON_CALL.search(self._apply([*asked, *_EXAMPLE], False, tools)):
            raise InputError(
                "This model does not write its tool calls as JSON, so they could not be read. "
                "Use it through a server that parses them, such as vLLM's or llama.cpp's."
            )

    def _with_any_system(self, messages: list[Message], thinking: bool, tools: Any = None) -> str:
        try:
            return self._apply(messages, thinking, tools)
        except TemplateError:
            if messages[0]["role"] != "system":
                raise
        # Some templates have no system role: keep the instruction, in the first user turn.
        system = messages.pop(0)
        messages[0]["content"] = f"{system['content']}\n\n{messages[0]['content']}"
        return self._apply(messages, thinking, tools)

    def _apply(self, messages: list[Message], thinking: bool, tools: Any = None) -> str:
        offered = {"tools": tools} if tools else {}
        options = {**self.template_args, "enable_thinking": thinking, **offered}
        template = self.tokenizer.get_chat_template(options.get("chat_template"), **offered)
        options["chat_template"] = _TODAY.sub(
            lambda m: repr(TEMPLATE_DATE.strftime(m[2])), template
        )
        return str(
            self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **options
            )
        )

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
