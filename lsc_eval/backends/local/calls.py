"""The bodies of a local model's tool calls: JSON, Qwen's XML, or Gemma's own notation."""

import json
import re
from collections.abc import Sequence
from typing import Any

from lsc_eval.core.exact_json import number, readable
from lsc_eval.core.messages import Json, ToolCall

_DECODER = json.JSONDecoder(parse_float=number, strict=False)
_GAP = re.compile(r"(?:[\s,;]*+</?tool_call>)*+(?:[\s,;]*+(?=[{\[]|<function=|\Z))?")
_FUNCTION = re.compile(r"<function=([^>\n]+)>")
_PARAMETER = re.compile(
    r"\s*<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|</function>))", re.DOTALL
)
_FUNCTION_END = re.compile(r"\s*</function>")
_STRING_OR_BARE_KEY = re.compile(r'"(?:[^"\\]|\\.)*+"|(?<=[{,])([^{}\[\],:"]++):')
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def read_calls(
    tools: Sequence[Json], name: str, body: str, quote: str = ""
) -> tuple[list[ToolCall], str]:
    """The calls, and any prose after them. With a `name`, the body is that call's arguments.

    Raises ValueError or RecursionError if a call is broken or unfinished.
    """
    if name:
        arguments = _DECODER.decode(_as_json(body, quote) if quote else body)
        return [ToolCall(name, readable(arguments))], ""
    calls, at = list[ToolCall](), _after_gap(body, 0)
    while not calls or body.startswith(("{", "[", "<function="), at):
        if function := _FUNCTION.match(body, at):
            arguments, at = _xml_arguments(body, function, tools)
            calls.append(ToolCall(function[1], readable(arguments)))
        else:
            value, at = _DECODER.raw_decode(body, at)
            calls += map(ToolCall.of, value if isinstance(value, list) and value else [value])
        at = _after_gap(body, at)
    return calls, body[at:]


def _after_gap(body: str, at: int) -> int:
    gap = _GAP.match(body, at)
    return gap.end() if gap else at


def _as_json(body: str, quote: str) -> str:
    """Gemma puts strings, unescaped, between two of a special token, and leaves keys bare."""
    parts = body.split(quote)
    parts[1::2] = map(readable, parts[1::2])
    return _STRING_OR_BARE_KEY.sub(
        lambda found: f"{readable(found[1].strip())}:" if found[1] else found[0], "".join(parts)
    )


def _xml_arguments(body: str, function: re.Match[str], tools: Sequence[Json]) -> tuple[Json, int]:
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") for tool in tools}
    properties = (schemas.get(function[1]) or {}).get("properties") or {}
    arguments, at = {}, function.end()
    while parameter := _PARAMETER.match(body, at):
        name, written = parameter.groups()
        arguments[name], at = _typed(written, _types(properties.get(name))), parameter.end()
    if not (end := _FUNCTION_END.match(body, at)):
        raise ValueError("the call has no end")
    return arguments, end.end()


def _types(schema: Any) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    declared = schema.get("type")
    types = [*declared] if isinstance(declared, list) else [declared]
    types += ["string" for value in schema.get("enum") or () if isinstance(value, str)]
    choices = [*(schema.get("anyOf") or ()), *(schema.get("oneOf") or ())]
    return types + [name for choice in choices for name in _types(choice)]


def _typed(written: str, types: list[Any]) -> Any:
    """XML does not tell 7 from "7", so the tool's schema does."""
    try:
        value = _DECODER.decode(_PYTHON_WORDS.get(written.strip(), written))
    except ValueError:
        return written
    return written if "string" in types and not (value is None and "null" in types) else value
