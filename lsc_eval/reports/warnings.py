"""What the user should put right before trusting a result. Other remarks are in the details."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lsc_eval.analysis.caveats import caveat
from lsc_eval.analysis.runs import ScoredRun
from lsc_eval.core.results import WARNED
from lsc_eval.reports.wording import listed

MARK = "⚠ "  # a run's note starts with it if it is a warning
CUT_LIMIT = 0.05
_PERCENT = re.compile(r"(\d+)%")


def cut_share(run: ScoredRun) -> float:
    return run.counts["cut"] / max(run.counts["responses"], 1)


def notes(run: ScoredRun) -> list[str]:
    return list(dict.fromkeys(note for info in run.infos for note in info.notes))


def _of_run(run: ScoredRun) -> Iterator[str]:
    if cut_share(run) > CUT_LIMIT:
        yield (
            f"{cut_share(run):.0%} of the responses were cut at the token limit. "
            "Sample them again with a higher one (for lsc-eval run, --gen_kwargs max_gen_toks=...)."
        )
    if count := run.counts["trained_on"]:
        yield f"The summary tokens were trained on {count} of these questions. Test them on others."
    shortened = {label: run.counts[f"truncated_by_{label}"] for label in run.info.selectors}
    for count in sorted(set(shortened.values()) - {0}):
        readers = listed([label for label, own in shortened.items() if own == count])
        yield f"{count:,} of {run.counts['responses']:,} responses were shortened for {readers}."
    for label, described in run.info.selectors.items():
        if said := caveat(run, label):
            yield f"{label} {said}, so its figures say little about the method."
        judge = described.get("judge")
        for metric in (m for m, own in run.info.judges.items() if judge and own == judge):
            if metric == "consistency":
                yield (
                    f"{label} chose by the groups of {judge}, which also judged consistency. So "
                    "it scores 100% there by construction. Judge with another model."
                )
            else:
                yield f"{judge} both chose for {label} and judged {metric}, which may favour it."
    for name, count in sorted(run.counts.items()):
        if name.startswith(WARNED):
            yield f"{name.removeprefix(WARNED)} Questions with this warning: {count:,}."
    yield from (misread.message for misread in run.misreads)
    yield from (note.removeprefix(MARK) for note in notes(run) if note.startswith(MARK))


def warnings(runs: Sequence[ScoredRun]) -> list[tuple[str, list[ScoredRun]]]:
    """Each once, with the runs that it concerns. Shares that differ between them become a range."""
    found = defaultdict[tuple[str, ...], list[tuple[ScoredRun, list[str]]]](list)
    for run in runs:
        for warning in _of_run(run):
            parts = _PERCENT.split(warning)
            found[tuple(parts[::2])].append((run, parts[1::2]))
    merged = []
    for words, cases in found.items():
        concerned, shares = zip(*cases, strict=True)
        ends = ([min(own, key=int), max(own, key=int)] for own in zip(*shares, strict=True))
        ranges = [" to ".join(dict.fromkeys(own)) + "%" for own in ends]
        merged.append(("".join(map(str.__add__, words, [*ranges, ""])), list(concerned)))
    return merged
