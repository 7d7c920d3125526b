"""The labelled groups of prose that `auto` is tested on. It was trained on none of them."""

from benchmarks.common.long_sets import test
from lsc_eval.training.shipped.splits import lines

FILES = {"Picks": "picks", "Facts": "facts", "Pronouns": "pronouns_gpt-4", "Dates": "dates_cot"}


def tests():
    found = {title: lines(f"agreement/{name}_test") for title, name in FILES.items()}
    return found | {"MATH level 5": test("math_l5")}
