"""Sample several responses, select the one that most agree with, and say how sure that is."""

from lsc_eval.api import Consensus, select
from lsc_eval.candidates import Selection
from lsc_eval.errors import InputError
from lsc_eval.metrics.calibrator import Calibrator

__all__ = ["Calibrator", "Consensus", "InputError", "Selection", "select"]
