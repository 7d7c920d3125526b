"""Adding to the page's questions how their LaTeX is shown."""

import json
from collections.abc import Iterator
from typing import Any

from lsc_eval.core.messages import CALL
from lsc_eval.core.values import Span
from lsc_eval.reports.page import latex_text, mathml
from lsc_eval.reports.page.entries import Json, in_script
from lsc_eval.reports.page.traces import OUTPUT

MAX_MATHML = 30 * 2**20

Place = tuple[Any, ...]
"""A start, an end, and a formula's number or else the rest of a `Rewrite`."""


class Typesetter:
    """It holds the page's MathML, each formula once. Formulas beyond its limit stay LaTeX."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._size = 0

    def added_to(self, encoded: str) -> str:
        """An entry's JSON, with the places of its LaTeX."""
        # JSON writes a text's \ as two. A single one may be a line break.
        may_hold_latex = any(sign in encoded for sign in ("$", "^", "\\\\", "{,}"))
        if not may_hold_latex or (entry := json.loads(encoded))["shown"] == "program":
            return encoded
        entry["latex"] = self._places(entry["text"])
        if entry["shown"] == "record":  # its strings escape every backslash
            return in_script(entry)
        values = [*entry["references"], *entry["options"]]
        for response in entry["responses"]:
            if places := list(self._of_response(response, entry["shown"] == "formula")):
                response["latex"] = places
            values += filter(None, [response.get("answer")])
        found = ((value, self._places(value, is_bare=True)) for value in dict.fromkeys(values))
        entry["values"] = [(value, places) for value, places in found if places]
        return in_script(entry)

    def _of_response(self, response: Json, is_maths: bool) -> Iterator[Place]:
        """Part by part, since tools are given code."""
        text, span = response["text"], response.get("span")
        is_bare = is_maths and text.strip() == response.get("answer")
        for kind, start, end, _ in response.get("parts", [("", 0, len(text), "")]):
            if kind not in (CALL, OUTPUT):
                answer = span and (span[0] - start, span[1] - start)
                yield from self._places(text[start:end], answer, is_bare, start)

    def _places(
        self, text: str, answer: Span | None = None, is_bare: bool = False, offset: int = 0
    ) -> list[Place]:
        """In order, for a text that starts at `offset`."""
        if not mathml.may_hold_latex(text) or self._size > MAX_MATHML:
            return []
        formulas = mathml.bare(text) if is_bare else list(mathml.formulas(text))
        places: list[Place] = [
            (start, end, shown, *((style, offset + until) if style else ()))
            for start, end, shown, style, until in latex_text.rewrites(
                text, [formula.whole for formula in formulas]
            )
        ]
        for formula in formulas:
            if self._size <= MAX_MATHML and (markup := mathml.mathml(text, formula, answer)):
                self._size += 0 if markup in self.numbers else len(markup)
                places.append((*formula.whole, self.numbers.setdefault(markup, len(self.numbers))))
        places.sort(key=lambda place: place[0])
        return [(offset + start, offset + end, *rest) for start, end, *rest in places]
