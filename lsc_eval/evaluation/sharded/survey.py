"""The first pass: each shard is checked on its own, and then the shards against each other."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from lsc_eval.core.errors import InputError
from lsc_eval.core.values import Array, Question, digest
from lsc_eval.evaluation.sharded.checkpoints import Checkpoints
from lsc_eval.inputs.generations import Generations
from lsc_eval.inputs.options import TaskOptions
from lsc_eval.inputs.rows import read_rows

FACTS, MARKS = "facts.json", "marks.npy"
ONE_SHARD = "Under --ray, all responses to a question must lie in one shard."


@dataclass
class Survey:
    """`content` is the file's digest, and `key` names the survey among the checkpoints.
    `numbered` questions have no id, and `most` is the largest number of responses."""

    content: str
    key: str
    rows: int
    questions: int = 0
    numbered: int = 0
    most: int = 0
    index_base: int | None = None
    kinds: set[str] = field(default_factory=set)
    brought: set[str] = field(default_factory=set)
    writers: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    advice: str | None = None


_SURVEY = TypeAdapter(Survey)


def content_of(shard: Path) -> str:
    with shard.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _id(question: Question) -> int:
    return int(digest(question.id)[:16], 16)


def _wording(question: Question) -> int:
    return int(digest(question.text.strip(), question.choices)[:16], 16)


_MARKERS = (_id, _wording)  # 64 bits of each, so that the driver can hold those of all questions


@dataclass(frozen=True)
class Surveyor:
    options: TaskOptions
    checkpoints: Checkpoints

    def read(self, shard: Path) -> Generations:
        return Generations(shard, self.options.columns, self.options.answers)

    def __call__(self, shard: Path) -> Survey:
        with self.checkpoints.working_on(shard):
            return self._survey(shard)

    def _survey(self, shard: Path) -> Survey:
        options, content = self.options, content_of(shard)
        layout = [group.model_dump(mode="json") for group in (options.columns, options.answers)]
        key = self.checkpoints.key(content, shard.name, layout, options.scoring.metrics)
        if not self.checkpoints.has(key):
            with self.checkpoints.making(key) as draft:
                survey = Survey(content, key, sum(1 for _ in read_rows(shard)))
                if survey.rows:
                    self._look_into(shard, survey, draft)
                if content_of(shard) != content:
                    raise changed(shard)
                (draft / FACTS).write_bytes(_SURVEY.dump_json(survey))
        return _SURVEY.validate_json((self.checkpoints.folder / key / FACTS).read_bytes())

    def _look_into(self, shard: Path, survey: Survey, draft: Path) -> None:
        found, marks = self.read(shard), []
        if found.grader or list(found.input.files) != [shard]:
            raise InputError(f"{shard} is another tool's output, which --ray does not take.")
        for _, _, one in found:
            marks.append([marker(one.question) for marker in _MARKERS])
            survey.most = max(survey.most, len(one.candidates))
        np.save(draft / MARKS, np.array(marks, np.uint64))
        survey.questions, survey.numbered = len(marks), found.input.numbered
        survey.kinds, survey.brought = found.kinds[None], found.brought
        survey.writers, survey.index_base = found.input.writers, found.indices.base()
        survey.notes, survey.advice = found.notes, found.why_unscored(self.options.scoring.metrics)

    def check_together(self, surveys: dict[Path, Survey]) -> None:
        """Refuse what would be read otherwise if the shards were one file."""
        each = surveys.values()
        numbered = sum(survey.numbered for survey in each)
        if 0 < numbered < sum(survey.questions for survey in each):
            without = next(shard for shard, survey in surveys.items() if survey.numbered)
            named = next(shard for shard, own in surveys.items() if own.numbered < own.questions)
            raise InputError(
                f"{without} has questions that go by their number, and {named} has questions with "
                "ids. Under --ray, give every question an id or none, and name it with --id-column."
            )
        if len({survey.index_base for survey in each}) > 1:
            raise InputError(
                "The shards do not all show whether a reference counts the options from 0 or "
                "from 1. Say which with --index-base."
            )
        for first, second, id in () if numbered else self._repeats(surveys, _id):
            raise InputError(f"{second}: the id {id!r} is already used on {first}. {ONE_SHARD}")
        # Rows of one response each may be grouped by their question's words.
        by_wording = numbered and any(survey.rows > survey.questions for survey in each)
        if by_wording or all(survey.most == 1 for survey in each):
            for first, second, _ in self._repeats(surveys, _wording):
                raise InputError(f"{second}: this question is also on {first}. {ONE_SHARD}")

    def _repeats(
        self, surveys: dict[Path, Survey], marker: Callable[[Question], int]
    ) -> Iterator[tuple[str, str, str]]:
        """Two places in different shards, and the second's id."""

        def marks(shard: Path) -> Array:
            both = np.load(self.checkpoints.folder / surveys[shard].key / MARKS)
            return np.unique(both[:, _MARKERS.index(marker)])

        def place(shard: Path, mark: int) -> tuple[str, Question]:
            rows = ((where, one.question) for _, where, one in self.read(shard))
            return next(row for row in rows if marker(row[1]) == mark)

        for mark in _twice(list(map(marks, surveys))):
            holders = (shard for shard in surveys if mark in marks(shard))
            (first, one), (second, other) = (place(next(holders), int(mark)) for _ in range(2))
            if one.id == other.id if marker is _id else one.text.strip():
                yield first, second, other.id


def _twice(marks: Sequence[Array]) -> Array:
    (joined := np.concatenate(marks)).sort()
    return np.unique(joined[1:][joined[1:] == joined[:-1]])


def changed(shard: Path) -> InputError:
    return InputError(f"{shard} changed while it was read. Run the command again when it is whole.")
