"""The bundled reader on 200 held-out questions with short answers, none of them extracted."""

from dataclasses import replace

from benchmarks.common.long_sets import in_majority
from benchmarks.common.recorded import recorded
from benchmarks.common.studies import cell, classes_of, header, row
from benchmarks.studies.long_answers import OURS, evaluator, scored
from benchmarks.studies.summary_tokens import QUESTIONS, disagreeing
from lsc_eval.core.values import Candidate, Question, Reference
from lsc_eval.harness.open_models import open_models
from lsc_eval.store.database import default_path


def as_prose(record):
    question = Question(record.question.id, record.question.text, group=record.question.group)
    candidates = [Candidate(candidate.text) for candidate in record.candidates]
    reference = Reference(classes=tuple(classes_of(record)))
    return replace(
        record, question=question, reference=reference, candidates=candidates, prompts=()
    )


if __name__ == "__main__":
    reading, sets = evaluator(open_models(store_path=default_path()), OURS), {}
    for name in ("Dates", "TriviaQA"):
        records = disagreeing(recorded(name.lower()), QUESTIONS)
        sets[name] = list(reading.evaluate(map(as_prose, records)))
    sets["Pooled"] = [result for results in sets.values() for result in results]
    header("Selector", *(f"{name} ({len(results)})" for name, results in sets.items()))
    for selector in (*OURS, "random"):
        row(
            f"`{selector}`",
            *(cell(scored(own, selector, in_majority), own) for own in sets.values()),
        )
