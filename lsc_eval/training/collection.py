"""Sampling the mixture of training groups."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from lsc_eval.answers import classify, find_answer, told_apart
from lsc_eval.answers.markers import boxes, unwrap_boxes
from lsc_eval.answers.text import normalise
from lsc_eval.answers.thinking import visible
from lsc_eval.core.errors import unknown
from lsc_eval.core.requests import OPEN_FORM, SHORT_FORM, Settings
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import Candidate
from lsc_eval.evaluation.question_sampler import QuestionSampler, SamplingPlan
from lsc_eval.inputs.items import Item, PromptFormat, load_items
from lsc_eval.inputs.options import TaskOptions, task_config, task_options
from lsc_eval.store.sampler import Sampler, refuse_if_failed_throughout
from lsc_eval.training.groups import Group, keep
from lsc_eval.variations import Path

PAPER_MIX = {"gsm8k": 10, "math": 20, "triviaqa": 20, "mmlu_stepwise": 25, "mmlu_brief": 25}
LONG_FORM = ("mmlu_stepwise", "mmlu_brief")
FILTERS = ("no answers", "no agreeing pair", "singletons", "dominant answer")
MIN_ROUND, MAX_ROUND = 4, 64  # questions per source
UNSHAPED = Settings(temperature=1, top_p=1)
MIN_FOLLOWING = 0.7
GIVE_UP = 20  # questions tried for each group wanted
_NAMES_A_LETTER = re.compile(
    r"\b(?i:option|choice|answer is:?)\s+\(?[A-E]\b|\([A-E]\)|^[A-E][.)]", re.M
)


@dataclass(frozen=True)
class Recipe:
    settings: Settings = UNSHAPED
    num_samples: int = 10
    seed: int = 0
    subsample: bool = False
    drop_singletons: bool = False


@dataclass
class Ingredient:
    """One source of questions, and what has become of them."""

    name: str
    style: PromptFormat
    items: Iterator[Item]
    wanted: int
    outcomes: Counter[str] = field(default_factory=Counter)
    letter_follows: list[bool] = field(default_factory=list)

    @property
    def shortfall(self) -> int:
        """How many more questions to try, going by the yield so far."""
        tried, kept = self.outcomes.total(), self.outcomes["kept"]
        if kept >= self.wanted or tried >= GIVE_UP * self.wanted:
            return 0
        estimate = math.ceil((self.wanted - kept) * (tried + 1) / (kept + 1))
        return min(max(estimate, MIN_ROUND), MAX_ROUND)

    def account(self) -> str:
        removed = ", ".join(f"{name} {self.outcomes[name]}" for name in FILTERS)
        line = f"{self.name}: kept {self.outcomes['kept']} of {self.outcomes.total()} questions."
        line += f" Removed for: {removed}."
        if checks := self.letter_follows:
            share = sum(checks) / len(checks)
            line += f" The letter follows the explanation in {sum(checks)} of {len(checks)} checks."
            line += " These labels are noise: collect with a stronger model." * (
                share < MIN_FOLLOWING
            )
        return line


def _split(options: TaskOptions, split: str) -> list[Item]:
    assert options.questions.source
    source = options.questions.source.model_copy(update={"split": split})
    return load_items(options.updated(source=source, max_questions=None))


def _mmlu_half(options: TaskOptions, half: int) -> Iterator[Item]:
    for split in ("validation", "auxiliary_train"):  # the second is large: load it if needed
        yield from _split(options, split)[half::2]


def mixture(mix: Mapping[str, float], groups: int, given: Mapping[str, object]) -> list[Ingredient]:
    """The questions come from splits that no task reports on."""
    ingredients = []
    for name, share in mix.items():
        if name not in (sources := (*SHORT_FORM, OPEN_FORM, *LONG_FORM)):
            raise unknown("training source", name, sources)
        options = task_options(
            task_config(name if name in SHORT_FORM else f"training/{name}"), given
        )
        if name in LONG_FORM:
            items = _mmlu_half(options, LONG_FORM.index(name))
        elif name in SHORT_FORM:
            items = iter(_split(options, "train"))
        else:
            # From the end, so that `commonsense_qa` in the same mixture asks other questions.
            items = reversed(_split(options, "train"))
        wanted = round(groups * share / sum(mix.values()))
        ingredients.append(Ingredient(name, PromptFormat.of(options.prompts), items, wanted))
    return ingredients


def collect(sampler: Sampler, ingredients: Sequence[Ingredient], recipe: Recipe) -> Iterator[Group]:
    """Rounds of sampling, until each source has its groups or runs out of questions."""
    asking = QuestionSampler(sampler)
    plan = SamplingPlan(recipe.settings, recipe.seed, recipe.num_samples)
    while batch := [(i, item) for i in ingredients for item in islice(i.items, i.shortfall)]:
        asked = [
            asking.prompted(item, [Path(None, i.style.prompt(item.question.text))], plan)
            for i, item in batch
        ]
        groups = [found.candidates for found in asking.sample(asked, Tally())]
        if len(groups) > 1:  # one question may just be too long
            refuse_if_failed_throughout(groups)
        for (ingredient, item), candidates in zip(batch, groups, strict=True):
            if ingredient.outcomes["kept"] < ingredient.wanted:
                group = make_group(ingredient, item, candidates, recipe)
                ingredient.outcomes["kept" if isinstance(group, Group) else group] += 1
                if isinstance(group, Group):
                    yield group


def make_group(
    ingredient: Ingredient, item: Item, candidates: Sequence[Candidate], recipe: Recipe
) -> Group | str:
    question = item.question
    answers = told_apart([find_answer(candidate, question) for candidate in candidates])
    if ingredient.name in LONG_FORM:
        texts = [explanation(candidate.text) for candidate in candidates]
        answers = [answer if text else None for answer, text in zip(answers, texts, strict=True)]
        checks = (_follows(t, a, question.choices) for t, a in zip(texts, answers, strict=True))
        ingredient.letter_follows += [check for check in checks if check is not None]
    else:
        texts = [unwrap_boxes(candidate.text) for candidate in candidates]
    classes = classify(answers, question.answer_format).of
    kept = keep(classes, recipe.subsample, recipe.drop_singletons)
    if isinstance(kept, str):
        return kept
    return Group(
        question.stem if ingredient.name in LONG_FORM else question.text,
        tuple(texts[index] for index in kept),
        tuple(str(answers[classes[index] or 0]) for index in kept),
        ingredient.name,
        question.stem,
    )


def explanation(response: str) -> str:
    """The response without its answer sentence; empty if a letter would still give it away."""
    box = next(boxes(response), None)
    if box is None:
        return ""
    ends = list(re.finditer(r"[.!?]\s|\n", response[: box.start]))
    text = unwrap_boxes(response[: ends[-1].end()].rstrip()) if ends else ""
    return "" if _NAMES_A_LETTER.search(visible(text)) or not visible(text) else text


def _follows(text: str, letter: str | None, choices: Sequence[str]) -> bool | None:
    """Where the explanation quotes exactly one option: whether the letter is that option's."""
    words = f" {normalise(text)} "
    quoted = [i for i, choice in enumerate(choices) if f" {normalise(choice)} " in words]
    return quoted[0] == ord(letter) - ord("A") if letter and len(quoted) == 1 else None
