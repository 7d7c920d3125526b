"""What a release stored opens, whole."""

import csv
import json
import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest
from release.release_runs import (
    CALLS_RUN,
    CONVERSATIONS,
    HERE,
    HOSTED_RUN,
    LOCAL_RUN,
    REASONED_CALL,
    SERVED_RUN,
    TOOLS,
    URL,
    copy_of,
    holds,
)
from support import cli, read_lines

from lsc_eval import Calibrator, Consensus, evaluate

RUNS = {"local": LOCAL_RUN, "served": SERVED_RUN, "hosted": HOSTED_RUN}
# The first release's intervals were too narrow. The second's could contradict their tests, and its
# verdict was corrected for other comparisons than `p_holm` was.
CORRECTED = dict.fromkeys(("add66a4", "f9cd7aa"), ("ci_low", "ci_high", "p_holm"))
CORRECTED["2336a25"] = ()
each_release = pytest.mark.parametrize("release", CORRECTED)
since_f9cd7aa = pytest.mark.parametrize("release", ["f9cd7aa", "2336a25"])
since_2336a25 = pytest.mark.parametrize("release", ["2336a25"])


@pytest.fixture(autouse=True)
def written(release, tmp_path, monkeypatch):
    """The release's own result folder. The test runs in a copy of all its files."""
    monkeypatch.chdir(copy_of(release, tmp_path / "copy"))
    monkeypatch.setenv("LSC_EVAL_STORE", "store.sqlite")
    monkeypatch.setattr("openai.OpenAI.request", lambda *a, **k: pytest.fail("asked the server"))
    return HERE / release / "results"


def stored(path="store.sqlite"):
    with closing(sqlite3.connect(path)) as store:
        tables = ("samples", "readings", "verdicts")
        return [set(store.execute(f"SELECT key FROM {table}")) for table in tables]


def in_any_order(row):
    """A curve is a mean over its subsets, so the order in which they were drawn is free."""
    if subsets := row.get("subsets"):
        subsets["stops"].sort()
        for by_size in subsets["picks"].values():
            for picks in by_size.values():
                picks.sort()
    return row


@pytest.mark.parametrize(
    ("release", "run"),
    [("add66a4", "local"), ("add66a4", "served"), *product(["f9cd7aa", "2336a25"], RUNS)],
)
def test_a_rerun_finds_every_sample_embedding_and_verdict_and_writes_every_key(run, written):
    samples, readings, verdicts = stored()
    cli(*RUNS[run], "--judge-max-calls", 0, "--output", "again")
    now = stored()
    assert (now[0], now[2]) == (samples, verdicts)
    # A folder's files are known by their place and time, so the copy's are hashed anew.
    assert len(now[1] - readings) == (4 if run == "local" else 0)
    parts = json.loads(Path("again/run.json").read_text())["parts"]
    assert [part["counts"]["new_samples"] for part in parts] == [0] * len(parts)
    old_parts = json.loads((written / "run.json").read_text())["parts"]
    old_parts = [part for part in old_parts if part["model"] == parts[0]["model"]]
    for new, old in zip(parts, old_parts, strict=True):
        assert old.keys() <= new.keys()
        holds(new, {key: old[key] for key in ("run", "settings", "selectors", "dimensions")})
    for name in ("candidates.jsonl", "selections.jsonl"):
        old = [row for row in read_lines(written / name) if row["run"] == parts[0]["run"]]
        assert old
        holds([*map(in_any_order, read_lines(Path("again", name)))], [*map(in_any_order, old)])


@each_release
def test_a_result_folder_gives_the_same_reports(release, written):
    cli("report", "results", "--output", "again")
    for name in ("run.json", "summary.json", "calibrators.json"):
        new, old = (json.loads(Path(folder, name).read_text()) for folder in ("again", written))
        holds(new, old, but=("text", *CORRECTED[release]), at=name)  # a verdict may be reworded
    for name in ("candidates.jsonl", "selections.jsonl"):
        holds(read_lines(Path("again", name)), read_lines(written / name), at=name)
    new, old = (Calibrator.load(folder, "lsc") for folder in ("again", written))
    assert new(0.9) == pytest.approx(old(0.9))
    for old in written.glob("*.csv"):
        new, old = (csv.reader(f.read_text().splitlines()) for f in (Path("again", old.name), old))
        assert set(next(new)) >= set(next(old))


@each_release
def test_a_result_folder_and_a_sample_log_are_read_by_every_command(written):
    responses = [row["responses"] for row in read_lines(written / "candidates.jsonl")]
    cli("select", "results", "--selectors", "ucs", "--judge-max-calls", 0, "--output", "a")
    cli("judge", "results", "--judge-url", URL, "--judge-max-calls", 0)
    cli("report", "samples_lsc_custom.jsonl", "--output", "b")
    cli("select", "samples_lsc_custom.jsonl", "--selectors", "ucs", "--output", "c")
    for folder, count in (("a", None), ("results", None), ("b", 2), ("c", 2)):
        rows = read_lines(Path(folder, "candidates.jsonl"))
        assert [row["responses"] for row in rows] == responses[:count]
    holds(read_lines(Path("results/selections.jsonl")), read_lines(written / "selections.jsonl"))


@each_release
def test_a_checkpoint_gives_the_same_similarities(written, monkeypatch):
    monkeypatch.setenv("LSC_EVAL_STORE", "off")
    cli(*LOCAL_RUN, "--output", "again")
    old = read_lines(written / "candidates.jsonl")[0]["similarities"]["lsc"]["matrix"]
    new = read_lines(Path("again/candidates.jsonl"))[0]["similarities"]["lsc"]["matrix"]
    assert sum(new, []) == pytest.approx(sum(old, []), abs=2e-4)


@each_release
def test_a_store_merges_into_a_new_one(monkeypatch):
    monkeypatch.setenv("LSC_EVAL_STORE", "new.sqlite")
    cli("store", "merge", "store.sqlite")
    assert all(stored()) and stored("new.sqlite") == stored()


@since_f9cd7aa
@pytest.mark.parametrize("format", ["chat", "preference", "table"])
def test_a_result_folder_gives_the_same_exports(format):
    cli("export", "results", "--selector", "sc", "--format", format, "--output", "again.jsonl")
    holds(read_lines(Path("again.jsonl")), read_lines(Path("exports", f"{format}.jsonl")))


@since_2336a25
@pytest.mark.parametrize(("conversation", "message"), CONVERSATIONS)
def test_stored_calls_and_reasoning_keep_their_keys_and_open_as_messages(conversation, message):
    before = stored()
    choice = Consensus("t", "sc", base_url=URL, store=True).ask(conversation, 2, tools=TOOLS)
    assert (choice.message, choice.confidence, stored()) == (message, 1, before)


@since_2336a25
def test_a_result_folder_with_calls_opens_as_messages_and_its_run_resumes():
    first, _ = evaluate("calls", selectors=["sc"]).selections
    assert first["sc"].message == REASONED_CALL
    cli(*CALLS_RUN, "--output", "again")
    for name in ("candidates.jsonl", "selections.jsonl"):
        holds(read_lines(Path("again", name)), read_lines(Path("calls", name)), at=name)
    cli("export", "calls", "--keep-thinking", "--output", "again.jsonl")
    assert read_lines(Path("again.jsonl")) == read_lines(Path("exports/calls.jsonl"))
