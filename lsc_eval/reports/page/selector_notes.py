"""What each selector does, and what text its heat map compared, in a line."""

from collections.abc import Mapping
from typing import Any

from lsc_eval.backends.summary import reader
from lsc_eval.selectors.declarations import SIMILARITIES
from lsc_eval.selectors.registry import declared
from lsc_eval.selectors.similarities import STATEMENTS

Described = Mapping[str, Any]
"""A selector as `RunInfo.selectors` has it."""


def does(described: Described) -> str:
    method, rule = described.get("method"), described.get("rule")
    if uses := described.get("uses"):
        lines = [f"{name}, which {does({'method': name})}" for name in uses]
        return "turns to " + "; or to ".join(lines)
    own, similarity = declared().get(method or ""), described.get("similarity")
    if similarity and not (own and (own.similarity, own.rule) == (similarity, rule)):
        return f"applies the rule {rule} to the similarity {similarity}"
    among = f", among the paths of {described['among']}" if "among" in described else ""
    return (own.description if own else f"is the plugin {method}") + among


def compared(described: Described) -> dict[str, str]:
    """By the selector that it turned to, or by "" if it chooses itself."""
    selectors, similarities = declared(), {"": described.get("similarity")}
    if uses := described.get("uses"):
        similarities = {name: selectors[name].similarity for name in uses if name in selectors}
    read = "the whole responses, with any reasoning"
    if described.get("encoder") == reader.BundledReader.name:
        read = "the first {} and last {} tokens of {}".format(*reader.RESPONSE, STATEMENTS)
    return {
        name: SIMILARITIES[similarity].compares.format(read=read)
        for name, similarity in similarities.items()
        if similarity in SIMILARITIES
    }
