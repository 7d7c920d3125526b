"""The processor time that the two measures of certainty take, as a share of our engine's steps.

Arguments such as `dtype=bfloat16` go to the model.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import torch

from lsc_eval.backends.local import engine
from lsc_eval.core.requests import Job, Queue, Settings
from lsc_eval.core.values import Prompt
from lsc_eval.harness.open_models import open_models

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
seconds = Counter[str]()


def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        started = time.thread_time()
        result = function(*arguments)
        seconds[name] += time.thread_time() - started  # type: ignore[assignment]
        return result

    return call


def main() -> None:
    model = open_models(MODEL, dict(pair.split("=") for pair in sys.argv[1:]), None).generator
    assert model
    torch.set_num_threads(1)  # so that no time is that of a waiting thread
    for questions, samples, tokens in ((1, 2, 4), (1, 1, 48), (1, 10, 48), (4, 10, 48)):
        asked = (f"Explain at length how to divide {n + 70} melons by 3." for n in range(questions))
        settings, numbers = Settings(max_tokens=tokens), tuple(range(samples))
        jobs = [Job(Prompt.user(text), settings, 0, numbers) for text in asked]
        seconds.clear()
        with (
            patch.object(engine, "certainty", timed("certainty", engine.certainty)),
            patch.object(engine.Engine, "_step", timed("step", engine.Engine._step)),
        ):
            list(model.generate(Queue(enumerate(jobs))))
        if tokens > 4:  # the first run loads the kernels
            share = seconds["certainty"] / seconds["step"]
            print(f"{questions * samples} rows: {share:.2%} of {seconds['step']:.1f} s")


if __name__ == "__main__":
    main()
