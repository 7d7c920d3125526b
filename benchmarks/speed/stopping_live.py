"""The wall time of sampling with `stop_rule=beta`, against a full run. Nothing is stored."""

import random
import time

from benchmarks.common.studies import cell, evaluator, header, opened, prompted, row
from lsc_eval.core.requests import Settings
from lsc_eval.core.values import Question, Reference
from lsc_eval.inputs.items import Item, load_items
from lsc_eval.inputs.options import task_config, task_options

QUESTIONS = 100
SAMPLING = Settings(max_tokens=128)


def sums():
    """Easy enough for so small a model to agree with itself."""
    pairs = random.Random(0).sample([(a, b) for a in range(2, 20) for b in range(2, 10)], QUESTIONS)
    texts = [f"What is {a} + {b}?" for a, b in pairs]
    return [Item(Question(str(n), t, "number"), Reference(), n) for n, t in enumerate(texts)]


def timed(options, items, stop_rule):
    models = opened("135M", stored=False)
    evaluating = evaluator(models, ["sc"], SAMPLING, stop_rule=stop_rule)
    _ = models.generator.engine  # packing the weights is not sampling
    asked, started = prompted(evaluating, options, items, SAMPLING), time.perf_counter()
    records = evaluating.sample(asked)
    seconds = time.perf_counter() - started
    answers = [result.choices[0].answer for result in evaluating.evaluate(records)]
    return records, answers, models.sampler.drawn["new_tokens"], seconds


def begins(full, stopped):
    pairs = zip(full.candidates, stopped.candidates, strict=False)
    return all(a.text == b.text for a, b in pairs)


header(
    "Questions", "Samples used", "Tokens saved", "Time", "Time saved", "Same samples", "Same answer"
)
for title, task in (("One-step sums", "demo"), ("CommonsenseQA", "commonsense_qa")):
    options = task_options(task_config(task), {"max_questions": QUESTIONS})
    items = sums() if task == "demo" else load_items(options)
    whole, voted, all_tokens, full = timed(options, items, None)
    records, answers, tokens, stopped = timed(options, items, "beta")
    row(
        title,
        cell([len(record.candidates) for record in records], records, 1, 2, share=False),
        f"{1 - tokens / all_tokens:.0%}",
        f"{stopped:.0f} s against {full:.0f} s",
        f"{1 - stopped / full:.0%}",
        cell(list(map(begins, whole, records)), records),
        cell([a == b for a, b in zip(answers, voted, strict=True)], records),
    )
