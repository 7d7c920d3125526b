"""A run's record repeats it, and its folder gives its choices again."""

import json
import time
from pathlib import Path

import pytest
from release.release_runs import CUSTOM, copy_of
from support import cli, pages, read_lines, write_lines

from lsc_eval.core.errors import InputError

SELECTORS = ["sc", "wucs", "weighted_sc", "deepconf", "lsc", "lsc_phrase"]
RUN = (
    f"{CUSTOM} --model_args pretrained=model --gen_kwargs max_gen_toks=12,top_p=0.5 --limit 2 "
    "--num-samples 6 --seeds 5 --exemplars exemplars.jsonl --answer-pattern [a-z] "
    f"--selectors {','.join(SELECTORS)} --summary-tokens tokens.safetensors"
).split()


@pytest.fixture(autouse=True)
def beside_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_of("f9cd7aa", tmp_path / "copy"))


def record(folder):
    return json.loads(Path(folder, "run.json").read_text())


def choices(folder):
    rows = read_lines(Path(folder, "selections.jsonl"))
    return [(row["id"], row["selector"], row["index"], row["confidence"]) for row in rows]


def same_choices(folder, expected):
    return choices(folder) == [(*row[:3], pytest.approx(row[3], abs=1e-4)) for row in expected]


def test_the_record_and_the_folder_give_the_same_choices_on_empty_stores(monkeypatch):
    cli(*RUN, "--output", "first", "--confirm_run_unsafe_code")
    first, expected = record("first"), choices("first")
    assert [row[1] for row in expected] == SELECTORS * 2 and None not in [r[2] for r in expected]
    assert first["command"].startswith(f"lsc-eval {CUSTOM}") and first["limit"] == 2
    assert "first" not in first["command"] and "unsafe" not in first["command"]
    assert first["version"] and len(first["revision"]) == 32 and len(first["data_digest"]) == 12

    monkeypatch.setenv("LSC_EVAL_STORE", "off")
    cli("run", "--config", "first/run.json", "--output", "again")
    cli("select", "first", "--model", "model", "--output", "selected")
    assert same_choices("again", expected) and same_choices("selected", expected)
    [part], [again] = first["parts"], record("again")["parts"]
    assert (again["run"], again["command"]) == (part["run"], part["command"])
    assert again["counts"]["new_samples"] == 12
    assert again["notes"] == record("selected")["parts"][0]["notes"] == []
    with pytest.raises(InputError, match="lsc-eval select first --model model"):
        cli("run", "--config", "selected/run.json")


def test_a_repeat_says_that_the_data_and_the_model_have_changed(caplog):
    cli(*RUN, "--selectors", "sc", "--output", "first")
    rows = read_lines(Path("questions.jsonl"))
    write_lines(Path("questions.jsonl"), [row | {"reference": 77} for row in rows])
    Path("model/config.json").write_text(Path("model/config.json").read_text() + "\n")
    cli("run", "--config", "first/run.json", "--output", "again")
    [note] = record("again")["parts"][0]["notes"]
    assert "the data has changed" in note and "the model has changed" in note
    assert record("first")["revision"] in note and "prompt" not in note
    cli("select", "first", "--model", "model", "--output", "selected")
    assert "other weights" in pages(Path("selected"))


@pytest.mark.parametrize("flag", ["--model_args", "--gen_kwargs"])
def test_a_key_reaches_no_record(flag):
    with pytest.raises(InputError, match="api_key is refused"):
        cli(*RUN, flag, "api_key=sk-1", "--output", "first")
    assert not Path("first").exists()


def test_a_resumed_run_keeps_the_measured_times(monkeypatch):
    from lsc_eval.backends.local.model import LocalModel

    def slowed(method):
        def slow(*arguments):
            for event in method(*arguments):
                time.sleep(0.02)
                yield event

        return slow

    for name in ("generate", "read"):
        monkeypatch.setattr(LocalModel, name, slowed(getattr(LocalModel, name)))
    cli(*RUN, "--selectors", "lsc", "--output", "first")
    for folder in ("more", "resumed"):  # `eos` reads the stored samples, and `usc` samples
        cli(*RUN, "--selectors", "lsc,eos,usc", "--output", folder)
    first, more, resumed = (record(f)["parts"][0]["seconds"] for f in ("first", "more", "resumed"))
    assert first["sampling"] == more["sampling"] == resumed["sampling"] > 12 * 0.02
    assert resumed["selectors"] == pytest.approx(more["selectors"], abs=0.03)
    assert resumed["selectors"]["eos"] > 12 * 0.02 and resumed["selectors"]["usc"] > 2 * 0.02
    assert resumed["selectors"]["lsc"] == pytest.approx(first["selectors"]["lsc"], abs=0.03)
    assert "of sampling" in pages(Path("resumed"))
