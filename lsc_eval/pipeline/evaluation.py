"""Selecting and scoring one task's records."""

import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lsc_eval.answers import classify, extract
from lsc_eval.candidates import Selection, digest
from lsc_eval.errors import InputError
from lsc_eval.pipeline.evidence import Evidence
from lsc_eval.pipeline.grouping import Grouper
from lsc_eval.pipeline.lineup import Entry, Lineup
from lsc_eval.pipeline.models import Models
from lsc_eval.pipeline.records import Outcome, Record
from lsc_eval.pipeline.scoring import Scoring
from lsc_eval.questions.options import TaskOptions
from lsc_eval.sampling.requests import Probe
from lsc_eval.sampling.stopping import stop_point
from lsc_eval.selectors import Pool
from lsc_eval.summary.groups import fingerprint

log = logging.getLogger(__name__)

MAX_MATRIX = 64  # responses; beyond it the similarities would dwarf the texts in the file
NOT_SETTINGS = {"selectors", "seed", "judge_max_calls", "judge_key_env", "judge_url", "judge_model"}


class Evaluation:
    """Everything that can be checked without samples is checked on construction.

    `settings` holds whatever else tells this run from another: its questions and its sampling.
    """

    def __init__(
        self,
        task: str,
        options: TaskOptions,
        models: Models,
        settings: Mapping[str, Any],
        *,
        seed: int | None = None,
        sampled: bool = False,
        long_answers: bool = False,
        dimensions: Mapping[str, Mapping[str, Any]] | None = None,
        may_run_code: bool = False,
    ) -> None:
        self.task, self.options, self.models, self.seed = task, options, models, seed
        self.dimensions = dimensions or {}
        self.failures: Counter[str] = Counter()
        self.lineup = Lineup(options, models, list(self.dimensions), sampled)
        self.entries = self.lineup.entries
        needs = {need for entry in self.entries for need in entry.method.needs}
        if not may_run_code and ("outputs" in needs or "evalplus" in (options.metrics or ())):
            raise InputError(
                "This runs model-written code on your machine, without a sandbox. To allow it, "
                "pass --confirm_run_unsafe_code."
            )
        if options.stop_rule and self.dimensions:
            raise InputError("A stop rule needs samples of one prompt, not paths.")
        self.scoring = Scoring(options, self.failures)
        self.evidence = Evidence(models, settings.get("temperature", 0.9), sampled, self.failures)
        by_lsc = options.stop_rule == "beta_lsc"
        embeds = by_lsc or (long_answers and (options.stop_rule or "classes" in needs))
        self.grouper = Grouper(self.evidence, self.lineup.meaning() if embeds else None, by_lsc)

        self.selectors = {entry.label: dict(entry.description) for entry in self.entries}
        shown = options.model_dump(mode="json", exclude=NOT_SETTINGS, exclude_none=True)
        self.settings = {**shown, **settings}
        named = {k: {**v, "checkpoint": None} for k, v in self.selectors.items()}
        self.family = digest(models.writer, task, {**self.settings, "num_samples": None}, named)[:12]
        self.key = digest(self.family, self.settings["num_samples"])[:12]

    @property
    def live_probes(self) -> list[Probe]:
        """What the sampling model can embed from its own cache."""
        if self.models.server:
            return []
        entries = [*self.entries, *filter(None, [self.grouper.meaning])]
        own = [e.probe for e in entries if e.probe and e.reader is self.models.reader()]
        return list({probe.key: probe for probe in own}.values())

    def process(self, records: Sequence[Record]) -> list[Outcome]:
        if self.options.stop_rule:
            classes = self.grouper.classes(records)
            records = [
                r if r.question.id in self.grouper.fitted_on else r.first(stop_point(c))
                for r, c in zip(records, classes, strict=True)
            ]
        records = self.evidence.read(self.entries, records)
        pools = [self._pool(record) for record in records]
        outcomes = [self._outcome(r, pool) for r, pool in zip(records, pools, strict=True)]
        for entry in self.entries:
            started = time.perf_counter()
            self._select(entry, records, pools, outcomes)
            self.evidence.seconds[entry.label] += time.perf_counter() - started
        self.scoring.score(records, outcomes)
        return outcomes

    def _pool(self, record: Record) -> Pool:
        question, candidates = record.question, record.candidates
        answers = [extract(candidate, question) for candidate in candidates]
        classes = classify(answers, question.answer_format)
        self.failures.update(
            responses=len(candidates),
            cut=sum(candidate.cut for candidate in candidates),
            failed=sum(candidate.failed for candidate in candidates),
            answerless=answers.count(None) if question.has_short_answer else 0,
            answer_timeouts=classes.timeouts,
        )
        if trained := [entry.trained_on for entry in self.entries if entry.trained_on]:
            mark = fingerprint(record.stem or question.text)
            if any(mark in questions for questions in trained):
                self.failures["trained_on"] += 1
                log.warning("The summary tokens were trained on question %s.", question.id)
        return Pool(question, candidates, answers, classes.of)

    def _select(
        self, entry: Entry, records: Sequence[Record], pools: list[Pool], outcomes: list[Outcome]
    ) -> None:
        needs, described = entry.method.needs, self.selectors[entry.label]
        if "classes" in needs and self.grouper.meaning:
            classes = self.grouper.classes(records)
            pools = [replace(p, classes=c) for p, c in zip(pools, classes, strict=True)]
        if entry.probe:
            described["context"] = "live" if self.evidence.is_live(entry, records[0]) else "question"
        work = []
        for pool, outcome in zip(pools, outcomes, strict=True):
            among = self._among(entry, pool)
            row = {name: outcome.question[name] for name in ("task", "id", "seed", "run")}
            row |= {"selector": entry.label, "index": None, "answer": None, "confidence": None}
            row |= {"correct": None, "metrics": {}, "samples_used": len(among)}
            outcome.selections.append(row | ({"among": among} if self.dimensions else {}))
            # A vote counts a failed path in N. The other selectors have nothing of it to read.
            counts_all = "answers" in needs or "classes" in needs or entry.method.spec.name == "vanilla"
            usable = [i for i in among if counts_all or not pool.candidates[i].failed] or among
            if self._applies(entry, pool):
                work.append((outcome, usable, pool if len(usable) == len(pool) else pool.only(usable)))

        completed = self.evidence.complete(entry, [pool for _, _, pool in work])
        for (outcome, usable, _), pool in zip(work, completed, strict=True):
            selection, matrix = entry.method(pool)
            _fill(outcome.selections[-1], selection, usable)
            self.failures[f"fallback_{entry.label}"] += selection.fallback
            if matrix is not None and len(pool) <= MAX_MATRIX:
                similarity = {"among": usable, "matrix": matrix.round(4).tolist()}
                outcome.question["similarities"][entry.label] = similarity

    def _among(self, entry: Entry, pool: Pool) -> list[int]:
        named = entry.method.spec.among
        chosen = [self.dimensions[named]] if named else self.dimensions.values()
        voters = {name for dimension in chosen for name in dimension["voters"]}
        return [i for i, c in enumerate(pool.candidates) if not voters or c.path in voters]

    def _applies(self, entry: Entry, pool: Pool) -> bool:
        needs, question = entry.method.needs, pool.question
        if "answers" in needs and not question.has_short_answer:
            return False
        if "outputs" in needs and question.answer_format != "code":
            return False
        if "probabilities" in needs:
            kinds = {c.probabilities for c in pool.candidates if not c.failed and c.text}
            if None in kinds:
                self.failures["no_probabilities"] += 1
                return False
            if kinds:
                self.selectors[entry.label]["probabilities"] = min(map(str, kinds))
        return True

    def _outcome(self, record: Record, pool: Pool) -> Outcome:
        question, reference, candidates = record.question, record.reference, record.candidates
        optional = {
            "aliases": list(reference.aliases),
            "wrong": list(reference.wrong),
            "correct": list(reference.labels or ()),
            "choices": list(question.choices),
            "answer_pattern": question.answer_pattern,
            "group": question.group,
            "entry_point": question.entry_point,
            "paths": [c.path for c in candidates if c.path],
            "languages": [c.language for c in candidates if c.path],
        }
        row = {
            **{"task": self.task, "id": question.id, "seed": self.seed, "run": self.key},
            "question": question.text,
            "responses": [candidate.text for candidate in candidates],
            "reference": reference.text,
            "answer_format": question.answer_format,
            "language": question.language,
            **{name: value for name, value in optional.items() if value},
            "answers": list(pool.answers),
            "classes": list(pool.classes),
            "cut": [candidate.cut for candidate in candidates],
            "failed": [candidate.failed for candidate in candidates],
            "token_counts": [candidate.token_count for candidate in candidates],
            "metrics": [{} for _ in candidates],
            "similarities": {},
        }
        return Outcome(row, [])

    def part(self) -> dict[str, Any]:
        """This evaluation's entry in run.json."""
        return {
            **{"run": self.key, "family": self.family, "task": self.task, "seed": self.seed},
            "model": self.models.writer,
            "settings": self.settings,
            "selectors": self.selectors,
            "dimensions": self.dimensions,
            "metrics": self.scoring.methods,
            "judges": {},
            "similarity_threshold": self.grouper.threshold,
            "seconds": {"selectors": dict(self.evidence.seconds)},
            "counts": {"cut": 0, "answerless": 0, **+self.failures},
            "notes": list(self.lineup.notes),
        }


def _fill(row: dict[str, Any], selection: Selection, indices: Sequence[int]) -> None:
    row.update(index=indices[selection.index], answer=selection.answer, confidence=selection.confidence)
    if selection.fallback:
        row["fallback"] = True
