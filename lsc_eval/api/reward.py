"""`vote_reward`: a reward without labels, for TRL's GRPO trainer."""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeVar

from lsc_eval.answers import proper
from lsc_eval.api.selection import response_set, run_for
from lsc_eval.core.errors import InputError
from lsc_eval.core.results import Result
from lsc_eval.core.values import AnswerFormat
from lsc_eval.evaluation.checks import check_names
from lsc_eval.harness.open_models import open_models
from lsc_eval.inputs.chat import last_question
from lsc_eval.inputs.options import TaskOptions, checked_options
from lsc_eval.needs.need import RunContext

log = logging.getLogger(__name__)

T = TypeVar("T")


def vote_reward(
    answer_format: AnswerFormat | None = None,
    *,
    answer_pattern: str | None = None,
    language: str = "en",
    schema: Any = None,
    tools: Any = None,
    vote_on: Sequence[str] | None = None,
    choices: Sequence[str] | None = None,
    num_generations: int | None = None,
) -> "VoteReward":
    """A reward function: 1 for a completion with its prompt's majority answer (TTRL, arXiv
    2504.16084), else 0. Without a format or a pattern, the share of its class.

    Neighbouring completions of one prompt vote together, at most `num_generations` of them.
    """
    options = checked_options(
        answer_format=answer_format or "none",
        answer_pattern=answer_pattern,
        language=language,
        schema=schema,
        tools=tools,
        vote_on=vote_on,
        choices=choices,
        metrics=[],
    )
    kind = options.answers.question("0", "").kind
    if kind == "code":
        raise InputError("vote_reward runs no programs, so it does not take the format code.")
    if num_generations is not None and num_generations < 2:
        raise InputError("A vote needs num_generations of at least 2.")
    check_names(options := options.updated(selectors=["auto"]))
    return VoteReward(options, num_generations)


class _Completion(NamedTuple):
    prompt: object  # equal for completions that may vote together
    question: str
    response: Any


class VoteReward:
    """Under several processes, all must call it, as the trainer does."""

    def __init__(self, options: TaskOptions, num_generations: int | None) -> None:
        self.options, self.num_generations = options, num_generations
        self.__name__ = "vote_reward"  # in the trainer's logs

    def __call__(
        self,
        prompts: Sequence[Any],
        completions: Sequence[Any],
        log_metric: Callable[[str, float], None] | None = None,
        **columns: Any,
    ) -> list[float]:
        if len(prompts) != len(completions):
            raise InputError("vote_reward needs one prompt for each completion.")
        images = columns.get("images") or columns.get("image") or [None] * len(prompts)
        own = [
            _Completion(_comparable([prompt, image]), last_question(prompt), _response(completion))
            for prompt, image, completion in zip(prompts, images, completions, strict=True)
        ]
        # The trainer deals out slices of one batch, so a group may lie across processes.
        rank, slices = _gathered(own)
        groups = self._groups(list(chain(*slices)))
        first, last = (len(groups) * at // len(slices) for at in (rank, rank + 1))
        rewards = list(chain(*_gathered(self._rewards(groups[first:last]))[1]))
        if log_metric and rewards:
            log_metric("vote_reward/without_answer", rewards.count(None) / len(rewards))
        start = sum(map(len, slices[:rank]))
        return [reward or 0.0 for reward in rewards[start : start + len(own)]]

    def _groups(self, batch: Sequence[_Completion]) -> list[list[_Completion]]:
        size = self.num_generations or len(batch)
        runs = (list(run) for _, run in groupby(batch, lambda one: one.prompt))
        groups = [run[at : at + size] for run in runs for at in range(0, len(run), size)]
        if groups and len(groups) == len(batch):
            log.warning("No two neighbouring completions share a prompt, so each votes alone.")
        return groups

    def _rewards(self, groups: Sequence[Sequence[_Completion]]) -> list[float | None]:
        """None for a completion without an answer."""
        asked = self.options.answers.question("0", "")
        sets = [
            response_set(
                replace(asked, text=group[0].question), [one.response for one in group], True
            )
            for group in groups
        ]
        run = run_for(asked, self.options, open_models(), RunContext(frozenset({asked.kind})))
        return [reward for result in run.evaluate(sets) for reward in _rewards_in(result)]


def _rewards_in(result: Result) -> list[float | None]:
    [choice] = result.choices
    classes, rewards = choice.classes, list[float | None]()
    for candidate, own in zip(result.candidates, classes, strict=True):
        if own is None or not (candidate.refused or proper(candidate, result.question).strip()):
            rewards.append(None)
        elif result.question.kind == "none":
            rewards.append(classes.count(own) / len(classes))
        else:
            rewards.append(float(own == classes[choice.index or 0]))
    return rewards


def _response(completion: Any) -> Any:
    """A text, or the last of the assistant's messages: tools' results may stand between them."""
    if not isinstance(completion, list):
        return completion
    if not all(isinstance(message, Mapping) for message in completion):
        raise InputError("A completion is a text, or a list of chat messages.")
    replies = [message for message in completion if message.get("role", "assistant") == "assistant"]
    if not replies:
        return None
    last = {"role": "assistant", **replies[-1]}
    is_unparsed = last.keys() == {"role", "content"} and isinstance(last["content"], str)
    return last["content"] if is_unparsed else last  # a trainer parses only some models' calls


def _comparable(value: Any) -> object:
    """With a digest for each image. One text may be asked of many images."""
    if isinstance(value, Mapping):
        return {name: _comparable(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_comparable, value))
    return sha256(value.tobytes()).digest() if hasattr(value, "tobytes") else value


def _gathered(own: T) -> tuple[int, list[T]]:
    """This process's rank, and every process's value. A trainer has imported torch already."""
    distributed = sys.modules.get("torch.distributed")
    if not (distributed and distributed.is_available() and distributed.is_initialized()):
        return 0, [own]
    values = [own] * distributed.get_world_size()
    distributed.all_gather_object(values, own)
    return distributed.get_rank(), values
