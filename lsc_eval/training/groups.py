"""Training groups: responses to one question, labelled by which of them agree."""

import json
import logging
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from lsc_eval.answers import classify, find_answer, told_apart
from lsc_eval.answers.markers import unwrap_boxes
from lsc_eval.core.errors import InputError
from lsc_eval.core.values import Candidate, Question, fingerprint
from lsc_eval.inputs.formats import Input, read_lines
from lsc_eval.inputs.lines import Line, candidates_of, with_json_as_text
from lsc_eval.inputs.options import TaskOptions, checked_options

log = logging.getLogger(__name__)

SPLIT_SEED = 42
VALIDATION_SHARE = 0.1

Labelled = list[tuple[str, str]]
"""Responses, each with its label."""


@dataclass(frozen=True)
class Group:
    """`stem` is the bare question, by which a later run recognises it. Questions that share a
    `group`, such as a subject, are held out together."""

    question: str
    responses: tuple[str, ...]
    labels: tuple[str, ...]
    source: str = "custom"
    stem: str | None = None
    group: str | None = None

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.stem or self.question)

    def as_line(self) -> str:
        return json.dumps(asdict(self)) + "\n"


def read_groups(
    path: Path, options: TaskOptions | None = None, subsample: bool = False
) -> list[Group]:
    """From any file that `select` takes. Without `labels`, responses go by their answers."""
    options = options or checked_options()
    source = Input(path, options.columns, options.answers)
    groups, dropped = [], Counter[str]()
    for where, row in read_lines(source):
        line = Line.parse(where, with_json_as_text(row, source.answers))
        question = line.as_question("", source.answers)
        if not question.text.strip():
            raise InputError(f"{where}: training needs the question's text.")
        if not (line.labels or question.has_short_answer or all(line.failed or [False])):
            raise InputError(
                f"{where}: the responses have no `labels`. To label them by their answers, give "
                "--answer-format or --answer-pattern."
            )
        candidates = candidates_of(line.candidate_fields(where))
        pairs = (
            _labelled(line.labels, candidates)
            if line.labels
            else _answered(question, candidates, subsample)
        )
        if isinstance(pairs, str):
            dropped[pairs] += 1
            continue
        responses, labels = zip(*pairs, strict=True)
        stem = str(line.stem) if line.stem else None
        origin = str(line.source or "custom")
        groups.append(Group(question.text, responses, labels, origin, stem, question.group))
    reasons = ", ".join(f"{count} for {reason}" for reason, count in dropped.most_common())
    if not groups:
        raise InputError(
            f"{path} holds no groups. A group needs two responses that agree and one that does not."
            + f" Questions left out: {reasons}." * bool(reasons)
            + " --subsample thins out a dominant answer." * ("dominant answer" in dropped)
        )
    for note in source.columns.notes:
        log.warning("%s", note)
    if reasons:
        log.warning("%s: %d groups. Questions left out: %s.", path, len(groups), reasons)
    return groups


def _labelled(labels: Sequence[str | None], candidates: Sequence[Candidate]) -> Labelled | str:
    """The labelled responses, or why they are no group."""
    pairs = zip(candidates, labels, strict=True)
    kept = [(c.text, label) for c, label in pairs if label is not None and not c.failed]
    distinct = len({label for _, label in kept})
    if distinct == len(kept):
        return "no agreeing pair"
    return kept if distinct > 1 else "no disagreement"


def _answered(
    question: Question, candidates: Sequence[Candidate], subsample: bool
) -> Labelled | str:
    """The responses that `collect` would keep, or the filter that removed the question."""
    answers = told_apart([find_answer(candidate, question) for candidate in candidates])
    classes = classify(answers, question.answer_format).of
    if isinstance(kept := keep(classes, subsample, drop_singletons=False), str):
        return kept
    return [(unwrap_boxes(candidates[i].text), str(answers[classes[i] or 0])) for i in kept]


def split(groups: Sequence[Group]) -> tuple[list[Group], list[Group]]:
    """Training and validation groups. No question is on both sides, and no `group` is, unless
    there is only one."""
    if len({group.fingerprint for group in groups}) < 2:
        raise InputError("Training needs groups for at least two questions.")
    names = _tenth({group.group for group in groups if group.group})
    alone = {group.fingerprint for group in groups if not (names and group.group)}
    held_out = _tenth(alone) | {group.fingerprint for group in groups if group.group in names}
    return (
        [group for group in groups if group.fingerprint not in held_out],
        [group for group in groups if group.fingerprint in held_out],
    )


def in_order_of_epoch(groups: Sequence[Group], seed: int, epoch: int) -> list[Group]:
    return random.Random(f"{seed}/{epoch}").sample(groups, len(groups))


def _tenth(names: set[str]) -> set[str]:
    """At least one, but never all."""
    shuffled = sorted(names)
    random.Random(SPLIT_SEED).shuffle(shuffled)
    return set(shuffled[: min(len(names) - 1, max(1, round(VALIDATION_SHARE * len(names))))])


def keep(labels: Sequence[int | None], subsample: bool, drop_singletons: bool) -> list[int] | str:
    """The responses that pass the four filters, or the filter that removed the question."""
    kept = [index for index, label in enumerate(labels) if label is not None]
    if len(kept) < 2:
        return "no answers"
    counts = Counter(labels[index] for index in kept)
    if max(counts.values()) < 2:
        return "no agreeing pair"
    if drop_singletons:
        kept = [index for index in kept if counts[labels[index]] > 1]
        if len({labels[index] for index in kept}) < 2:
            return "singletons"
    top, size = counts.most_common(1)[0]
    others = len(kept) - size
    if size <= others:
        return kept
    if not subsample or others < 2:
        return "dominant answer"
    surplus = [index for index in kept if labels[index] == top][others:]
    return [index for index in kept if index not in surplus]
