"""The bodies of tool calls as models write them: JSON, Qwen's XML, or Gemma's own notation.

The readers raise ValueError or RecursionError if a call is broken or unfinished.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from lsc_eval.core.exact_json import number, readable
from lsc_eval.core.messages import Json, ToolCall

_DECODER = json.JSONDecoder(parse_float=number, strict=False)
_FIRST = re.compile(r"\s*+(?:<tool_call>\s*+)?")
# A further call stands in the same tag, in a new one, or in none.
_NEXT = re.compile(
    r'[\s,;]*+(?:(?=\{)|(?:</tool_call>[\s,;]*+)?(?:<tool_call>\s*+|(?=<function=|\{\s*"name")))'
)
_END = re.compile(r"(?:[\s,;]*+</tool_call>)*+(?:[\s,;]*+\Z)?")
_FUNCTION = re.compile(r"<function=([^>\n]+)>")
_PARAMETER = re.compile(
    r"\s*<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|</function>))", re.DOTALL
)
_FUNCTION_END = re.compile(r"\s*</function>")
_STRING_OR_BARE_KEY = re.compile(r'"(?:[^"\\]|\\.)*+"|(?<=[{,])([^{}\[\],:"]++):')
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}

Parameters = Mapping[str, str | None]
"""By a tool's name, the JSON Schema of its arguments."""


def calls_at(text: str, at: int, parameters: Parameters) -> tuple[list[ToolCall], int]:
    """The calls that follow one another from here, with or without tags, and where they end."""
    calls, gap = list[ToolCall](), _FIRST.match(text, at)
    while gap:
        if function := _FUNCTION.match(text, gap.end()):
            arguments, at = _xml_arguments(text, function, parameters)
            calls.append(ToolCall(function[1], readable(arguments)))
        else:
            value, at = _DECODER.raw_decode(text, gap.end())
            calls += map(ToolCall.of, value if isinstance(value, list) and value else [value])
        gap = _NEXT.match(text, at)
    end = _END.match(text, at)
    return calls, end.end() if end else at


def named_call(name: str, arguments: str, quote: str = "") -> ToolCall:
    """Gemma puts strings, unescaped, between two of a `quote` token, and leaves keys bare."""
    if quote:
        parts = arguments.split(quote)
        parts[1::2] = map(readable, parts[1::2])
        arguments = _STRING_OR_BARE_KEY.sub(_with_quoted_key, "".join(parts))
    return ToolCall(name, readable(_DECODER.decode(arguments)))


def _with_quoted_key(found: re.Match[str]) -> str:
    return f"{readable(found[1].strip())}:" if found[1] else found[0]


def _xml_arguments(text: str, function: re.Match[str], parameters: Parameters) -> tuple[Json, int]:
    properties = json.loads(parameters.get(function[1]) or "{}").get("properties") or {}
    arguments, at = {}, function.end()
    while parameter := _PARAMETER.match(text, at):
        name, written = parameter.groups()
        arguments[name], at = _typed(written, _types(properties.get(name))), parameter.end()
    if not (end := _FUNCTION_END.match(text, at)):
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
