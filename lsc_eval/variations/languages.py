"""Cross-lingual consistency: MGSM's question and exemplars in each of its languages."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lsc_eval.core.errors import InputError, unknown
from lsc_eval.inputs.datasets import load_rows
from lsc_eval.inputs.items import Item, PromptFormat
from lsc_eval.inputs.option_groups import MGSM_LANGUAGES, Exemplar, PathOptions, Source
from lsc_eval.variations.paths import PLAIN, Path, Variation

SHOTS = {"te": 2}  # Telugu takes many tokens; the others have DEFAULT_SHOTS
DEFAULT_SHOTS = 4
_LABEL = re.compile(r"[^:：]+[:：] ?")


def mgsm_source(language: str, split: str = "test") -> Source:
    return Source(
        rows="mgsm", hub="juletxara/mgsm", configs=[language], split=split, local=f"mgsm/{language}"
    )


def mgsm_style(style: PromptFormat, language: str) -> PromptFormat:
    """The exemplars, and the labels that each of them starts with."""

    def parted(text: str) -> tuple[str, str]:
        label = _LABEL.match(text)
        return (label[0], text[label.end() :]) if label else ("", text)

    rows = list(load_rows(mgsm_source(language, "train")))[: SHOTS.get(language, DEFAULT_SHOTS)]
    return replace(
        style,
        exemplars=[
            Exemplar(question=parted(row["question"])[1], answer=parted(row["answer"])[1])
            for row in rows
        ],
        question_label=parted(rows[0]["question"])[0],
        answer_label=parted(rows[0]["answer"])[0].rstrip(),
    )


class Languages(Variation):
    name, titles = "clc", {PLAIN: "en"}

    def __init__(self, options: PathOptions, style: PromptFormat) -> None:
        super().__init__(options, style)
        self.translations: dict[str, tuple[PromptFormat, Any]] = {}
        for language in options.languages:
            if language not in MGSM_LANGUAGES:
                raise unknown("MGSM language", language, MGSM_LANGUAGES)
            if language != "en":
                rows = load_rows(mgsm_source(language))
                self.translations[language] = mgsm_style(style, language), rows

    def paths(self, item: Item) -> Sequence[Path]:
        paths = [self.plain(item)] if "en" in self.options.languages else []
        for language, (style, rows) in self.translations.items():
            if item.position >= len(rows):
                raise InputError(f"MGSM's rows align by position, but {language} has fewer.")
            prompt = style.prompt(rows[item.position]["question"].strip())
            paths.append(Path(language, prompt, style.stop, language))
        return paths

    def votes(self, path: Path) -> bool:
        voters = set(self.options.vote_languages) & set(self.options.languages)
        return not voters or (path.language or "en") in voters
