"""What each paper claims, with its figure, ours and the verdict. Each row is those four cells."""

from functools import partial

from benchmarks.papers.evidence import CONTRADICTED, HOLDS, NOT_SHOWN, Pooled, above, below
from benchmarks.papers.evidence import paired_gap as gap_of
from lsc_eval.analysis.calibration import min_max
from lsc_eval.analysis.runs import PATH
from lsc_eval.variations.paths import PLAIN

SHORT = ("lsc_gsm8k", "lsc_triviaqa", "lsc_commonsense_qa")
LONG = ("lsc_truthfulqa_gen", "lsc_humaneval")
RECORDED, STEADINESS = "picks_and_facts", "reasoning_consistency"
MULTILINGUAL = {
    "mgsm_mcot-7b": "mCoT-7B",
    "mgsm_qwen2.5-32b": "Qwen2.5-32B",
    "mgsm_qwen2.5-7b_8shot": "Qwen2.5-7B",
}
# Fixed before any test question was sampled.
AS_ACCURATE, AS_CALIBRATED, NEAR_PERFECT = 0.03, 0.05, 0.9
MOST_TIME, MOST_MEMORY = 0.009, 0.01


def written(found, form="+.1f", scale=100):
    value, low, high = (f"{scale * x:{form}}" for x in (found.value, found.low, found.high))
    return f"{value} ({low}, {high})"


def _row(claim, theirs, found, verdict=above, **form):
    return [claim, theirs, written(found, **form), verdict(found)]


def _not_run(claim, theirs):
    return [claim, theirs, "Not run", NOT_SHOWN]


def accuracy(runs):
    short = Pooled([runs[task] for task in SHORT], "exact_match")
    code = Pooled([runs["lsc_humaneval"]], "pass@1")
    matches = partial(above, bound=-AS_ACCURATE)
    return [
        _row("Short answers: LSC beats one sample", "+8.3", short.gap("lsc", "random")),
        _row("Short answers: LSC matches SC", "+0.4", short.gap("lsc", "sc"), matches),
        _row("Short answers: LSC beats WUCS", "+1.9", short.gap("lsc", "wucs")),
        _row("Short answers: LSC beats USC", "+4.8", short.gap("lsc", "usc")),
        _row("Short answers: Dynamic Top-K adds to LSC", "+0.5", short.gap("lsc_topk", "lsc")),
        _row("HumanEval: LSC beats one sample", "+3.5", code.gap("lsc", "random")),
        _row("HumanEval: LSC beats WUCS", "+2.4", code.gap("lsc", "wucs")),
        _row("HumanEval: LSC beats USC", "+1.0", code.gap("lsc", "usc")),
        _not_run("TruthfulQA: LSC is more truthful than one sample", "+3.6"),
        _not_run("MS MARCO and CNN/DailyMail: LSC beats one sample in ROUGE-L", "+1.3, +0.5"),
    ]


def consistency(runs):
    short, long, truthful, prose = (
        Pooled([runs[task] for task in tasks], "consistency")
        for tasks in (SHORT, LONG, LONG[:1], [RECORDED])
    )
    near_perfect = partial(above, bound=NEAR_PERFECT)
    level = short.level("lsc")
    return [
        _row("Short answers: LSC nearly always finds it", "95.8", level, near_perfect, form=".1f"),
        _row("Short answers: more often than WUCS", "+11.2", short.gap("lsc", "wucs")),
        _row("Short answers: more often than USC", "+14.3", short.gap("lsc", "usc")),
        _row("Long answers: more often than chance", "+16.7", long.gap("lsc", "random")),
        _row("Long answers: more often than WUCS", "+13.4", long.gap("lsc", "wucs")),
        _row("Long answers: more often than USC", "+10.3", long.gap("lsc", "usc")),
        _row("TruthfulQA: trained tokens beat the end token", "+9.2", truthful.gap("lsc", "eos")),
        _row("Stronger models' prose: more often than chance", "–", prose.gap("lsc", "random")),
        _row("Stronger models' prose: more often than WUCS", "–", prose.gap("lsc", "wucs")),
        _row("Stronger models' prose: more often than USC", "–", prose.gap("lsc", "usc")),
    ]


def calibration(runs):
    short = Pooled([runs[task] for task in SHORT], "exact_match")
    code = Pooled([runs["lsc_humaneval"]], "pass@1")
    row, close = partial(_row, form="+.2f", scale=1), partial(below, bound=AS_CALIBRATED)
    claims = [
        ("Short answers: LSC's ECE is close to SC's", "-0.00", short, "sc", close),
        ("Short answers: LSC's ECE is below WUCS's", "-0.61", short, "wucs", below),
        ("HumanEval: LSC's ECE is below WUCS's", "-0.15", code, "wucs", below),
    ]
    return [
        own
        for claim, theirs, pooled, other, verdict in claims
        for own in (
            row(claim, theirs, pooled.ece_gap("lsc", other), verdict),
            row(
                "The same after min-max scaling",
                theirs,
                pooled.ece_gap("lsc", other, min_max),
                verdict,
            ),
        )
    ]


def cost(runs):
    """These have no interval. A claim holds or fails only if it does so on all five tasks."""
    live = [runs[task] for task in (*SHORT, *LONG)]
    times = {name: [run.time_overhead(name) for run in live] for name in ("lsc", "usc")}
    memory = {name: [run.info.memory_added[name] for run in live] for name in ("lsc", "usc")}

    def row(claim, theirs, shares, bounds):
        kept = {share <= bound for share, bound in zip(shares, bounds, strict=True)}
        verdict = NOT_SHOWN if len(kept) > 1 else HOLDS if kept.pop() else CONTRADICTED
        return [claim, theirs, _span(shares), verdict]

    against_time, against_memory = (
        row(f"LSC adds less {what} than USC", theirs, own["lsc"], own["usc"])
        for what, theirs, own in (
            ("time", "0.2% against 7.4%", times),
            ("memory", "0.005% against 16.2%", memory),
        )
    )
    against_time[2] += f" against {_span(times['usc'])}"
    against_memory[2] += f" against {_span(memory['usc'])}"
    return [
        row("LSC adds at most 0.9% to the time", "0.2%", times["lsc"], [MOST_TIME] * len(live)),
        against_time,
        row("LSC adds next to no memory", "0.005%", memory["lsc"], [MOST_MEMORY] * len(live)),
        against_memory,
    ]


def _span(shares):
    return f"{min(shares):.1%} to {max(shares):.1%}"


def multidimensional(runs):
    orders, rewrites = (Pooled([runs[f"lsc_{name}"]], "exact_match") for name in ("coc", "cpc"))
    over_plain = partial(rewrites.gap, other=PATH + PLAIN)
    by_order, clusters = orders.columns(("coc", STEADINESS))
    by_rewrite, _ = rewrites.columns(("cpc", STEADINESS))
    steady = Pooled(orders.runs, STEADINESS).level("coc")
    steadier = gap_of(by_order - by_rewrite, clusters)
    near_perfect = partial(above, bound=NEAR_PERFECT)
    languages = [
        _row(
            f"CLC beats English: {model}",
            "+1.4",
            Pooled([runs[task]], "exact_match").gap("clc", PATH + PLAIN),
        )
        for task, model in MULTILINGUAL.items()
    ]
    return [
        _row("COC beats the mean of its eight orders", "+1.1", orders.gap("coc", "random")),
        _row("Orders agree on over 90% of paths", "Over 90", steady, near_perfect, form=".1f"),
        _row("CPC beats the plain prompt", "+2.9", over_plain("cpc")),
        _row("A rewrite alone (RwS) loses accuracy", "-3.2", over_plain(PATH + "rws"), below),
        _row("Rewriting and then solving (RtS) gains", "+1.6", over_plain(PATH + "rts")),
        _row("Orders agree more than rewrites do", "Figure 3", steadier),
        *languages,
        _not_run("All 19 paths beat the best single dimension, CPC", "+0.5"),
        _not_run("CLC beats as many English samples", "For one family of two"),
        _not_run("Models that agree more across orders and rewrites are more accurate", "Figure 6"),
    ]
