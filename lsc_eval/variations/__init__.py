"""MRC's orders, rewrites and languages."""

from lsc_eval.variations.paths import Path, Variation

__all__ = ["Path", "Variation"]
