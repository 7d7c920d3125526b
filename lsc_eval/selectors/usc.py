"""Universal Self-Consistency (Chen et al., arXiv 2311.17311): the model names the winner."""

import re
from dataclasses import replace

from lsc_eval.answers.thinking import visible
from lsc_eval.core.values import Selection
from lsc_eval.selectors.declarations import selector
from lsc_eval.selectors.pool import Pool, needs

MAX_TOKENS = 256
_NUMBER = r"(?:response|path)[\s#*\[(]*(?:number\s)?(\d{1,4})\b"
_VERDICT = re.compile(
    rf"consistent\b[^.\n]{{0,60}}?\b(?:is|:)[\s:*\"]*(?:{_NUMBER}|(\d{{1,4}})\b(?![.,]?\d))"
    rf"|{_NUMBER}\W{{0,3}}\s*is the most",
    re.IGNORECASE,
)


def prompt(pool: Pool) -> str:
    def quoted(text: str) -> str:  # so that no response can pose as another's heading
        return "\n".join(f"> {line}" for line in text.strip().splitlines()) or ">"

    earlier = "".join(
        f"{one.role.title()}:\n{quoted(one.content or one.refusal)}\n\n"
        for one in pool.question.history
    )
    listed = "\n\n".join(f"Response {n}:\n{quoted(t)}" for n, t in enumerate(pool.texts, 1))
    return (
        f"{earlier}Question:\n{quoted(pool.question.text)}\n\n{listed}\n\n"
        f"Which of these {len(pool)} responses reaches the conclusion that most of the others "
        'share? Reply in the form "The most consistent response is Response N."'
    )


def read_choice(reply: str, count: int) -> int | None:
    """The index that the reply names, if it names exactly one that exists."""
    reply = visible(reply).strip()
    if verdict := _VERDICT.search(reply):
        named = set(filter(None, verdict.groups()))
    else:
        named = set(re.findall(_NUMBER, reply, re.I) or re.findall(r"^\W?(\d{1,4})\W?$", reply))
    number = int(named.pop()) if len(named) == 1 else 0
    return number - 1 if 1 <= number <= count else None


@selector("asks a language model which response is the most consistent")
@needs("generator")
def usc(pool: Pool, template: str | None = None) -> Selection:
    """The need `generator` has asked the model, with the user's `template` or else our prompt."""
    index = 0 if len(pool) == 1 else read_choice(pool.reply or "", len(pool))
    return replace(pool.choose(0), fallback=True) if index is None else pool.choose(index)
