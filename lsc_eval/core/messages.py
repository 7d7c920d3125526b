"""A chat message: what a model is told, and what it says."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lsc_eval.core.exact_json import DECODER, dumps, encodable, readable

Json = dict[str, Any]
REASONING, REPLY, CALL = "reasoning", "reply", "call"


class ToolCall(NamedTuple):
    """`arguments` are JSON, as the model wrote it. A call that could not be read has no name."""

    name: str
    arguments: str
    id: str | None = None

    @classmethod
    def of(cls, given: Any) -> "ToolCall":
        """From the shapes of OpenAI's two APIs, of Inspect, and of models' own JSON."""
        if not isinstance(given, Mapping):
            return cls("", readable(given))
        inner = given["function"] if isinstance(given.get("function"), Mapping) else given
        name = inner.get("name", inner.get("function"))
        if not isinstance(name, str):
            return cls("", readable(given))
        arguments = inner.get("arguments", inner.get("parameters"))
        written = arguments if isinstance(arguments, str) else readable(arguments or {})
        id = given.get("call_id") or given.get("id")
        return cls(name, encodable(written), str(id) if id else None)

    def as_json(self) -> Json:
        function = {"name": self.name, "arguments": self.arguments}
        return {"id": self.id, "type": "function", "function": function}

    @property
    def text(self) -> str:
        """In the form that most open models know."""
        body = f'{{"name": {readable(self.name)}, "arguments": {self.arguments.strip() or "{}"}}}'
        return f"<tool_call>\n{body if self.name else self.arguments}\n</tool_call>"


@dataclass(frozen=True, slots=True)
class Message:
    """The parts that lsc_eval reads. A message from outside also keeps its `original`, as JSON
    with every field. That is what gets stored and passed on."""

    role: str
    content: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    refusal: str = ""
    original: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Message":
        """From OpenAI's shape. Another shape raises TypeError or AttributeError."""
        content = given.get("content")
        parts = [p for p in content if isinstance(p, Mapping)] if isinstance(content, list) else []
        role = given.get("role") or "assistant"
        thoughts = "".join(content_text(part.get("thinking"), "") for part in parts)
        reasoning = thoughts or given.get("reasoning_content") or given.get("reasoning")
        refusals = [given.get("refusal"), *(part.get("refusal") for part in parts)]
        calls = given.get("tool_calls") or filter(None, [given.get("function_call")])
        return cls(
            role,
            content_text(content, "" if role == "assistant" else "\n"),
            content_text(reasoning, "") if isinstance(reasoning, str | list) else "",
            tuple(map(ToolCall.of, calls)),
            encodable(" ".join(filter(None, refusals))),
            dumps(dict(given)),
        )

    def as_json(self) -> Json:
        """In OpenAI's shape."""
        if self.original is not None:
            return DECODER.decode(self.original)
        further = {
            "reasoning_content": self.reasoning,
            "tool_calls": [call.as_json() for call in self.calls],
            "refusal": self.refusal,
        }
        content = None if (self.calls or self.refusal) and not self.content else self.content
        given = {name: value for name, value in further.items() if value}
        return {"role": self.role, "content": content, **given}

    def as_sendable_json(self, new_id: Callable[[int], str] = str) -> Json:
        """With what OpenAI's API demands of each call: an id, a type, and arguments as a text.

        A call without an id gets the `new_id` of its number.
        """
        given = {"role": self.role} | self.as_json()
        written = given.get("tool_calls") or [{}] * len(self.calls)
        calls = []
        for number, (call, own) in enumerate(zip(self.calls, written, strict=True)):
            if not isinstance(own, Mapping) or not isinstance(own.get("function"), Mapping):
                own = call.as_json()
            function = {**own["function"], "arguments": call.arguments}
            filled = {"id": call.id or new_id(number), "type": own.get("type") or "function"}
            calls.append({**own, **filled, "function": function})
        return given | {"tool_calls": calls} if calls else given

    def saying(self, text: str) -> "Message":
        """With another text, and all else that it holds, such as an image or a name."""
        if text == self.content or self.original is None:
            return replace(self, content=text)
        given = self.as_json()
        if isinstance(given.get("content"), list):
            others = [part for part in given["content"] if "text" not in part]
            return Message.of(given | {"content": [{"type": "text", "text": text}, *others]})
        return Message.of(given | {"content": text})

    @property
    def refuses(self) -> bool:
        return bool(self.refusal) and not (self.content.strip() or self.calls)

    def pieces(self) -> Iterator[tuple[str | None, str]]:
        """`whole_text`, as the kind and the text of each piece. Marks between them have no kind."""
        if self.reasoning:
            yield from ((None, "<think>\n"), (REASONING, self.reasoning))
            yield None, "\n</think>\n\n" if self.content or self.calls or self.refusal else ""
        yield REPLY, self.refusal if self.refuses else self.content
        for number, call in enumerate(self.calls):
            yield from ((None, "\n" if number or self.content else ""), (CALL, call.text))

    @property
    def whole_text(self) -> str:
        """All of it as one text, for people and for models that read it. Nothing parses this."""
        return "".join(text for _, text in self.pieces())


def content_text(content: Any, separator: str = "\n") -> str:
    """A message's text, which may come as a list of parts."""
    if isinstance(content, list):
        parts = (part if isinstance(part, str) else part.get("text") for part in content)
        content = separator.join(filter(None, parts))
    return encodable(content or "")


def key_fields(message: Message) -> Json:
    """What a message adds to its role and text, in the form that stored samples' keys have."""
    if message.original is None and not (message.calls or message.reasoning):
        return {}
    given, fields = message.as_json(), Json()
    content = given.get("content")
    if isinstance(content, list) and any(part.get("text") is None for part in content):
        fields["content"] = [_in_order(part, "type", "text") for part in content]
    elif content is None and message.calls:
        fields["content"] = None
    for written, call in zip(given.get("tool_calls") or (), message.calls, strict=False):
        function = _in_order(written["function"] | call.as_json()["function"], "name", "arguments")
        whole = {"type": "function", **written, "function": function}
        fields.setdefault("tool_calls", []).append(_in_order(whole, "id", "type", "function"))
    known = ("role", "content", "tool_calls", "refusal")
    return fields | {name: value for name, value in given.items() if value and name not in known}


def _in_order(fields: Json, *first: str) -> Json:
    return {name: fields[name] for name in (*first, *fields) if fields.get(name) is not None}
