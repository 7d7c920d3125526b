"""What was served, as rows that `select` reads."""

import logging
import os
from functools import partial
from pathlib import Path

from lsc_eval.answers.formats import RECORDS
from lsc_eval.core.exact_json import dumps
from lsc_eval.core.values import Selection
from lsc_eval.inputs.chat import last_question, message_columns
from lsc_eval.serving.bodies import Call, Json

log = logging.getLogger(__name__)

READING = ("answer_format", "answer_pattern", "language", "schema", "vote_on", "choices")
OFFER = ("tools", "tool_choice", "parallel_tool_calls")


class Recording:
    """It adds to the file. A new one is its owner's alone, since it holds prompts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._append(b"")

    def add(self, call: Call, choice: Selection, reply: Json) -> None:
        """A row that cannot be written does not cost the caller its reply."""
        try:
            self._append(f"{dumps(_row(call, choice, reply))}\n".encode())
        except OSError as error:
            log.error("%s is missing from %s: %s", reply["id"], self.path, error.strerror)

    def _append(self, data: bytes) -> None:
        with open(self.path, "ab", 0, opener=partial(os.open, mode=0o600)) as file:
            if (written := file.write(data)) < len(data):  # half a row would spoil the file
                file.truncate(file.tell() - written)
                raise OSError(0, "The disk is full")


def _row(call: Call, choice: Selection, reply: Json) -> Json:
    options, candidates = call.options, choice.candidates
    row = {"id": reply["id"], "question": last_question(call.messages)}
    row |= {"answer_format": "none"} | {name: options[name] for name in READING if name in options}
    if "choices" in options and row["answer_format"] != "choice":
        row["answer_format"] = "label"
    if call.is_structured or choice.tool_calls or options.get("vote_on"):
        row["answer_format"] = RECORDS
    if "tools" in options or choice.tool_calls:
        row["tools"] = {name: options[name] for name in OFFER if name in options}
    return row | {
        "responses": choice.responses,
        **message_columns(candidates),
        "cut": [one.cut for one in candidates],
        "failed": [one.failed for one in candidates],
        "errors": [one.error for one in candidates],
        "token_counts": [one.token_count for one in candidates],
        "served": {"created": reply["created"], "messages": call.messages, **reply["consensus"]},
    }
