"""A task's metrics for single responses. Only this stage and the judges see the reference."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from lsc_eval.answers import contains, find_answer, grade, proper, reference_answer
from lsc_eval.answers.fields import Comparison
from lsc_eval.answers.formats import FORMATS, reads_records
from lsc_eval.answers.json_values import value_of
from lsc_eval.backends.sentence_encoder import DEFAULT_ENCODER, sentence_encoder
from lsc_eval.core.errors import InputError, require, unknown
from lsc_eval.core.protocols import Executor
from lsc_eval.core.results import Scores
from lsc_eval.core.values import Candidate, Question, Reference
from lsc_eval.inputs import evalplus
from lsc_eval.needs.program_inputs import solution

BERTSCORE_MODEL, BERTSCORE_LAYER = "FacebookAI/roberta-large", 17
BLEU_COUNTS = "bleu_counts"


@dataclass(frozen=True)
class Response:
    """A response to score, with its answer and its reference."""

    question: Question
    reference: Reference
    candidate: Candidate
    answer: str | None

    @property
    def text(self) -> str:
        return proper(self.candidate, self.question).strip()


class Scorer:
    """Computes the metrics in `names`, and `counts` its failures. A score of None is unscored."""

    names: tuple[str, ...] = ()
    method = ""
    right_or_wrong = False
    reads_text = True  # if not, responses with one answer are scored once
    cheap = False  # if so, every response is scored whatever `score_all` says
    has_a_model = False

    def __init__(self) -> None:
        self.counts = Counter[str]()

    def applies(self, question: Question, reference: Reference) -> bool:
        return True

    def goes_by_text(self, question: Question, reference: Reference) -> bool:
        return self.reads_text

    def score(self, responses: Sequence[Response]) -> list[Scores]:
        raise NotImplementedError


class ExactMatch(Scorer):
    """An answer that cannot be compared in time is wrong, and is counted."""

    names = ("exact_match",)
    right_or_wrong, cheap = True, True

    def __init__(self, tolerance: float | None = None) -> None:
        super().__init__()
        self.tolerance = tolerance
        if tolerance:
            self.method = f"a number is right within {100 * tolerance:g}% of its reference"

    def goes_by_text(self, question: Question, reference: Reference) -> bool:
        """A number's unit is seldom in its answer, and counts only against a reference's unit."""
        measured = FORMATS[question.answer_format].measured
        if not measured or all(text.isdigit() for text in reference.accepted):
            return False
        return any(measured(gold)[1] for gold in reference_answers(question, reference))

    def applies(self, question: Question, reference: Reference) -> bool:
        return question.has_short_answer and not reference.labels

    def score(self, responses: Sequence[Response]) -> list[Scores]:
        golds, has_a_unit = cache(reference_answers), cache(self.goes_by_text)
        scores: list[Scores] = []
        for r in responses:
            accepted, answer = golds(r.question, r.reference), r.answer
            found = has_a_unit(r.question, r.reference) and find_answer(r.candidate, r.question)
            if found and found.value == answer:
                answer = found.in_full
            verdict = grade(answer, accepted, r.question.answer_format, self.tolerance)
            self.counts["answer_timeouts"] += verdict.timed_out
            scores.append({"exact_match": float(verdict.correct) if accepted else None})
        return scores


def reference_answers(question: Question, reference: Reference) -> list[str]:
    answers = (reference_answer(text, question) for text in reference.accepted)
    return [answer for answer in answers if answer is not None]


class FieldF1(Scorer):
    """A response without an answer scores 0."""

    names = ("field_f1",)
    method = "F1 of a JSON value's leaves, with list items aligned, against the best reference"
    reads_text, cheap = False, True

    def applies(self, question: Question, reference: Reference) -> bool:
        return reads_records(question.kind)

    def score(self, responses: Sequence[Response]) -> list[Scores]:
        golds, f1 = cache(reference_answers), Comparison().f1
        scores: list[Scores] = []
        for r in responses:
            accepted = map(value_of, golds(r.question, r.reference))
            own = (f1(value_of(r.answer), gold) if r.answer else 0.0 for gold in accepted)
            scores.append({"field_f1": max(own, default=None)})
        return scores


class Contains(Scorer):
    names = ("contains",)
    method = "a normalised reference or alias stands in the response as whole words"
    right_or_wrong = cheap = True

    def score(self, responses: Sequence[Response]) -> list[Scores]:
        return [
            {"contains": float(contains(r.candidate.text, r.reference.accepted, r.question))}
            if r.reference.accepted
            else {"contains": None}
            for r in responses
        ]


class TextScorer(Scorer):
    """An empty response scores 0, and a question without a reference is unscored."""

    def compare(self, texts: list[str], references: list[list[str]]) -> list[Sequence[float]]:
        raise NotImplementedError

    def score(self, responses: Sequence[Response]) -> list[Scores]:
        usable = [r for r in responses if r.text and r.reference.accepted]
        texts, references = [r.text for r in usable], [list(r.reference.accepted) for r in usable]
        values = iter(self.compare(texts, references) if usable else ())
        return [
            dict(zip(self.names, map(float, next(values)), strict=True))
            if r.text and r.reference.accepted
            else dict.fromkeys(self.names, 0.0 if r.reference.accepted else None)
            for r in responses
        ]


class Rouge(TextScorer):
    names: tuple[str, ...] = ("rouge1", "rouge2", "rougeL")
    method = "rouge-score F, with stemming, against the best reference"

    def __init__(self) -> None:
        super().__init__()
        require("rouge_score", "text")
        from rouge_score.rouge_scorer import RougeScorer
        from rouge_score.tokenizers import DefaultTokenizer

        self.scorer = RougeScorer(list(self.names), tokenizer=DefaultTokenizer(use_stemmer=True))

    def compare(self, texts: list[str], references: list[list[str]]) -> list[Sequence[float]]:
        # rouge-score drops every letter outside a-z, so such a text would score 0 unnoticed.
        self.counts["rouge_blind"] += sum(
            2 * sum(c.isalpha() and not c.isascii() for c in text) > len(text) for text in texts
        )
        scores = map(self.scorer.score_multi, references, texts)
        return [[score[name].fmeasure for name in self.names] for score in scores]


class RougeL(Rouge):
    names = ("rougeL",)


class Bleu(Scorer):
    """Each response's n-gram counts. BLEU itself exists only for a whole corpus."""

    names = (BLEU_COUNTS,)
    method = "sacrebleu corpus BLEU, lower-cased 13a tokens, no smoothing"

    def score(self, responses: Sequence[Response]) -> list[Scores]:
        from sacrebleu.metrics.bleu import BLEU

        bleu = BLEU(lowercase=True, smooth_method="none", effective_order=True)
        scores: list[Scores] = []
        for r in responses:
            s = bleu.sentence_score(r.text, r.reference.accepted) if r.reference.accepted else None
            scores.append({BLEU_COUNTS: s and [s.sys_len, s.ref_len, *s.counts, *s.totals]})
        return scores


class SemanticSimilarity(TextScorer):
    names = ("semantic_similarity",)
    method = f"cosine of {DEFAULT_ENCODER} embeddings, against the best reference"
    has_a_model = True

    def __init__(self) -> None:
        super().__init__()
        self.encoder = sentence_encoder(DEFAULT_ENCODER)

    def compare(self, texts: list[str], references: list[list[str]]) -> list[Sequence[float]]:
        distinct = list({*texts, *(text for accepted in references for text in accepted)})
        vectors = dict(zip(distinct, self.encoder.vectors(distinct), strict=True))
        self.counts["metric_truncated"] += self.encoder.count_truncated([("", t) for t in texts])
        pairs = zip(texts, references, strict=True)
        return [[max(vectors[text] @ vectors[r] for r in accepted)] for text, accepted in pairs]


@cache
def _bert_scorer() -> Any:
    require("bert_score", "text")
    from bert_score import BERTScorer
    from transformers import AutoTokenizer

    from lsc_eval.backends.placement import placed
    from lsc_eval.backends.small_models import quietly

    with quietly():
        scorer = BERTScorer(
            BERTSCORE_MODEL, num_layers=BERTSCORE_LAYER, batch_size=16, device="cpu"
        )
    scorer.device = placed(BERTSCORE_MODEL, scorer._model).device
    # bert-score passes this when it encodes, where transformers 5 ignores it.
    scorer._tokenizer = AutoTokenizer.from_pretrained(BERTSCORE_MODEL, add_prefix_space=True)
    return scorer


class BertScore(TextScorer):
    names = ("bertscore",)
    method = f"F1 from {BERTSCORE_MODEL}, layer {BERTSCORE_LAYER}, no idf or rescaling"
    has_a_model = True

    def __init__(self) -> None:
        super().__init__()
        self.scorer = _bert_scorer()

    def compare(self, texts: list[str], references: list[list[str]]) -> list[Sequence[float]]:
        tokenizer = self.scorer._tokenizer
        lengths = map(len, tokenizer(texts, verbose=False)["input_ids"])
        self.counts["metric_truncated"] += sum(n > tokenizer.model_max_length for n in lengths)
        return [[f1] for f1 in self.scorer.score(texts, references, batch_size=16)[2].tolist()]


class EvalPlus(Scorer):
    names = ("pass@1", "pass@1_plus")
    method = "evalplus, on the base tests and on the base and plus tests"
    right_or_wrong = True

    def __init__(self, dataset: str, executor: Executor) -> None:
        super().__init__()
        self.dataset, self.executor = dataset, executor

    def score(self, responses: Sequence[Response]) -> list[Scores]:
        programs = [(r.question.id, solution(r.candidate, r.question)) for r in responses]
        distinct = list(dict.fromkeys(programs))
        results = dict(zip(distinct, self.executor.run_tests(self.dataset, distinct), strict=True))
        self.counts["code_timeouts"] += sum("timeout" in both for both in results.values())
        passed = ([float(status == "pass") for status in results[program]] for program in programs)
        return [dict(zip(self.names, both, strict=True)) for both in passed]


SCORERS: dict[str, Callable[[], Scorer]] = {
    "exact_match": ExactMatch,
    "field_f1": FieldF1,
    "contains": Contains,
    "rouge": Rouge,
    "rouge_l": RougeL,
    "bleu": Bleu,
    "semantic_similarity": SemanticSimilarity,
    "bertscore": BertScore,
}


def check_metrics(names: Iterable[str]) -> None:
    for name in (name for name in names if name not in (*SCORERS, "evalplus")):
        raise unknown("metric", name, SCORERS)


def make_scorer(
    name: str, dataset: str, open_executor: Callable[[], Executor], tolerance: float | None = None
) -> Scorer:
    if name == "exact_match":
        return ExactMatch(tolerance)
    if name != "evalplus":
        return SCORERS[name]()
    if dataset not in evalplus.LOCAL_FILES:
        raise InputError("The metric evalplus needs the task lsc_humaneval or lsc_mbpp.")
    return EvalPlus(dataset, open_executor())
