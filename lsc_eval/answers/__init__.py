"""Extracting a response's short answer, and deciding which answers are the same."""

from lsc_eval.answers.equivalence import Classes, classify, is_correct
from lsc_eval.answers.extraction import extract, reference_answer

__all__ = ["Classes", "classify", "extract", "is_correct", "reference_answer"]
