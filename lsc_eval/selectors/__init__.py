"""Candidates in, a selection out. NumPy only."""

from lsc_eval.selectors.pool import Pool, best, needs

__all__ = ["Pool", "best", "needs"]
