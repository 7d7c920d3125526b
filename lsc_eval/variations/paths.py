"""Multidimensional Reasoning Consistency: a question asked along several paths."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.inputs.items import Item, PromptFormat
from lsc_eval.inputs.option_groups import PathOptions
from lsc_eval.inputs.path_names import PLAIN as PLAIN


@dataclass(frozen=True)
class Path:
    """One way of asking. With `follow_up`, the reply to `prompt` is only a first stage: it
    gives the prompt that is answered, or None, and then the path abstains. `solution` picks the
    part of a reply that may hold the answer."""

    name: str | None
    prompt: Prompt
    stop: tuple[str, ...] = ()
    language: str | None = None
    follow_up: Callable[[Candidate], Prompt | None] | None = None
    solution: Callable[[Candidate], Candidate] | None = None


class Variation:
    """A dimension. A subclass sets `name` and gives `paths`; paths of one name are one path."""

    name: str
    titles: Mapping[str, str] = {}  # what its table calls a path, if not by its name

    def __init__(self, options: PathOptions, style: PromptFormat) -> None:
        self.options, self.style = options, style

    def paths(self, item: Item) -> Sequence[Path]:
        raise NotImplementedError

    def votes(self, path: Path) -> bool:
        return True

    def plain(self, item: Item) -> Path:
        return Path(PLAIN, self.style.prompt(item.question.text), self.style.stop)
