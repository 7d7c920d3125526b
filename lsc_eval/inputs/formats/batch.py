"""The output of OpenAI's Batch API and of `vllm run-batch`, joined with its requests."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lsc_eval.answers.formats import RECORDS
from lsc_eval.core.errors import InputError
from lsc_eval.core.values import Candidate, digest
from lsc_eval.inputs.chat import calls_a_tool, last_question
from lsc_eval.inputs.completions import completions
from lsc_eval.inputs.formats.source import Input, shaped_as
from lsc_eval.inputs.rows import LocatedRow, read_rows
from lsc_eval.inputs.samples import Sample, failure, gathered

NO_REFERENCES = (
    "A batch has no references to score against. Give --task, whose ids the custom_ids must be, "
    "or --reference-column with a key of the requests or of their metadata."
)


class _Request(NamedTuple):
    position: int
    prompt: str  # a digest: requests with equal prompts are samples of one question
    question: str
    choices: int
    columns: Mapping[str, Any]
    tools: Mapping[str, Any] = {}


def is_request(row: Mapping[str, Any]) -> bool:
    return "custom_id" in row and isinstance(row.get("body"), dict)


def recognises(row: Mapping[str, Any]) -> bool:
    replied = any(isinstance(row.get(name), dict) for name in ("response", "error"))
    failed = "response" in row and row["response"] is None and bool(row.get("error"))
    return is_request(row) or ("custom_id" in row and (replied or failed))


def read(given: Input) -> Iterator[LocatedRow]:
    given.no_references = NO_REFERENCES
    replies: dict[str, tuple[str, list[dict[str, Any]]]] = {}
    for where, row in given.rows():
        if is_request(row) and "response" not in row:
            raise InputError(
                f"{where}: this is a batch's request, without a response. Name the batch's "
                "output, and give this file as --batch-input."
            )
        with shaped_as(where, "a line of a batch's output"):
            id, responses = str(row["custom_id"]), _responses(given, row)
        if id in replies and not replies[id][1][0].get("failed"):  # a retry may follow a failure
            raise InputError(f"{where}: the custom_id {id!r} is already used.")
        replies[id] = where, responses
    return gathered(_samples(given, replies, _joined(given, set(replies))))


def _samples(
    given: Input,
    replies: Mapping[str, tuple[str, list[dict[str, Any]]]],
    requests: Mapping[str, _Request],
) -> Iterator[Sample]:
    names: dict[str, str] = {}
    has_calls = any(calls_a_tool(one["response"]) for _, own in replies.values() for one in own)
    # The output comes in any order.
    for id in sorted(replies, key=lambda id: requests[id].position if requests else 0):
        where, responses = replies[id]
        request = requests.get(id) or _Request(0, id, "", 1, {"custom_id": id})
        name = names.setdefault(request.prompt, id)
        question: dict[str, Any] = {"id": name, "question": request.question}
        if request.tools or (has_calls and not requests):
            question["tools"] = request.tools
            question |= given.format_unless_given(RECORDS) if has_calls else {}
        for response in responses * (
            request.choices if responses[0].get("failed") and len(responses) == 1 else 1
        ):
            yield given.sample(where, request.prompt, question | response, request.columns)


def _joined(given: Input, ids: set[str]) -> dict[str, _Request]:
    """The requests by id: from the given file, or from the one beside the output that has all."""
    if given.layout.batch_input:
        path = Path(given.layout.batch_input).expanduser()
        found = {path: _requests(path)}
        if lacking := ids - found[path].keys():
            raise InputError(f"{path} has no request with the custom_id {min(lacking)!r}.")
    else:
        found = {path: own for path, own in _requests_beside(given) if ids <= own.keys()}
    if not found:
        given.note(
            "The batch's input was not found, so each request is a question of its own, without "
            "text. Name the input with --batch-input."
        )
        return {}
    (path, requests), *others = found.items()
    for other, own in others:
        if any(own[id].prompt != requests[id].prompt for id in ids):
            raise InputError(
                f"Both {path} and {other} could be this batch's input. Name one with --batch-input."
            )
    given.files[path] = None
    absent = len(requests) - len(ids)
    given.note(
        f"The questions are from {path.name}."
        + f" {absent} of its {len(requests)} requests are not in the output." * bool(absent)
    )
    return requests


def _requests_beside(given: Input) -> Iterator[tuple[Path, dict[str, _Request]]]:
    if isinstance(given.source, Path):
        for path in sorted(given.source.parent.glob("*.jsonl*")):
            with suppress(InputError):  # any other kind of file
                yield path, _requests(path)


def _requests(path: Path) -> dict[str, _Request]:
    requests = {}
    for position, (where, row) in enumerate(read_rows(path)):
        with shaped_as(where, "a batch's request"):
            body = row["body"]
            prompt = body.get("messages") or body.get("input") or body["prompt"]
            columns = {**(body.get("metadata") or {}), **row}
            del columns["body"]
            # A provider's own tools, such as a web search, are carried out before the reply.
            own = [tool for tool in body.get("tools") or () if tool.get("type") == "function"]
            how = {name: body.get(name) for name in ("tool_choice", "parallel_tool_calls")}
            tools = {"tools": own, **how} if own else {}
            key = digest(body.get("instructions"), prompt, tools)
            request = _Request(
                position, key, last_question(prompt), int(body.get("n") or 1), columns, tools
            )
            requests[str(row["custom_id"])] = request
    return requests


def _responses(given: Input, row: Mapping[str, Any]) -> list[dict[str, Any]]:
    response = row["response"] or {}
    body, status = response.get("body") or {}, int(response.get("status_code") or 200)
    if (error := row.get("error") or body.get("error")) or status != 200 or not body:
        while isinstance(error, dict):  # vLLM nests one error in another
            error = error.get("message") or error.get("error") or error.get("code")
        return [failure(error or body.get("message") or f"status {status}, without a reply")]
    given.writers.update(filter(None, [body.get("model")]))
    return list(map(_values, completions(body))) or [failure("no choices in the reply")]


def _values(found: Candidate) -> dict[str, Any]:
    if found.failed:
        return failure(found.error)
    ended = {"cut": found.cut, "finish_reason": found.finish_reason}
    return {"response": found.message or found.text, "token_count": found.token_count, **ended}
