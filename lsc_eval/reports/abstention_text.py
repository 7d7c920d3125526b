"""What `--max-error` found, in sentences."""

from collections.abc import Iterator

from lsc_eval.analysis.abstention import Promise
from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.thresholds import percent
from lsc_eval.reports.titles import marked, run_title


def abstaining(findings: Findings) -> tuple[str, list[str]]:
    """A title, and a line of plain text for each selector. No line unless a rate was asked for."""
    summary = findings.summary
    lines = [
        f"{marked(summary.run, one.row.selector)[0]}: {' '.join(_sentences(one))}"
        for one in summary.promises
    ]
    if summary.max_error and not lines:
        lines = ["None of these selectors has a confidence to abstain by."]
    return f"Abstaining on {run_title(findings.run)}", lines


def _sentences(promise: Promise) -> Iterator[str]:
    row, level = promise.row, promise.level
    if level is None:
        yield promise.evidence.why_none(row.max_error)
    else:
        yield (
            f"Answer from a confidence of {level.threshold:.4g}, as {level.coverage:.0%} of these "
            f"questions have, and with 95% confidence at most {percent(row.max_error)} of the "
            "answers are wrong."
        )
        if row.error is None:
            yield "It passes narrowly: with a few questions held out, no threshold answered them."
        else:
            yield (
                f"Of questions that did not choose their threshold, {row.coverage:.0%} were "
                f"answered, and {row.error:.1%} of those were wrong."
            )
    if promise.unscored:
        yield f"Left out for lack of a grade: {promise.unscored}."
    if promise.lacking_samples:
        yield f"Never answered, since samples failed or are missing: {promise.lacking_samples}."
