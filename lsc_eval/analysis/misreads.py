"""Signs that answers are being misread. This may see the reference; extraction never does."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lsc_eval.answers import FALLBACK, can_be_answered, ends_on, proper, rounds_to
from lsc_eval.core.results import Result
from lsc_eval.scoring.scorers import reference_answers

log = logging.getLogger(__name__)

MANY = 0.25
MANY_UNROUNDED = 0.1  # a wrong number seldom rounds to the right one by chance
MAX_CHECKED = 1000  # wrong responses or references, which is plenty for a share
EXAMPLE_LENGTH = 160
PATTERN = "--answer-pattern can say where the answer stands"
IN_SENTENCES = "For answers in whole sentences, use --metrics contains"
BY_A_JUDGE = "A judge can read them, with --judge-answers, or grade them, with --judges correct."


@dataclass(frozen=True)
class Misread:
    """A warning. Only its example quotes a response, so the message can be published."""

    message: str
    example: str


def _only_reasoning(result: Result, index: int) -> bool:
    candidate = result.candidates[index]
    return bool(candidate.text.strip()) and not proper(candidate, result.question).strip()


class Misreads:
    """Counts, among finished responses, those whose answer is missing, guessed or suspect."""

    def __init__(self, results: Iterable[Result] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._expected = ""
        self._advice = f"Check --answer-format, or else {PATTERN}."
        for result in results:
            self.add(result)

    def add(self, result: Result) -> None:
        question = result.question
        finished = [
            index
            for index, one in enumerate(result.candidates)
            if not (one.cut or one.failed or one.refused)  # a refusal has no answer to misread
        ]
        if not question.has_short_answer:
            self.counts["long"] += len(finished)
            for index in (i for i in finished if _only_reasoning(result, i)):
                self._note("no reply", result, index)
            return
        labelled = bool(result.reference.labels)
        if labelled or result.deciding_metric(("exact_match", "contains")) == "contains":
            self._advice = f"Only votes and consistency rest on them here; {PATTERN}."
        elif question.answer_format == "text":
            self._advice = f"{IN_SENTENCES}, or else {PATTERN}."
        self._check_reference(result)
        golds = None
        self.counts["finished"] += len(finished)
        self.counts["judged"] += any(one.judge_answer is not None for one in result.candidates)
        for index in finished:
            if result.answers[index] is None:
                kind = "thinking" if _only_reasoning(result, index) else "missing"
                self._note(kind, result, index)
            elif result.marks[index] == FALLBACK:
                self._note("guessed", result, index)
            wrong = not labelled and result.metrics[index].get("exact_match") == 0
            if wrong and self.counts["wrong"] < MAX_CHECKED:
                self.counts["wrong"] += 1
                golds = golds or reference_answers(question, result.reference)
                if ends_on(result.candidates[index], question, golds):
                    self._note("suspect", result, index)
                if answer := result.answers[index]:
                    self.counts["missed"] += 1
                    if rounds_to(answer, golds, question.answer_format):
                        self._note("unrounded", result, index)

    def _check_reference(self, result: Result) -> None:
        question, accepted = result.question, result.reference.accepted
        by_answer = result.deciding_metric(("exact_match",)) and not result.reference.labels
        if not (accepted and by_answer) or self.counts["references"] >= MAX_CHECKED:
            return
        self.counts["references"] += 1
        if not any(can_be_answered(text, question, result.candidates) for text in accepted):
            self.counts["unfit"] += 1
            self._examples.setdefault(
                "unfit", f"Question {question.id!r} has {accepted[0][:EXAMPLE_LENGTH]!r}."
            )
            self._expected = (
                f"the format {question.answer_format}. Check --answer-format and the references."
                if question.answer_pattern is None
                else "the answer pattern. Check --answer-pattern, and whether a spreadsheet has "
                "rewritten the references, as it turns 05/01/2021 into 5/1/2021."
            )

    def _note(self, kind: str, result: Result, index: int) -> None:
        self.counts[kind] += 1
        if kind not in self._examples:
            end, answer = result.candidates[index].text[-EXAMPLE_LENGTH:], result.answers[index]
            read = "no answer" if answer is None else repr(answer[:EXAMPLE_LENGTH])
            self._examples[kind] = (
                f"A response to question {result.question.id!r} ends {end!r}, read as {read}."
            )

    def __iter__(self) -> Iterator[Misread]:
        counts, finished, examples = self.counts, self.counts["finished"], self._examples
        if counts["unfit"] > MANY * counts["references"]:
            yield Misread(
                f"{counts['unfit'] / counts['references']:.0%} of the references cannot be answers "
                f"of {self._expected}",
                examples["unfit"],
            )
        if counts["thinking"] > MANY * finished:
            yield Misread(
                f"{counts['thinking'] / finished:.0%} of the responses never leave their "
                "reasoning and do not end on a stated answer, so they have none. They are not "
                "marked as cut: the model stopped there, or the text was ended or saved too early.",
                examples["thinking"],
            )
        if counts["no reply"] > MANY * counts["long"]:
            yield Misread(
                f"{counts['no reply'] / counts['long']:.0%} of the responses never leave their "
                "reasoning, so selectors that compare replies see them as blank. If they end on "
                "a short answer, give its --answer-format.",
                examples["no reply"],
            )
        if counts["missing"] + counts["guessed"] > MANY * finished:
            shares = {
                "missing": "have no answer",
                "guessed": "mark no answer, so their last result was taken as a fallback",
            }
            said = [f"{counts[k] / finished:.0%} {fact}" for k, fact in shares.items() if counts[k]]
            yield Misread(
                f"Of the finished responses, {' and '.join(said)}. {self._advice}"
                + ("" if counts["judged"] else f" {BY_A_JUDGE}"),
                examples[max(shares, key=counts.__getitem__)],
            )
        if 2 * counts["suspect"] > counts["wrong"]:
            yield Misread(
                f"{counts['suspect']} of {counts['wrong']} responses that were marked wrong end on "
                f"the reference, so their answers may be misread. {self._advice}",
                examples["suspect"],
            )
        if counts["unrounded"] > MANY_UNROUNDED * counts["missed"]:
            yield Misread(
                f"{counts['unrounded']} of {counts['missed']} answers that were marked wrong are "
                "the reference before rounding. --tolerance 0.02 accepts a number within 2% of it.",
                examples["unrounded"],
            )

    def log(self, task: str) -> None:
        for misread in self:
            log.warning("%s: %s %s", task, misread.message, misread.example)
