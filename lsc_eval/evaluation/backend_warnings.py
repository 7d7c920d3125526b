"""What a run's samples show about its back end, for the report.

It comes from the samples alone, so a run that finds those in the store says the same.
"""

from collections.abc import Iterator, Sequence

from lsc_eval.answers.thinking import visible_start
from lsc_eval.core.tally import Tally, commonest
from lsc_eval.core.values import Candidate, Prompt


def observe(candidates: Sequence[Candidate], prompts: Sequence[Prompt], tally: Tally) -> None:
    tally.count_errors("samples", candidates)
    for candidate, prompt in zip(candidates, prompts, strict=False):
        if not candidate.failed:
            tally.omitted.update(candidate.omitted)
        if prompt.turns and not candidate.failed:
            parsed = bool(candidate.message and candidate.message.reasoning)
            thought = parsed or bool(candidate.hidden_tokens) or visible_start(candidate.text) != 0
            tally.thinking[prompt.thinking, thought] += 1


def backend_warnings(tally: Tally, sampled: bool, asked_to_reason: bool) -> Iterator[str]:
    for what, errors in tally.errors.items():
        if errors:
            again = ", and the next run asks for them again" if sampled else ""
            yield f"⚠ {errors.total()} {what} failed{again}: {commonest(errors)}"
    if drawing := " and ".join(sorted(tally.omitted & {"temperature", "top_p"})):
        yield f"⚠ The model refused {drawing}, so its own default applied in place of ours."
    if others := sorted(tally.omitted - {"temperature", "top_p"}):
        yield f"The server refused, and ran without: {', '.join(others)}."
    if lacking := tally.counts["no_probabilities"]:
        yield (
            f"⚠ {lacking} choices were not made, because a response lacks the token probabilities "
            "that the selector needs. Give that selector an `encoder` to read the responses."
        )
    switched = tally.thinking
    if switched[True, False] and not switched[True, True]:
        yield "⚠ enable_thinking had no effect: no response shows any reasoning."
    if switched[False, True] > switched[False, False] and not asked_to_reason:
        yield (
            "⚠ The thinking switch had no effect: it is off, and the model reasons all the same. "
            "Give it room with enable_thinking or, on a server, set reasoning_effort."
        )
