"""Judging results, during a run or later. Earlier verdicts are never lost."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lsc_eval.answers import proper
from lsc_eval.backends.models import Models
from lsc_eval.core.errors import InputError, Unavailable
from lsc_eval.core.results import Classes, Result, RunInfo, in_largest_class
from lsc_eval.core.secrets import OPENAI_URL
from lsc_eval.core.tally import commonest
from lsc_eval.core.values import Question
from lsc_eval.inputs.option_groups import JudgeOptions

if TYPE_CHECKING:
    from lsc_eval.scoring.judges.answer_reader import JudgeReader
    from lsc_eval.scoring.judges.client import Judge
    from lsc_eval.scoring.judges.rubric import Rubric
    from lsc_eval.scoring.judges.sorter import JudgeSorter

log = logging.getLogger(__name__)

NO_JUDGE = (
    "No judge is configured (OPENAI_API_KEY, judge_url or judge_local), so %s will be unscored. "
    "`lsc-eval judge FOLDER` fills that in later."
)

NO_VERDICT = "⚠ No verdict for {}: "

Target = tuple[int, int | None]
"""The number of a result, and of its response; None where the judge sees all responses."""


def load_rubrics(names: Sequence[str]) -> list["Rubric"]:
    if not names:
        return []
    from lsc_eval.scoring.judges.rubric import Rubric  # it imports slowly

    return list(map(Rubric.load, names))


def open_judge(options: JudgeOptions, models: Models) -> "Judge":
    from lsc_eval.scoring.judges.client import Judge  # it imports slowly

    if not options.has_judge:
        raise InputError(
            f"No judge is configured. Set {options.judge_key_env}, or give --judge-url or "
            "--judge-local."
        )
    return Judge(options, models.store, models.spending, models.encoder, models.progress)


def open_sorter(options: JudgeOptions, models: Models) -> "JudgeSorter":
    """The judge that the options name, or else the user's own model, or else the default judge."""
    from lsc_eval.scoring.judges.client import Judge
    from lsc_eval.scoring.judges.sorter import JudgeSorter

    named = options.judge_model or options.judge_url or options.judge_local
    if own := None if named else models.generator:
        return JudgeSorter(
            Judge(options, models.store, models.spending, models.encoder, models.progress, own)
        )
    if not options.has_judge:
        raise Unavailable(
            "there is no model to group the responses. Name one with --model, --judge-url or "
            f"--judge-local, or set {options.judge_key_env}."
        )
    sorter = JudgeSorter(open_judge(options, models))
    if not sorter.judge.capped:
        sorter.judge.check_access(sorter.rubric)
    return sorter


def open_reader(options: JudgeOptions, models: Models) -> "JudgeReader":
    from lsc_eval.scoring.judges.answer_reader import JudgeReader

    if not _may_use_the_key(options, models):
        raise InputError("Name the judge that reads answers, with --judge-model or --judge-local.")
    return JudgeReader(open_judge(options, models))


def _may_use_the_key(options: JudgeOptions, models: Models) -> bool:
    """A key that is set for another server's sake is not sent to OpenAI unasked."""
    given = options.model_fields_set - {"judge_answers"}
    asked = any(name.startswith("judge_") for name in given)
    return asked or (models.server_url or OPENAI_URL).rstrip("/") == OPENAI_URL


class Judging:
    """Some rubrics and their judge. Without a judge their metrics are unscored."""

    def __init__(self, names: Sequence[str], client: "Judge | None", judge_all: bool) -> None:
        self.rubrics, self.client = load_rubrics(names), client
        self.judge_all, self.usage = judge_all, Counter[str]()
        self.judges: dict[str, str | None] = {}
        self.unjudged: dict[str, int] = {}
        self.reasons: dict[str, Counter[str]] = {}

    @classmethod
    def during_a_run(cls, options: JudgeOptions, models: Models) -> "Judging":
        """Before sampling: say that there is no judge, or make sure that it answers."""
        judges = options.judges and _may_use_the_key(options, models) and options.has_judge
        client = open_judge(options, models) if judges else None
        judging = cls(options.judges, client, options.judge_all)
        if judging.client and not judging.client.capped:
            judging.client.check_access(judging.rubrics[0])
        elif judging.rubrics and not judging.client:
            log.warning(NO_JUDGE, " and ".join(rubric.metric for rubric in judging.rubrics))
        return judging

    def judge(self, results: Sequence[Result], info: RunInfo) -> list[Result]:
        """The results with the rubrics' metrics. `info` says who has judged them before."""
        targets = [list(self._targets(rubric, results)) for rubric in self.rubrics]
        cases = self._cases(results)
        verdicts = iter(self._verdicts(cases))
        judged = list(results)
        for rubric, own in zip(self.rubrics, targets, strict=True):
            found = {target: next(verdicts) for target in own}
            if self.client:
                self.reasons[rubric.metric] = self.client.reasons(
                    [c for c in cases if c[0] is rubric]
                )
            judged = self._apply(rubric, judged, found, info.judges.get(rubric.metric))
        deciding = self.noted_in(info).deciding
        return [result.credited(deciding) for result in judged]

    def calls_needed(
        self,
        results: Sequence[Result],
        unsampled: Sequence[tuple[Question, int]],
        selectors: int,
        open_choices: int,
    ) -> int:
        """Without retries, and at most: for these results, for questions that will have so many
        responses, and for choices in the results that are still to be made."""
        if self.client is None:
            return 0
        calls = len(self.client.missing(self._cases(results)))
        for rubric in self.rubrics:
            if rubric.groups:
                calls += sum(not question.has_short_answer for question, _ in unsampled)
            elif self.judge_all:
                calls += sum(count for _, count in unsampled)
            else:
                calls += open_choices + sum(min(count, selectors) for _, count in unsampled)
        return calls

    def _cases(self, results: Sequence[Result]) -> list[tuple["Rubric", dict[str, Any]]]:
        """What there is to judge. The client then knows who will judge it."""
        cases = []
        for rubric in self.rubrics:
            own = [(rubric, _material(results[n], i)) for n, i in self._targets(rubric, results)]
            if self.client:
                self.client.settle_default(own)
            cases += own
        return cases

    def noted_in(self, info: RunInfo) -> RunInfo:
        counts, unjudged = dict(info.counts), info.unjudged | self.unjudged
        for name, used in self.usage.items():
            counts[f"judge_{name}"] = counts.get(f"judge_{name}", 0) + used
        if self.client:
            counts["judge_unscored"] = sum(unjudged.values())
        deciding = [*info.deciding, *(r.metric for r in self.rubrics if r.correctness)]
        changes: dict[str, Any] = {"judges": info.judges | self.judges, "unjudged": unjudged}
        outdated = tuple(map(NO_VERDICT.format, self.reasons))
        changes["notes"] = [note for note in info.notes if not note.startswith(outdated)]
        changes["notes"] += [
            NO_VERDICT.format(m) + commonest(r) for m, r in self.reasons.items() if r
        ]
        return replace(info, counts=counts, deciding=list(dict.fromkeys(deciding)), **changes)

    def _targets(self, rubric: "Rubric", results: Sequence[Result]) -> Iterator[Target]:
        for number, result in enumerate(results):
            if not rubric.groups:
                indices = range(len(result.candidates)) if self.judge_all else sorted(result.chosen)
                yield from ((number, i) for i in indices if not result.candidates[i].failed)
            elif _arrived(result) and not result.question.has_short_answer:  # answers give classes
                yield number, None

    def _verdicts(self, cases: Sequence[tuple["Rubric", dict[str, Any]]]) -> list[Any]:
        if self.client is None:
            return [None] * len(cases)
        before = self.client.usage.copy()
        verdicts = self.client.verdicts(cases)
        self.usage += self.client.usage - before
        return verdicts

    def _apply(
        self, rubric: "Rubric", results: list[Result], found: dict[Target, Any], earlier: str | None
    ) -> list[Result]:
        metric, model = rubric.metric, self.client.model_for(rubric) if self.client else None
        missing = sum(verdict is None for verdict in found.values())
        keep = earlier == model
        # One metric never mixes two judges, so a new one takes over only once it has had its say.
        if earlier and not keep and missing:
            if missing == len(found) or (self.client and self.client.capped):
                log.warning(
                    "%s has not judged everything, so %s stays %s's.", model, metric, earlier
                )
                return results
        judged, unjudged = [], 0
        for number, result in enumerate(results):
            blank: list[Any] = [None] * len(result.candidates)
            if not rubric.groups:
                values = [scores.get(metric) for scores in result.metrics] if keep else blank
                for index in (i for i in range(len(blank)) if (number, i) in found):
                    values[index] = (
                        values[index] if found[number, index] is None else found[number, index]
                    )
                    unjudged += values[index] is None
                result = result.with_metric(metric, values)
            elif (number, None) in found:
                if classes := found[number, None]:
                    of = dict(zip(arrived := _arrived(result), classes, strict=True))
                    classes = [arrived[of[i]] if i in of else None for i in range(len(blank))]
                    result = _grouped(result, classes, metric)
                elif earlier and not keep:
                    result = _grouped(result, blank, metric)
                else:  # classes from this judge, or from another rubric, stay
                    for name in (metric, "consistency"):
                        result = result.with_metric(name, [m.get(name) for m in result.metrics])
                unjudged += result.metrics[0][metric] is None
            judged.append(result)
        self.judges[metric], self.unjudged[metric] = model, unjudged
        return judged


def _arrived(result: Result) -> list[int]:
    """A sample that failed is in no class, and the judge is not shown it."""
    return [index for index, candidate in enumerate(result.candidates) if not candidate.failed]


def _grouped(result: Result, classes: Classes, metric: str) -> Result:
    shares = in_largest_class(classes)
    result = replace(result, classes=classes)
    return result.with_metric(metric, shares).with_metric("consistency", shares)


def _material(result: Result, index: int | None) -> dict[str, Any]:
    question, reference = result.question, result.reference
    shown = _arrived(result) if index is None else [index]
    texts = [proper(result.candidates[i], question) for i in shown]
    return {
        "question": question.text,
        "reference": reference.text,
        "references": list(dict.fromkeys(filter(None, (reference.text, *reference.aliases)))),
        "wrong_answers": list(reference.wrong),
        **({"responses": texts} if index is None else {"response": texts[0]}),
    }
