"""How runs, models, metrics and selectors are named in every report."""

from lsc_eval.analysis.caveats import caveat
from lsc_eval.analysis.runs import ScoredRun
from lsc_eval.backends.summary.reader import BundledReader
from lsc_eval.reports.markdown import text


def short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


def reader_name(model: str) -> str:
    return "the bundled reader" if model == BundledReader.name else short_name(model)


def run_title(run: ScoredRun) -> str:
    """As plain text. A file's name often holds the model's already."""
    model = short_name(run.info.model)
    return (
        run.title
        if model == "unknown" or run.title.endswith(f"_{model}")
        else f"{run.title}, {model}"
    )


def anchor(run: ScoredRun) -> str:
    return "run-" + "".join(filter(str.isalnum, run.info.run))


def metric_title(run: ScoredRun, metric: str) -> str:
    return text(described_metric(run, metric))


def described_metric(run: ScoredRun, metric: str) -> str:
    judge = run.info.judges.get(metric)
    return f"{metric} (judge: {judge})" if judge else metric


def marked(run: ScoredRun, *selectors: str) -> list[str]:
    """Their names as plain text, with a sign where a warning has a caveat."""
    return [name + " ⚠" * bool(caveat(run, name)) for name in selectors]


def selector_title(run: ScoredRun, selector: str) -> str:
    return text(described_selector(run, selector))


def described_selector(run: ScoredRun, selector: str) -> str:
    """As plain text, with what else a reader of its figures must know."""
    described = run.info.selectors.get(selector, {})
    remarks = [f"uses {' and '.join(described['uses'])}"] if "uses" in described else []
    reader = described.get("encoder") or described.get("generator")
    if reader not in (None, run.info.model):
        remarks.append(f"read by {reader_name(reader)}")
    if judge := described.get("judge"):
        also = ", which also judges" * (judge in run.info.judges.values())
        remarks.append(f"grouped by {short_name(judge)}{also}")
    if base := described.get("tokens_of_base_model"):
        remarks.append(f"tokens of {base}")
    if described.get("probabilities") == "raw":
        remarks.append("raw probabilities")
    [name] = marked(run, selector)
    return f"{name} ({', '.join(remarks)})" if remarks else name
