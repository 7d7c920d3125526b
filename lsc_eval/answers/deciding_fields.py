"""Which fields of JSON answers decide a vote: those that the user names, or all but free prose."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

from lsc_eval.answers.fields import Place, keys_of, leaves, lies_under
from lsc_eval.answers.json_values import called, children, is_leaf
from lsc_eval.core.values import Question

SENTENCE_WORDS = 5

# What the last word of a key says of its field.
_EXPLAINS = re.compile(
    r"(reasoning|rationale|explanation|justification|evidence|thought|thinking|scratchpad|why"
    r"|confidence|certainty)s?"
)
_MAY_EXPLAIN = re.compile(
    r"(reason|analysis|note|comment|remark|summary|quote|excerpt|step|observation)s?"
)
_CUES = re.compile(r"(cue|clue|signal|indicator|keyword|phrase|highlight|citation)s")
_ANSWERS = re.compile(
    r"(answer|result|label|verdict|decision|choice|title|name|address|query|sql|code|command|cmd)s?"
)
_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}")  # two make about a word
_CODE = re.compile(r"[=<>*_{}\\|]|\w\(|\s--?\w")
_GONE = object()


def is_calls(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(called, value))


def deciding_parts(
    values: Sequence[Any], question: Question, prose: Sequence[str] = ()
) -> list[Any]:
    """Each value with only its fields that decide. Those below `prose` are never left out as free.

    A `vote_on` that names no field of any value is passed over, or all would seem to agree.
    """
    if any(has_field(value, question.vote_on) for value in values):
        return [_part(value, _naming(value, question.vote_on)) for value in values]
    free = _free_fields(values, _listed(question.schema) | _listed(question.tools))
    if not free:
        return list(values)

    def decides(place: Place) -> bool:
        is_named = any(lies_under(place, named, any_index=True) for named in prose)
        return is_named or keys_of(place) not in free

    return [_part(value, decides) for value in values]


def has_field(value: Any, pointers: Sequence[str]) -> bool:
    is_named = _naming(value, pointers)
    return bool(pointers) and any(is_named(place) for place, _ in leaves(value))


def _naming(value: Any, pointers: Sequence[str]) -> Callable[[Place], bool]:
    """In tool calls, which have no order, a pointer may start at their list, at a call or at
    its arguments."""
    in_calls = is_calls(value)
    starts = (0, 1, 2) if in_calls else (0,)
    return lambda place: any(
        lies_under(place[start:], named, any_index=in_calls and not start)
        for start in starts
        for named in pointers
    )


def _part(value: Any, keeps: Callable[[Place], bool]) -> Any:
    """A value with some of its fields. A tool call always keeps its name."""

    def kept(part: Any, place: Place) -> Any:
        if is_leaf(part):
            return part if keeps(place) else _GONE
        inner = {step: kept(child, (*place, step)) for step, child in children(part)}
        inner = {step: child for step, child in inner.items() if child is not _GONE}
        if called(part):
            return {"name": part["name"], "arguments": inner.get("arguments", {})}
        if not inner:
            return _GONE
        return inner if isinstance(part, dict) else list(inner.values())

    whole = kept(value, ())
    return {} if whole is _GONE else whole


def _free_fields(values: Sequence[Any], listed: frozenset[str]) -> set[tuple[str, ...]]:
    """The keys that lead to free prose. `listed` are the texts that a schema offers as options.

    Something must decide, so a record of nothing but prose keeps its answer, or all of it.
    """
    held = defaultdict[tuple[str, ...], list[tuple[int, Any]]](list)
    for number, value in enumerate(values):
        for place, leaf in leaves(value):
            held[keys_of(place)].append((number, leaf))
    names = {keys: [_last_word(key) for key in keys] for keys in held}
    has_an_answer = any(own == ["answer"] for own in names.values())
    explaining, sentences = set[tuple[str, ...]](), set[tuple[str, ...]]()
    for keys, own in held.items():
        texts = {leaf for _, leaf in own if isinstance(leaf, str)}
        *outer, last = names[keys] or [""]
        is_closed = any(isinstance(leaf, bool) for _, leaf in own) or (texts and texts <= listed)
        if any(map(_EXPLAINS.fullmatch, outer)):
            explaining.add(keys)
        elif is_closed or _ANSWERS.fullmatch(last):
            continue
        elif _EXPLAINS.fullmatch(last):
            explaining.add(keys)
        elif any(map(_MAY_EXPLAIN.fullmatch, names[keys])):
            # A "reason" may be a code such as "duplicate", and "steps" may be a count.
            if texts and (has_an_answer or _mostly(lambda text: len(_words(text)) > 1, texts)):
                explaining.add(keys)
        elif texts and (_CUES.fullmatch(last) or _mostly(_is_a_sentence, texts)):
            if not _has_a_set_wording(own):
                sentences.add(keys)
    return next((free for free in (explaining | sentences, explaining) if free < set(held)), set())


def _last_word(key: str) -> str:
    return (_KEY_WORD.findall(key) or [""])[-1].lower()


def _mostly(test: Callable[[str], bool], texts: Collection[str]) -> bool:
    return 2 * sum(map(test, texts)) > len(texts)


def _words(text: str) -> list[str]:
    return _UNSPACED.sub(" word ", text).split()


def _is_a_sentence(text: str) -> bool:
    """Unlike a name, an address or a program, it is mostly plain words without a capital."""
    words = [word.strip(".,;:!?\"'()") for word in _words(text)]
    plain = sum(word[:1].isalpha() and word == word.lower() for word in words)
    return len(words) >= SENTENCE_WORDS and 2 * plain > len(words) and not _CODE.search(text)


def _has_a_set_wording(held: Sequence[tuple[int, Any]]) -> bool:
    """A text that most responses give word for word was copied or picked, not freely written."""
    texts = {(number, leaf) for number, leaf in held if isinstance(leaf, str)}
    [(_, commonest)] = Counter(text for _, text in texts).most_common(1)
    return commonest > 1 and 2 * commonest > len({number for number, _ in texts})


@lru_cache(maxsize=256)
def _listed(schema: str | None) -> frozenset[str]:
    """The texts of every `enum` and `const`."""
    return frozenset(
        leaf
        for place, leaf in leaves(json.loads(schema or "{}"))
        if isinstance(leaf, str) and keys_of(place)[-1:] in (("enum",), ("const",))
    )
