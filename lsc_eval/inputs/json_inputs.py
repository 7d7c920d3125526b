"""Schemas and tools as users give them, checked and turned into JSON text."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

from pydantic import PydanticUserError, TypeAdapter

from lsc_eval.answers import json_values, schemas
from lsc_eval.answers.tool_calls import ANY_TOOL
from lsc_eval.core.files import opened

TOOL_CHOICES = ("auto", "none", "required")


def from_file(given: Any) -> Any:
    """An option may name a file. A row of data may not."""
    is_a_name = isinstance(given, str) and not given.lstrip().startswith(("{", "["))
    if not (is_a_name or isinstance(given, os.PathLike)):
        return given
    with opened(Path(given).expanduser()) as stream:
        return stream.read(json_values.MAX_CHARACTERS + 1)


def _loaded(given: Any) -> Any:
    try:
        text = given if isinstance(given, str) else json.dumps(given)
        return json_values.loads(text)
    except (TypeError, RecursionError, json.JSONDecodeError) as error:
        raise ValueError(f"not valid JSON ({error})") from None


def _described(given: Any) -> Any:
    try:
        if isinstance(given, type) or get_origin(given):
            given = TypeAdapter(given)
        return given.json_schema() if isinstance(given, TypeAdapter) else given
    except (PydanticUserError, AttributeError) as error:
        raise ValueError(f"pydantic cannot describe it: {error}") from None


def schema_text(given: Any) -> str | None:
    """From a schema, its JSON, a type that pydantic knows, or OpenAI's `response_format`."""
    if given is None:
        return None
    match schema := _loaded(_described(given)):
        case {"json_schema": {"schema": inner}} | {"name": str(), "schema": inner}:
            schema = inner
        case {"type": "json_object"}:
            schema = {"type": "object"}
        case {"type": "text"}:
            return None
    if schemas.says_nothing(schema):
        raise ValueError('it has no keyword of JSON Schema, such as "type" or "properties"')
    schemas.check(text := json_values.dumps(schema))
    return text


def tools_text(given: Any) -> str | None:
    """A list of tools in the shape of chat completions, from that or from bare functions."""
    tools, found = [] if given is None else _loaded(given), []
    if not isinstance(tools, list):
        raise ValueError("the tools are a list")
    for tool in tools:
        match tool:
            case {"function": {"name": str()}}:
                found.append({"type": "function", **tool})
            case {"name": str(), **rest} if rest.pop("type", "function") == "function":
                found.append({"type": "function", "function": {"name": tool["name"], **rest}})
            case _:
                raise ValueError(f"a tool is a function with a name, unlike {tool!r:.100}")
    return json_values.dumps(found) if found else None


def tool_request(tools: str | None, choice: Any = None, parallel: bool | None = None) -> str | None:
    """`Question.tools`, from what `tools_text` gave."""
    if tools is None:
        if choice not in (None, "auto", "none"):
            raise ValueError("tool_choice needs tools")
        return None
    request = {"tools": json.loads(tools)}
    names = [tool["function"]["name"] for tool in request["tools"]]
    match choice:
        case None | "auto" | "none" | "required":
            pass
        case {"allowed_tools": {"mode": "auto" | "required" as choice, "tools": [_, *_] as some}}:
            allowed = {tool["function"]["name"] for tool in json.loads(tools_text(some) or "")}
            if unknown := allowed - {*names}:
                raise ValueError(f"tool_choice allows {min(unknown)!r}, which is none of the tools")
            request["tools"] = [t for t in request["tools"] if t["function"]["name"] in allowed]
        case {"function": {"name": name}} | {"name": name} | name if name in names:
            choice = {"type": "function", "function": {"name": name}}
        case _:
            raise ValueError(f"tool_choice is {', '.join(TOOL_CHOICES)} or one of the tools")
    given = {"tool_choice": choice, "parallel_tool_calls": parallel}
    return json_values.dumps(request | {k: v for k, v in given.items() if v is not None})


def row_tools(given: Any) -> str | None:
    """A row's `tools`: a list, or the part of a request that has one. An empty list is any."""
    if given is None:
        return None
    request = found if isinstance(found := _loaded(given), Mapping) else {"tools": found}
    if (tools := tools_text(request.get("tools"))) is None:
        return ANY_TOOL
    return tool_request(tools, request.get("tool_choice"), request.get("parallel_tool_calls"))
