"""`judge_answers`: the judge reads the responses that mark no answer. It sees no reference."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from lsc_eval.answers import proper
from lsc_eval.answers.judged import as_answer, is_unmarked
from lsc_eval.core.exact_json import encodable
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import Candidate, Question, ResponseSet
from lsc_eval.scoring.judges.client import DEFAULT_JUDGES, Case, Judge
from lsc_eval.scoring.judges.rubric import Rubric
from lsc_eval.scoring.judges.sorter import CAPPED

READINGS = "readings by the judge (the rules' own stand in their place)"
INSTRUCTIONS = (
    "Copy the final answer that the response gives, as briefly as you can, with any sign, unit "
    "or scale. Do not answer the question yourself, and do not correct the response. If the "
    'response gives no answer, reply with "".'
)
EXAMPLES = (
    ("How many legs has a spider?", "Spiders have 6 legs, in 3 pairs.", "6"),
    ("What was the profit in 2019?", "The report covers only 2020, so I cannot tell.", ""),
    ("Is the red bar taller?\nA. yes\nB. no", "The red bar is the shortest of the 3.", "no"),
    ("Who painted Guernica?", "Guernica was painted by Joan Miró in 1937, in Paris.", "Joan Miró"),
)


class _AnswerRubric(Rubric):
    """Its verdict is a text. Small judges need the examples, or they answer for themselves."""

    def messages(self, material: Mapping[str, Any]) -> list[dict[str, str]]:
        system, asked = super().messages(material)
        shown = []
        for question, response, answer in EXAMPLES:
            shown.append(super().messages({"question": question, "response": response})[1])
            reply = json.dumps({"answer": answer}, ensure_ascii=False)
            shown.append({"role": "assistant", "content": reply})
        return [system, *shown, asked]

    def _score(self, verdict: Any) -> Any:
        return "" if verdict is None else encodable(str(verdict).strip())

    def scaled(self, verdict: Any) -> Any:
        return verdict


RUBRIC = _AnswerRubric(
    metric="answer",
    model=DEFAULT_JUDGES[0],
    instructions=INSTRUCTIONS,
    shows=["question", "response"],
    verdict="answer",
    schema={
        "type": "object",
        "properties": {"answer": {"type": ["string", "number", "null"]}},
        "required": ["answer"],
        "additionalProperties": False,
    },
)


def _case(candidate: Candidate, question: Question) -> Case:
    options = [f"{a}. {text}" for a, text in zip(ascii_uppercase, question.choices, strict=False)]
    asked = "\n".join([question.stem or question.text, *options])
    return RUBRIC, {"question": asked, "response": proper(candidate, question).strip()}


class JudgeReader:
    """Gives candidates their `judge_answer`. Where the judge fails, the rules' reading stands."""

    def __init__(self, judge: Judge) -> None:
        self.judge, self.name = judge, judge.model_for(RUBRIC)
        if not judge.capped:
            judge.check_access(RUBRIC)

    def calls_needed(self, sets: Sequence[ResponseSet]) -> int:
        return len(self.judge.missing(list(_cases(sets).values())))

    def read(self, sets: Sequence[ResponseSet], tally: Tally) -> list[ResponseSet]:
        cases, before = _cases(sets), self.judge.usage.copy()
        found = self.judge.verdicts(list(cases.values()), may_all_fail=True) if cases else []
        tally.counts.update({f"judge_{k}": n for k, n in (self.judge.usage - before).items()})
        errors, readings = tally.errors[READINGS], {}
        for (number, index), reading in zip(cases, found, strict=True):
            candidate, question = sets[number].candidates[index], sets[number].question
            if reading is None:
                errors.update(self.judge.reasons([cases[number, index]]) or [CAPPED])
            elif reading and as_answer(reading, candidate, question) is None:
                errors[f"The reading is no answer in the format {question.answer_format}."] += 1
            else:
                readings[number, index] = reading
        read = []
        for number, one in enumerate(sets):
            own = enumerate(one.candidates)
            candidates = [replace(c, judge_answer=readings.get((number, i))) for i, c in own]
            read.append(replace(one, candidates=candidates))
        return read


def _cases(sets: Sequence[ResponseSet]) -> dict[tuple[int, int], Case]:
    """By the numbers of the set and of its response."""
    return {
        (number, index): _case(candidate, one.question)
        for number, one in enumerate(sets)
        for index, candidate in enumerate(one.candidates)
        if is_unmarked(candidate, one.question)
    }
