"""From a server's reply to the candidates of a job."""

from dataclasses import replace

from lsc_eval.answers import thinking
from lsc_eval.backends.server.failures import SHOWN_CHARACTERS
from lsc_eval.core.exact_json import encodable
from lsc_eval.core.messages import Message
from lsc_eval.core.requests import Job
from lsc_eval.core.values import Candidate
from lsc_eval.inputs.completions import Json, completions, words


def read_reply(reply: Json, job: Job) -> list[Candidate]:
    """At least one, and no more than the job asks for."""
    try:
        found = [_as_asked(own, job) for own in completions(reply, len(job.numbers))]
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        found = []
    if not found:
        error = encodable(f"The reply holds no response: {words(reply)}")
        found = [Candidate.failure(error, 200)] * len(job.numbers)
    return [replace(own, error=own.error and own.error[:SHOWN_CHARACTERS]) for own in found]


def _as_asked(found: Candidate, job: Job) -> Candidate:
    """With what only the job knows: its stop strings, and whether the model was to reason."""
    message = found.message
    if message and (message.calls or message.refuses):
        return found
    said = message.content if message else found.text
    has_reasoning = bool(message and message.reasoning) or thinking.visible_start(said) != 0
    if message and said and job.prompt.thinking and found.cut and not has_reasoning:
        # The server's template opened the block, and the model never closed it.
        unfinished = Message.of(message.as_json() | {"content": "", "reasoning_content": said})
        return replace(found, text=unfinished.whole_text, message=unfinished)
    if (position := thinking.stop_position(said, job.settings.stop)) is None:
        return found
    message = message and message.saying(said[:position])
    text = message.whole_text if message else said[:position]
    return replace(found, text=text, message=message, cut=False, finish_reason=None)
