"""Where the engine's time goes on a CPU."""

import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from lsc_eval.backends.local.engine import Engine
from lsc_eval.backends.local.kernels import linear, paged

THIN = 8  # rows
PARTS = {
    "Reading the prompts": (Engine, "_prefill"),
    "Linear layers": (linear.PackedLinear, "product"),
    "Attention, with writing the cache": (paged.PagedPlan, "attend"),
    "Drawing tokens": (Engine, "advance"),
}


@contextmanager
def breakdown():
    """Seconds for each part. A part within another counts for the outer one."""
    seconds, busy = Counter(), []

    def timed(name, function):
        def call(*arguments, **options):
            if busy:
                return function(*arguments, **options)
            thin = function is product and len(arguments[1]) < THIN
            busy.append(time.perf_counter())
            result = function(*arguments, **options)
            seconds[name + f", under {THIN} rows" * thin] += time.perf_counter() - busy.pop()
            return result

        return call

    product = linear.PackedLinear.product
    with ExitStack() as stack:
        for name, (owner, part) in PARTS.items():
            stack.enter_context(patch.object(owner, part, timed(name, getattr(owner, part))))
        yield seconds
