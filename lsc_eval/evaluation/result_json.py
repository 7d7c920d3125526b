"""Results as JSON and back. No other module knows the keys of the result files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter

from lsc_eval.core.results import DECIDING, Choice, Result, RunInfo, Similarities, Stop, Subsets
from lsc_eval.core.values import Claim, Question, Reference
from lsc_eval.inputs.chat import message_columns, recorded_message
from lsc_eval.inputs.lines import candidates_of

Json = dict[str, Any]

FORMAT = 1
_OPTIONAL_COLUMNS = {  # and the field of a candidate that each holds
    "scores": "reward",  # those that came with the responses; our own grades are under "metrics"
    "paths": "path",
    "languages": "language",
    "errors": "error",
    "judge_answers": "judge_answer",
    "finish_reasons": "finish_reason",
    "token_counts": "token_count",
}
_OF_EVERY_PART = ("command", "limit", "model", "revision", "executor")
_INFO = TypeAdapter(RunInfo)


def _identity(result: Result) -> Json:
    return {"task": result.task, "id": result.question.id, "seed": result.seed, "run": result.run}


def owner(line: Mapping[str, Any]) -> tuple[Any, ...]:
    """What a line of candidates.jsonl shares with its lines of selections.jsonl."""
    return line.get("run"), line.get("seed"), line.get("id")


def candidates_line(result: Result) -> Json:
    """It is also a line that `select` takes."""
    question, reference, candidates = result.question, result.reference, result.candidates
    columns = {
        key: [getattr(candidate, field) for candidate in candidates]
        for key, field in _OPTIONAL_COLUMNS.items()
    }
    optional = {
        "aliases": list(reference.aliases),
        "wrong": list(reference.wrong),
        "correct": list(reference.labels or ()),
        "labels": list(reference.classes or ()),
        "choices": list(question.choices),
        "answer_pattern": question.answer_pattern,
        "group": question.group,
        "entry_point": question.entry_point,
        "schema": question.schema,
        "tools": question.tools,
        "vote_on": list(question.vote_on),
        "stem": question.stem != question.text and question.stem,
        "languages": any(columns["paths"]) and columns["languages"],  # even if none is known
        "spans": any(result.spans) and [span and list(span) for span in result.spans],
        "subsets": result.subsets and _subsets_json(result.subsets),
        "as_sampled": result.as_sampled,
    }
    return _identity(result) | {
        "question": question.text,
        "responses": [candidate.text for candidate in candidates],
        **message_columns(candidates),
        **{key: own for key, own in columns.items() if own.count(None) < len(own)},
        "reference": reference.text,
        "answer_format": question.answer_format,
        "language": question.language,
        **{name: value for name, value in optional.items() if value},
        "answers": list(result.answers),
        "marks": list(result.marks),
        "classes": list(result.classes),
        "cut": [candidate.cut for candidate in candidates],
        "failed": [candidate.failed for candidate in candidates],
        "token_counts": columns["token_counts"],
        "metrics": list(result.metrics),
        "similarities": {label: vars(found) for label, found in result.similarities.items()},
    }


def selection_lines(result: Result) -> list[Json]:
    always = ("selector", "index", "answer", "confidence", "correct", "metrics", "samples_used")
    rare = ("among", "fallback", "used", "fields", "warnings")
    is_free = not result.question.has_short_answer  # the classes of answers are the question's
    return [
        _identity(result)
        | {name: getattr(choice, name) for name in always}
        | {name: value for name in rare if (value := getattr(choice, name))}
        | ({"merged": choice.merged} if choice.fields else {})
        | (
            {"classes": list(choice.classes)}
            if choice.classes and (is_free or choice.fields)
            else {}
        )
        | ({"claims": list(map(asdict, choice.claims))} if choice.claims else {})
        for choice in result.choices
    ]


def read_result(line: Mapping[str, Any], selections: Iterable[Mapping[str, Any]]) -> Result:
    absent = [None] * len(line["responses"])
    question = Question(
        line["id"],
        line["question"],
        line["answer_format"],
        line["language"],
        answer_pattern=line.get("answer_pattern"),
        group=line.get("group"),
        choices=tuple(line.get("choices", ())),
        entry_point=line.get("entry_point"),
        stem=line.get("stem", line["question"]),
        schema=line.get("schema"),
        tools=line.get("tools"),
        vote_on=tuple(line.get("vote_on", ())),
    )
    aliases, labels, wrong = (tuple(line.get(k, ())) for k in ("aliases", "correct", "wrong"))
    columns = {field: line.get(key, absent) for key, field in _OPTIONAL_COLUMNS.items()}
    columns |= {"text": line["responses"], "cut": line["cut"], "failed": line["failed"]}
    beside = line.get("assistant_messages", absent)
    columns["message"] = list(map(recorded_message, line["responses"], beside))
    candidates = candidates_of(columns)
    return Result(
        line["task"],
        line["run"],
        line["seed"],
        question,
        Reference(
            line["reference"], aliases, labels or None, wrong, tuple(line.get("labels", ())) or None
        ),
        candidates,
        line["answers"],
        line.get("marks", absent),
        line["classes"],
        line["metrics"],
        list(map(_read_choice, selections)),
        {label: Similarities(**found) for label, found in line["similarities"].items()},
        spans=[span and tuple(span) for span in line.get("spans", absent)],
        subsets=_read_subsets(line["subsets"]) if "subsets" in line else None,
        as_sampled=line.get("as_sampled", {}),
    )


def _read_choice(row: Mapping[str, Any]) -> Choice:
    known = {name: value for name, value in row.items() if name in Choice.__dataclass_fields__}
    known["warnings"] = tuple(row.get("warnings", ()))
    known["claims"] = tuple(Claim(**claim) for claim in row.get("claims", ()))
    return Choice(**known)


def _subsets_json(subsets: Subsets) -> Json:
    picks = {label: {str(k): own[k] for k in own} for label, own in subsets.picks.items()}
    return {"picks": picks, "stops": list(map(list, subsets.stops))}


def _read_subsets(content: Mapping[str, Any]) -> Subsets:
    picks = {label: {int(k): own[k] for k in own} for label, own in content["picks"].items()}
    return Subsets(picks, [Stop(*stop) for stop in content["stops"]])


def info_json(info: RunInfo) -> Json:
    content = asdict(info)
    content["seconds"]["selectors"] = content.pop("selector_seconds")
    return content


def read_info(content: Mapping[str, Any]) -> RunInfo:
    seconds, judged = dict(content["seconds"]), list(content["judges"])
    added_later = {
        "deciding": [*DECIDING, *({"truth"} & {*judged})],
        "unjudged": dict.fromkeys(judged[:1], content["counts"].get("judge_unscored", 0)),
    }
    times = {"selector_seconds": seconds.pop("selectors"), "seconds": seconds}
    return _INFO.validate_python({**added_later, **content, **times})


def run_json(infos: Sequence[RunInfo]) -> Json:
    def gathered(values: Iterable[Any]) -> Any:
        distinct = list(dict.fromkeys(value for value in values if value is not None))
        return distinct if len(distinct) > 1 else next(iter(distinct), None)

    selectors = [selector for info in infos for selector in info.selectors.values()]
    return {
        "format": FORMAT,
        **{name: gathered(vars(info)[name] for info in infos) for name in _OF_EVERY_PART},
        "version": gathered(info.versions.get("lsc_eval") for info in infos),
        "data_digest": gathered(info.settings.get("questions") for info in infos),
        "encoder": gathered(selector.get("encoder") for selector in selectors),
        "checkpoint": gathered(selector.get("checkpoint") for selector in selectors),
        "judge": gathered(model for info in infos for model in info.judges.values()),
        "seeds": sorted({info.seed for info in infos if info.seed is not None}),
        "parts": list(map(info_json, infos)),
    }


def logged(result: Result, info: RunInfo | None) -> list[Json]:
    """What lm-eval's sample log holds for each selector. The first entry has the whole result."""
    lines = selection_lines(result)
    whole = {"question": candidates_line(replace(result, as_sampled={})), "selections": lines}
    whole |= {"part": info_json(info)} if info else {}
    return [{"selection": line, **(whole if line is lines[0] else {})} for line in lines]


def read_logged(entry: Mapping[str, Any]) -> tuple[Result | None, RunInfo | None]:
    return (
        read_result(entry["question"], entry["selections"]) if "question" in entry else None,
        read_info(entry["part"]) if "part" in entry else None,
    )
