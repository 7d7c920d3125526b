"""From a response to its answer, and from answers to classes and grades.

Reading takes three steps, which `extraction.py` joins:

1. Find the response proper: `messages.py`. In a bare text, `thinking.py` finds the reasoning, and
   `turn.py` what follows the end.
2. Find the marks that state an answer: `markers.py`.
3. Read the answer: `formats.py` has one object for each format. `numerals.py` gives a number its
   value, `terms.py` keeps whole what is tied to one, and `echoes.py` finds a sentence's result.

JSON has no marks: `records.py` reads a value or tool calls, and `fields.py` compares their parts.

`spans.py` says where in the response the value stands.

`equivalence.py` sorts answers into classes, and `grading.py` compares them with references. Both
compare the typed values of `values.py`, which each format parses its answers to, and send
expressions that differ in form through `math.py`.
"""

from lsc_eval.answers.equivalence import Classes, classify
from lsc_eval.answers.extraction import (
    FALLBACK,
    Answer,
    extract,
    find_answer,
    reference_answer,
    told_apart,
)
from lsc_eval.answers.grading import Grade, can_be_answered, contains, ends_on, grade, rounds_to
from lsc_eval.answers.messages import message_of, proper
from lsc_eval.answers.thinking import visible

__all__ = [
    "FALLBACK",
    "Answer",
    "Classes",
    "Grade",
    "can_be_answered",
    "classify",
    "contains",
    "ends_on",
    "extract",
    "find_answer",
    "grade",
    "message_of",
    "proper",
    "reference_answer",
    "rounds_to",
    "told_apart",
    "visible",
]
