"""`auto`, which turns to the best selector that we have measured for each kind of question."""

from lsc_eval.answers.formats import FORMATS
from lsc_eval.selectors.declarations import declare

DEFAULT_SELECTOR = "auto"  # of `select()`, `Consensus` and `serve`

declare(
    "auto",
    "turns to the best selector for each kind of question",
    delegates=lambda kind: FORMATS[kind].delegates,
    in_all=False,  # it may run code
)
