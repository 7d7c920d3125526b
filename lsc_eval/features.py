"""The base class for a need of the user's own. Ours are in `lsc_eval.needs`."""

from lsc_eval.needs.need import Need

__all__ = ["Need"]
