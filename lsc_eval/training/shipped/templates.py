"""Short training groups from model-written templates.

Within a group, wording varies apart from meaning, and one word often decides: a "not", a digit or
a letter. Real responses have too few such pairs to teach that.
"""

import re
from collections.abc import Callable
from random import Random
from typing import Any

from lsc_eval.training.shipped.splits import Line

SIZE = 7

# A subject, its verb, and pairs of opposites.
PROPERTIES = [
    ("the contract", "is", "valid/invalid binding/void fair/unfair complete/incomplete"),
    ("this function", "is", "continuous/discontinuous bounded/unbounded correct/wrong pure/impure"),
    ("the defendant", "is", "guilty/innocent liable/blameless competent/incompetent"),
    ("these results", "are", "significant/insignificant reliable/unreliable consistent/erratic"),
    ("the tumour", "is", "benign/malignant operable/inoperable visible/invisible"),
    ("the plan", "is", "feasible/unworkable legal/illegal affordable/unaffordable wise/unwise"),
    ("the reaction", "is", "reversible/irreversible exothermic/endothermic fast/slow"),
    ("the claim", "is", "true/false plausible/implausible supported/unsupported"),
    ("the berries", "are", "edible/poisonous ripe/unripe native/foreign"),
    ("the review", "is", "positive/negative honest/dishonest relevant/irrelevant"),
    ("the bridge", "is", "stable/unstable open/closed strong/weak"),
    ("the passwords", "are", "secure/insecure unique/reused required/optional"),
]
ACTIONS = [
    ("you", "should", "sign the lease|restart the server|sell the shares|see a doctor today"),
    ("the tenant", "can", "withhold rent|keep a pet|end the lease early"),
    ("penguins", "can", "fly|drink salt water|see in the dark"),
    ("the series", "will", "converge|change sign|reach zero"),
    ("prices", "will", "rise next year|fall after the tax|stay the same"),
]
STATEMENTS = [
    *("{S}.", "{Yes}, {s}.", "{Yes}. {S}.", "I think {s}.", "In short, {s}.", "{Yes}", "{Yes}."),
    *("Based on the information given, {s}.", "It follows that {s}.", "**{S}.**"),
    *("{S}. {filler}", "{filler} So {s}.", "{Yes}, {s}. {filler}", "{filler} Overall, {s}."),
    *("The answer is {yes}: {s}.", "{S}, as far as I can tell.", "My conclusion is that {s}."),
    "{filler} {other} Therefore, {s}.",
    "{S}. {filler} {other}",
]
ANSWERS = [
    *("{X}", "{X}.", "The answer is {x}.", "It is {x}.", "Answer: {x}", "I would say {x}."),
    *("Sure! I choose **{x}**.", "{X}. {filler}", "{filler} So the answer is {x}."),
    *("The most likely answer is {x}. {filler} {other}", "{filler} {other} That leaves {x}."),
    *("The final answer is $\\boxed{{{x}}}$.", "{filler}\n\n\\boxed{{{x}}}", '"{X}"'),
    *("My pick would be {x}. Let me know if you want another.", "Therefore, {x} is correct."),
]
FILLERS = [
    "Several factors have to be weighed here.",
    "This depends on the details, which are not all given.",
    "Let us look at what the question is really asking.",
    "Opinions on such matters can differ.",
    "The usual criteria point in one direction.",
    "It is worth checking this against a second source.",
    "We can rule out the other possibilities one by one.",
    "That is a common question, and not an easy one.",
    "I hope this helps!",
    "The wording of the question gives a strong hint.",
]


def _upper(text: str) -> str:
    return text[:1].upper() + text[1:]


def _group(
    rng: Random,
    question: str,
    meanings: list[Any],
    frames: list[str],
    say: Callable[[Any], dict[str, str]],
) -> Line:
    """Two or three meanings in few frames, so that rivals often share their wording."""
    meanings = rng.sample(meanings, min(len(meanings), rng.choice([2, 2, 3])))
    labels = [*meanings, *rng.choices(meanings, k=SIZE - len(meanings))]
    frames, fillers = rng.sample(frames, 4), rng.sample(FILLERS, 3)
    responses = []
    for label in labels:
        filler, other = rng.sample(fillers, 2)
        responses.append(rng.choice(frames).format(filler=filler, other=other, **say(label)))
    return {"question": question, "responses": responses, "labels": list(map(str, labels))}


def _answer(text: str) -> dict[str, str]:
    return {"x": text, "X": _upper(text)}


def negation(rng: Random) -> Line:
    if rng.random() < 0.7:
        subject, verb, pairs = rng.choice(PROPERTIES)
        said, opposite = rng.sample(rng.choice(pairs.split()).split("/"), 2)
        no = [f"{verb} not {said}", f"{verb}n't {said}", f"{verb} {opposite}"]
    else:
        subject, verb, actions = rng.choice(ACTIONS)
        said = rng.choice(actions.split("|"))
        short = {"will": "won't", "can": "can't"}.get(verb, f"{verb}n't")
        no = [f"{verb} not {said}".replace("can not", "cannot"), f"{short} {said}"]
    yes = [f"{verb} {word}{said}" for word in ("", "", "indeed ", "certainly ")]

    def say(label: str) -> dict[str, str]:
        statement = f"{subject} {rng.choice(yes if label == 'yes' else no)}"
        return {"s": statement, "S": _upper(statement), "yes": label, "Yes": _upper(label)}

    return _group(rng, _upper(f"{verb} {subject} {said}?"), ["yes", "no"], STATEMENTS, say)


def phrases(rng: Random, line: Line) -> Line:
    """CommonsenseQA's options as answers to its bare question."""
    return _group(rng, line["question"], sorted(set(line["choices"]["text"])), ANSWERS, _answer)


def letters(rng: Random, line: Line) -> Line:
    options = dict(zip(line["choices"]["label"], line["choices"]["text"], strict=True))
    question = "\n".join([line["question"], *(f"{key}. {text}" for key, text in options.items())])

    def say(letter: str) -> dict[str, str]:
        form = rng.choice(["{0}", "{0}", "({0})", "{0}. {1}", "{1} ({0})"])
        return _answer(form.format(letter, options[letter]))

    return _group(rng, question, list(options), ANSWERS, say)


def numbers(rng: Random, line: Line) -> Line:
    """The last step of a GSM8K solution, or a bare answer, with the number changed."""
    solution, answer = re.sub(r"<<.*?>>", "", line["answer"]).split("\n#### ")
    number, step = int(answer.replace(",", "")), solution.splitlines()[-1]
    before, found, after = step.replace("{", "").replace("}", "").rpartition(answer)
    near = {number, number + 1, number - 2, number * 2, number * 10, number // 2, number + 10}
    worked = [f"{before}{{x}}{after}", f"{before}{{x}}{after}\nThe answer is {{x}}."] * 6
    frames = ANSWERS + worked * bool(found)
    return _group(rng, line["question"], sorted(near), frames, lambda n: _answer(str(n)))
