"""The cost of a vote among distinct maths answers. Fails if it grows much faster than they do."""

import sys
import time
from itertools import count, cycle, islice

from lsc_eval import select

FEW, MANY, LIMIT = 10, 100, 15
ROUNDS = 3
FORMS = (
    *(r"\frac{N}{7}", r"N\sqrt{3}", r"\frac{N\pi}{5}", "x^2 + Nx", "(2, N)", r"[1, N)"),
    *("N + 2i", "y = 3x + N", r"\frac{1 + \sqrt{N}}{2}", "x < N"),
)
# No answer comes twice, so no vote gains from what an earlier one has cached.
ANSWERS = (form.replace("N", str(n)) for form, n in zip(cycle(FORMS), count(101)))


def seconds(size):
    responses = [rf"The result is $\boxed{{{answer}}}$." for answer in islice(ANSWERS, size)]
    start = time.perf_counter()
    choice = select(responses, "sc", "math")
    elapsed = time.perf_counter() - start
    if choice.confidence != 1 / size:
        sys.exit("Distinct answers were put into one class.")
    return elapsed


def main():
    seconds(FEW)  # starts the worker
    few = many = 0.0
    for _ in range(ROUNDS):  # both sizes get as many answers, in turns, so noise falls on both
        few += sum(seconds(FEW) for _ in range(MANY // FEW)) / (MANY // FEW) / ROUNDS
        many += seconds(MANY) / ROUNDS
    print("| Distinct answers | Seconds a question |\n| --: | --: |")
    print(f"| {FEW} | {few:.3f} |\n| {MANY} | {many:.3f} |")
    print(f"\nTen times the responses cost {many / few:.1f} times as much; the limit is {LIMIT}.")
    sys.exit(many / few > LIMIT)


if __name__ == "__main__":
    main()
