"""`select --ray`, on a cluster that is this process. tests/real_ray has a real one."""

import pickle
import shutil
from contextlib import ExitStack, nullcontext
from dataclasses import replace

import pytest
from shards import outcome, rows, write_shards
from support import cli, read_lines, write_lines

from lsc_eval.cli import output
from lsc_eval.core.errors import InputError
from lsc_eval.core.processes import ATTEMPTS
from lsc_eval.evaluation.sharded import ray_cluster
from lsc_eval.evaluation.sharded.checkpoints import NAME, Checkpoints
from lsc_eval.evaluation.sharded.parts import Part

VOTE = ("--selectors", "sc", "--answer-format", "number")
JOIN = ray_cluster.RayCluster.at


class FakeCluster:
    """It does the jobs backwards, and each twice. `before` is called ahead of each selection."""

    def __init__(self):
        self.selected, self.gpus, self.before = [], [], lambda part: None

    def map(self, work, jobs, wants_gpu):
        work = pickle.loads(pickle.dumps(work))
        self.gpus.append(wants_gpu)
        for number, job in reversed(list(enumerate(jobs))):
            if isinstance(job, Part):
                self.before(job)
                self.selected.append(job.shard.stem)
            work(job)
            yield number, pickle.loads(pickle.dumps(work(job)))

    def take(self):
        taken, self.selected = sorted(self.selected), []
        return taken


@pytest.fixture(autouse=True)
def cluster(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ray_cluster.RayCluster, "at", lambda address: nullcontext(fake))
    fake = FakeCluster()
    return fake


@pytest.fixture
def quick(monkeypatch):
    """Without the reports."""
    for module in ("select", "select_on_ray"):
        drafted = lambda folder, *_: output.replacing(folder)  # noqa: E731
        monkeypatch.setattr(f"lsc_eval.cli.{module}.result_folder", drafted)


def on_ray(folder, *flags):
    cli("select", folder, "--ray", "auto", "--output", folder.parent / "ray", *flags)
    return folder.parent / "ray"


def alone(folder, *flags):
    cli("select", folder, "--output", folder.parent / "alone", *flags)
    return folder.parent / "alone"


def test_the_result_is_that_of_one_process_and_can_be_exported(tmp_path, cluster):
    folder = write_shards(tmp_path / "in", 11, 3)
    failed = {"id": "x", "question": "?", "responses": ["1", ""], "failed": [False, True]}
    write_lines(folder / "rest.jsonl", [failed | {"errors": [None, "busy"], "reference": "1"}])
    (folder / "empty.jsonl").touch()
    found = outcome(on_ray(folder, *VOTE))
    assert found == outcome(alone(folder, *VOTE))
    assert found["counts"]["responses"] == 167 and "1 × busy" in found["notes"][0]
    assert cluster.gpus == [False, False]
    cli("report", "ray")
    cli("export", "ray", "--output", "chosen.jsonl")
    assert len(read_lines(tmp_path / "chosen.jsonl")) == 34


@pytest.mark.parametrize("layout", ["lists", "long", "wide"])
def test_questions_without_ids_are_numbered_through_all_shards(tmp_path, quick, layout):
    for number in range(3):
        own = list(rows(2, 2 * number, ids=False))
        if layout == "long":
            own = [{"question": r["question"], "response": t} for r in own for t in r["responses"]]
        if layout == "wide":
            own = [{"question": r["question"], "response_1": "1", "response_2": "2"} for r in own]
        write_lines(tmp_path / f"in/{number}.jsonl", own)
    flags = (*VOTE, "--num-samples", 2)
    assert outcome(result := on_ray(tmp_path / "in", *flags)) == outcome(
        alone(tmp_path / "in", *flags)
    )
    assert [line["id"] for line in read_lines(result / "selections.jsonl")] == list("012345")


def test_prose_asks_for_a_gpu_and_shards_may_differ_in_kind(tmp_path, quick, cluster):
    texts = ["Cats purr.", "Cats purr softly.", "Rain falls."]
    write_lines(tmp_path / "in/a.jsonl", [{"id": "p", "question": "Why?", "responses": texts}])
    write_lines(tmp_path / "in/b.jsonl", [row | {"answer_format": "number"} for row in rows(2)])
    flags = ("--selectors", "auto")
    found, expected = (outcome(run(tmp_path / "in", *flags)) for run in (on_ray, alone))
    assert found == expected and found["selectors"]["auto"]["uses"] == ["agreement", "sc"]
    assert cluster.gpus == [False, True]


def test_only_unfinished_and_changed_shards_are_done_again(tmp_path, quick, cluster):
    folder = write_shards(tmp_path / "in", 4, 3)

    def killed(part):
        if part.shard.stem == "part-1":
            raise SystemExit

    cluster.before = killed
    with pytest.raises(SystemExit):
        on_ray(folder, *VOTE)
    assert cluster.take() == ["part-2", "part-3"] and not (tmp_path / "ray/run.json").exists()
    cluster.before = lambda part: None
    assert outcome(on_ray(folder, *VOTE)) == outcome(alone(folder, *VOTE))
    assert cluster.take() == ["part-0", "part-1"]

    write_lines(folder / "part-0.jsonl", rows(4, 100))
    (folder / "part-3.jsonl").unlink()
    names = ["selections.jsonl"]  # the number of subsets for the curves may differ
    assert outcome(on_ray(folder, *VOTE), names) == outcome(alone(folder, *VOTE), names)
    assert cluster.take() == ["part-0"]
    assert len(list((tmp_path / "ray" / NAME).iterdir())) == 2 * 3

    for flags in (("--no-curves",), ("--num-samples", 3), ("--writer", "someone")):
        assert outcome(on_ray(folder, *VOTE, *flags)) == outcome(alone(folder, *VOTE, *flags))
        assert len(cluster.take()) == 3


def test_a_shard_whose_numbers_shift_is_done_again(tmp_path, quick, cluster):
    on_ray(folder := write_shards(tmp_path / "in", 3, 2, ids=False), *VOTE)
    cluster.take()
    write_lines(folder / "part-1a.jsonl", rows(1, 50, ids=False))
    names = ["selections.jsonl"]
    assert outcome(on_ray(folder, *VOTE), names) == outcome(alone(folder, *VOTE), names)
    assert cluster.take() == ["part-1a", "part-2"]


def test_bad_rows_are_named_before_any_selection_and_lose_nothing(tmp_path, quick, cluster):
    before = outcome(on_ray(folder := write_shards(tmp_path / "in", 2, 2), *VOTE))
    cluster.take()
    write_lines(folder / "x.jsonl", [*rows(1, 8), {"id": 9, "question": "?", "responses": []}])
    (folder / "y.jsonl").write_text('\n\n{"question": ')
    with pytest.raises(InputError, match=r"x.jsonl, line 2: .*\n.*y.jsonl, line 3: .*\n2 of 4"):
        on_ray(folder, *VOTE)
    assert outcome(tmp_path / "ray") == before
    write_lines(folder / "x.jsonl", rows(1, 8))
    write_lines(folder / "y.jsonl", rows(1, 9))
    on_ray(folder, *VOTE)
    assert cluster.take() == ["x", "y"]


def test_a_shard_that_changes_under_way_is_not_kept(tmp_path, quick, cluster):
    folder = write_shards(tmp_path / "in", 1, 2)
    cluster.before = lambda part: write_lines(part.shard, rows(3))
    with pytest.raises(InputError, match="part-0.jsonl changed while it was read"):
        on_ray(folder, *VOTE)


def long(question, **rest):
    return {"question": question, "response": "1", **rest}


def chosen_from(reference):
    row = {"id": reference, "question": str(reference), "choices": list("xyz"), "responses": ["A"]}
    return row | {"answer_format": "choice", "reference": reference}


ALSO = r"b.jsonl, line 1: this question is also on .*a.jsonl, line 2"


@pytest.mark.parametrize(
    "first, second, error",
    [
        (rows(2), rows(2, 1), r"b.jsonl, line 1: the id 'q1' is already used on .*a.jsonl, line 2"),
        ([long("p", id=1)] * 2, [long("p", id=1)], "must lie in one shard"),
        ([long("p"), long("q"), long("q")], [long("q")], ALSO),
        ([long("p", id=1), long("q", id=2)], [long("q", id=3), long("p", id=4)], "is also on"),
        (rows(1), rows(1, 1, ids=False), "every question an id or none"),
        ([chosen_from(0)], [chosen_from(3)], "--index-base"),
        ([], [], "holds no questions"),
    ],
)
def test_shards_that_do_not_stand_alone_are_refused(tmp_path, cluster, first, second, error):
    write_lines(tmp_path / "in/a.jsonl", first)
    write_lines(tmp_path / "in/b.jsonl", second)
    with pytest.raises(InputError, match=error):
        on_ray(tmp_path / "in", *VOTE)
    assert cluster.take() == []


@pytest.mark.parametrize(
    "flags, error",
    [
        ((*VOTE, "--limit", 1, "--sweep", 2), "does not take --limit or --sweep"),
        ((*VOTE, "--judges", "truth"), "runs no judges"),
        (("--selectors", "semantic_entropy"), "semantic_entropy is fitted once"),
        (("--selectors", "sc"), "--answer-format"),
    ],
)
def test_what_cannot_run_on_a_cluster_is_refused(tmp_path, flags, error):
    with pytest.raises(InputError, match=error):
        on_ray(write_shards(tmp_path / "in", 2, 2), *flags)


def test_a_result_folder_is_no_folder_of_shards(tmp_path, quick):
    with pytest.raises(InputError, match="holds a run"):
        on_ray(alone(write_shards(tmp_path / "in", 1, 2), *VOTE), *VOTE)


def test_a_worker_must_see_the_drivers_files_and_have_its_release(tmp_path):
    shard = write_lines(tmp_path / "a.jsonl", [])
    with Checkpoints.of(tmp_path) as checkpoints:
        with pytest.raises(InputError, match="does not see .*b.jsonl"):
            checkpoints.working_on(tmp_path / "b.jsonl").__enter__()
        with pytest.raises(InputError, match="this command has 0.0"):
            replace(checkpoints, release="0.0").working_on(shard).__enter__()
        shutil.rmtree(checkpoints.drafts)  # as on a disk of its own, at the same path
        with pytest.raises(InputError, match="shared file system"):
            checkpoints.working_on(shard).__enter__()


def test_a_shard_is_given_up_when_its_workers_keep_dying(tmp_path):
    fatal, other = (write_lines(tmp_path / f"{name}.jsonl", []) for name in "ab")
    with Checkpoints.of(tmp_path) as checkpoints, ExitStack() as never_finished:
        for _ in range(ATTEMPTS):
            never_finished.enter_context(checkpoints.working_on(fatal))
            with checkpoints.working_on(other):
                pass
        with checkpoints.working_on(other), pytest.raises(InputError, match="a.jsonl: .* died"):
            checkpoints.working_on(fatal).__enter__()


def test_without_ray_its_install_command_is_named(monkeypatch):
    monkeypatch.setattr("lsc_eval.core.errors.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[ray\]"'), JOIN("auto"):
        pass
