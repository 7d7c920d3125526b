"""Reads pairs of expressions, one JSON line each, and prints whether they match."""

import faulthandler
import json
import logging
import sys
from functools import lru_cache
from typing import Any

from math_verify import parse, verify

ORPHAN_SECONDS = 30  # the parent kills a slow check long before, unless it was killed itself


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> Any:
    return parse(f"\\boxed{{{expression}}}", parsing_timeout=None)


if __name__ == "__main__":
    logging.disable()
    print(json.dumps(verify(_parsed("x+1"), _parsed("1+x"), timeout_seconds=None)), flush=True)
    for line in sys.stdin:
        faulthandler.dump_traceback_later(ORPHAN_SECONDS, exit=True)
        gold, answer = map(_parsed, json.loads(line))
        print(json.dumps(verify(gold, answer, timeout_seconds=None)), flush=True)
        faulthandler.cancel_dump_traceback_later()
