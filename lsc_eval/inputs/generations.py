"""Generations made anywhere, as response sets."""

import hashlib
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from lsc_eval.core.errors import InputError
from lsc_eval.core.values import UNANSWERED, Question, Reference, ResponseSet, digest
from lsc_eval.inputs.as_sampled import restored
from lsc_eval.inputs.formats import Input, Source, read_lines
from lsc_eval.inputs.formats.lm_eval_log import LOG_KEY as LOG_KEY
from lsc_eval.inputs.indices import OptionIndices
from lsc_eval.inputs.lines import CandidateFields, Line, UniqueIds, candidates_of, with_json_as_text
from lsc_eval.inputs.option_groups import AnswerOptions, ColumnOptions
from lsc_eval.inputs.path_names import named_paths
from lsc_eval.inputs.spool import Spool

RunAndSeed = tuple[Any, Any] | None
"""Which of an earlier folder's runs a row belongs to; None in any other input."""
Row = tuple[RunAndSeed, str, ResponseSet]
"""With its run, and where it stands in the input."""

CHUNK_RESPONSES = 500
CHARACTERS_A_RESPONSE = 2000  # a longer one counts as several


class _Checked(NamedTuple):
    """A row whose candidates are not built yet. That is left to the process that evaluates it."""

    run: RunAndSeed
    where: str
    question: Question
    reference: Reference
    fields: CandidateFields
    as_sampled: Mapping[str, str] | None = None


class Chunk(NamedTuple):
    """Some rows of one run, starting `where`. They stay pickled until they are evaluated."""

    run: RunAndSeed
    where: str
    pickled: bytes

    def rows(self, indices: OptionIndices) -> Iterator[Row]:
        for run, where, question, reference, fields, as_sampled in pickle.loads(self.pickled):
            if not reference.labels:
                reference = indices.resolved(question, reference)
            found = ResponseSet(question, reference, candidates_of(fields))
            yield run, where, restored(where, found, as_sampled) if as_sampled else found


class Generations:
    """A file, or rows in memory, read once and checked. It can be gone through many times.

    `overruling` are keys that take the place of each row's own. `limit` applies to each run.
    `brought` says which of `reference`, `correct`, `labels`, `scores` and `token_logprobs` any
    row has. `counts` has each run's questions, and `sizes` its responses, of which a long one
    counts as several. The runs in `as_sampled` get back what their folder has `kept`.
    """

    def __init__(
        self,
        source: Source,
        layout: ColumnOptions,
        answers: AnswerOptions,
        *,
        from_run: bool = False,
        as_sampled: Iterable[RunAndSeed] = (),
        overruling: Mapping[str, Any] | None = None,
        check_references: bool = True,
        limit: int | None = None,
    ) -> None:
        self.input, self.from_run, self.limit = Input(source, layout, answers), from_run, limit
        self.overruling, self.kept = dict(overruling or {}), {r: set[str]() for r in as_sampled}
        self.kinds: dict[RunAndSeed, set[str]] = {}
        self.paths: dict[str, str | None] = {}  # with their languages, if any question has several
        self.counts, self.brought = Counter[RunAndSeed](), set[str]()
        self.indices = OptionIndices(None if from_run else layout.index_base)
        self.chunks, self.sizes = Spool[Chunk](), Counter[RunAndSeed]()
        for run, own in groupby(self._read(check_references), lambda row: row.run):
            for rows, size in _in_chunks(own):
                self.chunks.add(Chunk(run, rows[0].where, pickle.dumps(rows)))
                self.sizes[run] += size
        if not self.kinds:
            raise InputError(f"{self.input.name} holds no questions.")
        self.indices.base()

    def __iter__(self) -> Iterator[Row]:
        return (row for chunk in self.chunks for row in chunk.rows(self.indices))

    @property
    def notes(self) -> list[str]:
        """What the user should know of how the input was read."""
        return list(self.input.columns.notes)

    @property
    def writer(self) -> str:
        """The model that the file names, if it names just one."""
        return next(iter(self.input.writers)) if len(self.input.writers) == 1 else "unknown"

    @property
    def grader(self) -> str | None:
        """The other tool whose grades decide correctness."""
        return self.input.grader if "correct" in self.brought else None

    def why_unscored(self, metrics: list[str] | None) -> str | None:
        """If nothing can be scored, what would help."""
        given, referenced = self.input, "reference" in self.brought
        if "correct" in self.brought or ("labels" in self.brought and not referenced):
            return None
        short = any(kinds - UNANSWERED for kinds in self.kinds.values())
        reason = given.columns.why_unscored(metrics, referenced, short)
        return reason if referenced or not reason else given.no_references or reason

    def digest(self) -> str:
        if not isinstance(self.input.source, Path):
            return digest(repr(self.input.source))[:12]
        hashes = []
        for path in self.input.files:
            with path.open("rb") as stream:
                hashes.append(hashlib.file_digest(stream, "sha256").hexdigest())
        return (hashes[0] if len(hashes) == 1 else digest(hashes))[:12]

    def _read(self, check_references: bool) -> Iterator[_Checked]:
        ids, taken, oddities = UniqueIds(), Counter[RunAndSeed](), _Oddities()
        rows = read_lines(self.input)
        for position, (where, row) in enumerate(
            rows if self.from_run else islice(rows, self.limit)
        ):
            run = (row.get("run"), row.get("seed")) if self.from_run else None
            taken[run] += 1
            if self.limit and taken[run] > self.limit:
                continue
            line = Line.parse(where, with_json_as_text(row | self.overruling, self.input.answers))
            self.input.numbered += line.id is None
            question = line.as_question(ids.take(where, line.id, position, run), self.input.answers)
            if self.from_run and "stem" in row:
                question = replace(question, stem=str(row["stem"]))
            reference = line.as_reference(where, question, check_references and not line.correct)
            if line.correct or line.labels:
                labels, classes = tuple(line.correct) or None, tuple(line.labels) or None
                reference = replace(reference, labels=labels, classes=classes)
            found = _Checked(run, where, question, reference, line.candidate_fields(where))
            self._name_paths(found.fields, line)
            if run in self.kept and isinstance(line.as_sampled, dict):
                found = found._replace(as_sampled=line.as_sampled)
                self.kept[run].update(line.as_sampled)
            if not self.from_run:
                oddities.observe(found, has_id=line.id is not None)
            if check_references and not reference.labels:
                self.indices.observe(where, question, reference)
            self.kinds.setdefault(run, set()).add(question.kind)
            self.counts[run] += 1
            self.brought.update(_brought(found))
            yield found
        for note in oddities.notes():
            self.input.note(note)

    def _name_paths(self, fields: CandidateFields, line: Line) -> None:
        if line.paths or line.languages:
            absent = [None] * len(line.responses)
            if not self.from_run:
                fields |= named_paths(line.paths or absent, line.languages or absent)
            if len(set(fields["path"])) > 1:
                self.paths |= zip(fields["path"], fields.get("language", absent), strict=True)


def _in_chunks(rows: Iterable[_Checked]) -> Iterator[tuple[list[_Checked], int]]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += sum(1 + len(text) // CHARACTERS_A_RESPONSE for text in row.fields["text"])
        if size >= CHUNK_RESPONSES:
            yield chunk, size
            chunk, size = [], 0
    if chunk:
        yield chunk, size


class _Oddities:
    """Questions that are taken as they stand, but are likelier a slip in the file."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}  # by the question's digest
        self._repeated: list[tuple[str, str, str]] = []
        self._empty: list[str] = []

    def observe(self, found: _Checked, has_id: bool) -> None:
        _, where, question, _, fields, _ = found
        if has_id and (asked := question.text.split()):
            first = self._ids.setdefault(digest(asked, question.choices), question.id)
            if first != question.id:
                self._repeated.append((where, first, question.id))
        flags = (*fields.get("failed", ()), *fields.get("cut", ()))
        if not (any(map(str.strip, fields["text"])) or any(flags)):
            self._empty.append(where)

    def notes(self) -> Iterator[str]:
        for where, first, second in self._repeated[:1]:
            yield (
                f"{where}: the ids {first!r} and {second!r} have the same question, and count as "
                f"two. Ids that repeat a question: {len(self._repeated)}. If their responses "
                "belong together, give them one id, or name another column with --id-column."
            )
        for where in self._empty[:1]:
            yield (
                f"{where}: every response is empty, and the row still counts as a question. "
                f"Questions like it: {len(self._empty)}."
            )


def _brought(found: _Checked) -> Iterator[str]:
    if found.reference.accepted:
        yield "reference"
    if any(label is not None for label in found.reference.labels or ()):
        yield "correct"
    if found.reference.classes:
        yield "labels"
    if any(reward is not None for reward in found.fields.get("reward", ())):
        yield "scores"
    if any(found.fields.get("recorded_logprobs", ())):
        yield "token_logprobs"
