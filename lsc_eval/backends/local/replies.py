"""A local model's reply as a message. It is parsed once, from its token ids."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from lsc_eval.answers.call_bodies import calls_at, named_call
from lsc_eval.core.messages import Json, Message, ToolCall

FAMILIES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8"))


@dataclass(frozen=True)
class Asked:
    """What a reply's reading depends on. Its `opening` is a thinking tag that ends the `prompt`."""

    chat: bool = False
    prompt: Sequence[int] = ()
    opening: str = ""
    tools: Sequence[Json] = ()

    @property
    def parameters(self) -> dict[str, str]:
        functions = (tool["function"] for tool in self.tools)
        return {one["name"]: json.dumps(one.get("parameters") or {}) for one in functions}


class ReplyParser:
    def __init__(self, tokenizer: Any, chat_template: str) -> None:
        self.tokenizer = tokenizer
        known = [f for f in FAMILIES.values() if any(sign in chat_template for sign in f["signs"])]
        self.shipped = None if known else getattr(tokenizer, "response_template", None)
        fields = (known or [FAMILIES["common"]])[0]["fields"]
        whole = self.shipped or {"start_anchor_pattern": r"\A", "fields": fields}
        prose = {name: field for name, field in whole["fields"].items() if "calls" not in name}
        self._templates = {True: whole, False: whole | {"fields": prose}}  # by "with calls"
        # A special token that a template does not name is no part of the message.
        added = {i: one for i, one in tokenizer.added_tokens_decoder.items() if one.content.strip()}
        self._marks, self._dropped = {}, {}
        for key, template in self._templates.items():
            named = str(template).replace("\\", "")
            self._marks[key] = {i: one.content for i, one in added.items() if one.content in named}
            self._dropped[key] = {i for i in added if added[i].special} - self._marks[key].keys()

    def message(self, tokens: Sequence[int], asked: Asked, cut: bool = False) -> Message:
        if not asked.tools:
            return self._parse(tokens, asked, with_calls=False)
        try:
            return self._parse(tokens, asked, with_calls=True)
        except (ValueError, KeyError, RecursionError):
            prose = self._parse(tokens, asked, with_calls=False)
        # A broken call must not vote for calling nothing. A cut reply does not vote anyway.
        return prose if cut else replace(prose, content="", calls=(ToolCall("", prose.content),))

    def _parse(self, tokens: Sequence[int], asked: Asked, with_calls: bool) -> Message:
        kept = [token for token in tokens if token not in self._dropped[with_calls]]
        text = self.tokenizer.decode(kept, clean_up_tokenization_spaces=False)
        # The ids say more than the text only where the model spelled a mark out in letters, and
        # transformers takes up to half a second to prepare for them.
        marks = self._marks[with_calls].items()
        spelled = any(text.count(mark) > kept.count(token) for token, mark in marks)
        found = self.tokenizer.parse_response(
            kept if spelled else text,
            self._templates[with_calls],
            prefix=list(asked.prompt) if self.shipped else asked.opening,
            tools=asked.tools,
        )
        content, calls = found.get("content", ""), [*map(ToolCall.of, found.get("tool_calls", ()))]
        for region in found.get("calls", ()):
            if region["name"]:
                calls.append(named_call(region["name"], region["body"], region.get("quote", "")))
                continue
            read, end = calls_at(region["body"], 0, asked.parameters)
            after = region["body"][end:]
            if after and (content.strip() or not after.startswith("\n")):  # the prose quotes them
                return self._parse(tokens, asked, with_calls=False)
            content, calls = content + after.lstrip("\n"), calls + read
        thoughts = (found.get(name, "") for name in ("reasoning", "reasoning_content", "thinking"))
        content = content.rstrip() if calls else content
        return Message("assistant", content, "".join(thoughts).strip(), tuple(calls))
