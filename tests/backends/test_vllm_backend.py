"""Our side of vLLM, on a fake engine. tests/real_vllm has the real one."""

import asyncio
import json
import socket
import threading
import tomllib
from collections import deque
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import plain_reading
import pytest
import torch
import uvicorn
from fake_server import serve
from fake_vllm import FakeEngine
from fastapi import FastAPI
from safetensors.torch import load_file, save_file
from support import ROOT, SMALL, SMOL, cli, figures, pages, random_model, read_lines, write_lines
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from lsc_eval import Consensus
from lsc_eval.backends.local.model import LocalModel
from lsc_eval.backends.summary.checkpoint import read_tokens, save_tokens
from lsc_eval.backends.summary.sources import SHIPPED, WholeModel
from lsc_eval.backends.vllm import internals
from lsc_eval.backends.vllm.model import VllmModel
from lsc_eval.backends.vllm.reading import checked_prober
from lsc_eval.backends.vllm.route import Plugin, Service
from lsc_eval.backends.vllm.vocabulary import Vocabulary
from lsc_eval.core.errors import InputError, Unavailable
from lsc_eval.core.messages import Message
from lsc_eval.core.protocols import Encoder
from lsc_eval.core.requests import Job, Passage, Probe, Settings, SummaryTokens
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.harness import vllm_models
from lsc_eval.harness.model import VllmLM
from lsc_eval.harness.open_models import open_local, open_models, open_server
from lsc_eval.needs.embeddings import FIXED_PROBES
from lsc_eval.store.database import Store
from lsc_eval.store.embedding_cache import read
from lsc_eval.store.sampler import Sampler

BYTES = ROOT / "tests/release/add66a4/model"  # a tokenizer of 259 tokens, none of them spare
PROMPTS = [Prompt.user("What is 2 + 2?"), Prompt(text="Once upon a time there was")]
JOBS = [Job(prompt, Settings(1, 1, max_tokens=9), 3, (0, 1, 2)) for prompt in PROMPTS]
SPARE = range(259, 275)


def saved(folder, kind="llama", seed=0, vocabulary=SPARE.stop):
    random_model(kind, seed, vocabulary).save_pretrained(folder)
    AutoTokenizer.from_pretrained(BYTES).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("model"))


def local(folder, **more):
    return open_local({"pretrained": folder, "device": "cpu", **more}, Store(None))


def tokens_for(model: LocalModel, path=None, seed=0, **settings):
    vectors = np.random.default_rng(seed).normal(size=(6, 32)).astype(np.float32)
    tokens = SummaryTokens(vectors, model.name, model.signature, **settings)
    if path:
        save_tokens(tokens, path)
    return tokens


def on_fake(folder, **options):
    return VllmModel(FakeEngine(folder, **options), Store(None))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("llama", {}),
        ("llama", {"second_runner": True, "replicas": 2, "slots": 2}),
        ("llama", {"caching": False}),
        ("gemma", {}),  # scales its embeddings
    ],
)
def test_live_embeddings_are_those_of_the_plain_forward_pass(tmp_path, kind, options):
    folder = saved(tmp_path, kind)
    model, store, tokens = on_fake(folder, **options), Store(None), tokens_for(local(folder))
    sampled = Sampler(model, store, False).sample(JOBS, [tokens.probe])
    share = model.counts["probe_tokens_cached"] / model.counts["probe_tokens"]
    assert share > 0.7 if options.get("caching", True) else share == 0
    model.counts.clear()
    plain = AutoModelForCausalLM.from_pretrained(folder)
    for prompt, candidates in zip(PROMPTS, sampled, strict=True):
        for one in read(
            model, store, [(prompt, c) for c in candidates], [tokens.probe], None, True
        ):
            fed = [*model.codec.encode_prompt(prompt), *one.tokens, 2]
            wanted = plain_reading.summary_embedding(plain, fed, tokens.vectors)
            np.testing.assert_allclose(one.embeddings[tokens.probe.key], wanted, atol=1e-4)
    assert not model.counts  # all came from the store
    table = model.engine.runner.network.get_input_embeddings().weight
    assert torch.equal(table, plain.get_input_embeddings().weight)


def test_every_probe_and_the_probabilities_match_our_own_engine_even_when_cached(folder):
    model, own = on_fake(folder), local(folder)
    probes = [*FIXED_PROBES.values(), tokens_for(own).probe]
    probes.append(tokens_for(own, seed=1, pooling="last", after_eos=False).probe)
    passages = [Passage(prompt, [(), (40,), tuple(range(50, 70))]) for prompt in PROMPTS]
    wanted = {(e.job, e.number): e for e in own.read(passages, probes, 0.7)}
    for _ in range(2):  # the second time, the cache holds the very positions that we need
        events = list(model.read(passages, probes, 0.7))
        assert len(events) == 6
        for event in events:
            other = wanted[event.job, event.number]
            assert event.logprobs == pytest.approx(other.logprobs, abs=1e-3)
            np.testing.assert_allclose(event.certainty, other.certainty, atol=1e-3)
            for key, vector in other.embeddings.items():
                np.testing.assert_allclose(event.embeddings[key], vector, atol=1e-4)


def test_a_sample_depends_on_its_number_alone_and_never_holds_a_spare_id(folder):
    def sampled(job, probes=()):
        return Sampler(on_fake(folder), Store(None), False).sample([job], probes)[0]

    job = replace(JOBS[0], settings=Settings(50, 1, max_tokens=40))  # nearly uniform
    three = sampled(job, [tokens_for(local(folder)).probe])
    assert sampled(replace(job, numbers=(2,))) == three[2:] and len(set(three)) == 3
    assert not {token for candidate in three for token in candidate.tokens} & set(SPARE)


def test_a_borrowed_engine_samples_as_before(folder):
    engine = FakeEngine(folder)
    VllmModel(engine, Store(None), borrowed=True)
    assert engine.runner.model.compute_logits(torch.ones(32)).isfinite().all()


def test_stop_strings_wait_for_the_end_of_thinking_and_an_abort_is_not_stored(folder):
    model, store = on_fake(folder), Store(None)
    sampler, job = (
        Sampler(model, store, False),
        Job(PROMPTS[0], Settings(max_tokens=99, stop=("Q:",))),
    )
    model.engine.script = lambda seed: model.codec.encode("half a respo")
    [[aborted]] = sampler.sample([job], [FIXED_PROBES["eos"]])
    assert aborted == Candidate.failure("vLLM aborted the request.")
    text = "<think>Q: why?</think>Four. Q: and what is three and three?"
    model.engine.script, model.engine.drawn = lambda seed: model.codec.encode(text), 0
    [[candidate]] = sampler.sample([job])
    assert candidate.message == Message("assistant", "Four. ", "Q: why?") and not candidate.cut
    assert model.engine.drawn == len("<think>Q: why?</think>Four. Q:")


def test_samples_outlive_a_failing_probe(folder, monkeypatch):
    model, store = on_fake(folder), Store(None)
    sampler = Sampler(model, store, False)
    monkeypatch.setattr(model.engine.tap, "collect", lambda names: {})
    with pytest.raises(InputError, match="no states"):
        sampler.sample(JOBS, [FIXED_PROBES["eos"]])
    kept = sampler.drawn["new_samples"]
    sampler.sample(JOBS)
    assert kept > 0 and sampler.drawn["new_samples"] == 6


def test_keys_cover_the_numbers_and_not_the_devices(folder, tmp_path):
    def key(folder=folder, **options):
        return on_fake(folder, **options).key(PROMPTS[0])

    assert key() == key(replicas=2, slots=7) == key(saved(tmp_path / "copy"))
    others = [key(saved(tmp_path / "other", seed=1)), key(numerics={"quantization": "fp8"})]
    others += [key(adapter=folder), local(folder).key(PROMPTS[0])]
    assert len({key(), *others}) == 5


@pytest.mark.parametrize("fault", ["nothing kept", "shifted", "rows ignored"])
def test_the_self_check_stops_an_engine_that_we_cannot_serve(folder, monkeypatch, fault):
    engine = FakeEngine(folder)
    if fault == "shifted":
        states = engine.runner.states
        monkeypatch.setattr(engine.runner, "states", lambda tokens: states(tokens).flip(0))
    else:
        method = "_keep" if fault == "nothing kept" else "_own_rows"
        monkeypatch.setattr(engine.tap, method, lambda *_: {})
    with pytest.raises(InputError, match="self-check failed"):
        VllmModel(engine, Store(None))


def test_a_model_without_spare_rows_says_so_before_sampling_and_still_has_the_phrase(tmp_path):
    folder = saved(tmp_path / "model", vocabulary=259)
    tokens_for(local(folder), path := tmp_path / "tokens.safetensors")
    model = on_fake(folder)
    with pytest.raises(InputError, match="6 spare embedding rows"):
        Consensus(model, "lsc", summary_tokens=str(path))
    assert model.engine.drawn == 0
    assert len(Consensus(model, "lsc_phrase").ask("Why?", 2, max_tokens=4).responses) == 2


def test_only_control_tokens_that_chat_never_uses_are_borrowed(tiny):
    spare = Vocabulary(FakeEngine(tiny).loaded).spare
    assert sorted(spare) == list(range(3, 17))  # 0 to 2 are <|endoftext|>, <|im_start|>, <|im_end|>


def test_tokens_trained_with_an_adapter_are_recognised_with_it_alone(folder, tmp_path):
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(target_modules=["q_proj", "up_proj"], init_lora_weights=False)
    adapter, path = str(tmp_path / "lora"), tmp_path / "tokens.safetensors"
    get_peft_model(AutoModelForCausalLM.from_pretrained(folder), config).save_pretrained(adapter)
    tokens_for(local(folder, peft=adapter), path)
    assert on_fake(folder, adapter=adapter).summary_tokens(str(path), False)[1]
    with pytest.raises(InputError, match="were made for"):
        on_fake(folder).summary_tokens(str(path), False)


def test_the_shipped_tokens_are_recognised_from_the_models_files():
    tokens = read_tokens(SHIPPED / "SmolLM2-135M-Instruct.safetensors")
    assert WholeModel(SMOL).signature == tokens.signature


EXPERTS = {
    "mixtral": {"num_local_experts": 2},  # its router is renamed on loading, too
    "qwen3_moe": {"num_experts": 2, "moe_intermediate_size": 16},
    "glm4_moe": {"n_routed_experts": 2, "moe_intermediate_size": 16},
}


@pytest.mark.parametrize("kind", EXPERTS)
def test_a_folder_of_experts_owns_its_tokens_and_no_others(kind, tmp_path):
    config = AutoConfig.for_model(
        kind, **SMALL, **EXPERTS[kind], num_experts_per_tok=1, vocab_size=SPARE.stop
    )
    own, other, path = tmp_path / "own", tmp_path / "other", tmp_path / "tokens.safetensors"
    for folder in (own, other):
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        AutoTokenizer.from_pretrained(BYTES).save_pretrained(folder)
    stored = load_file(own / "model.safetensors")
    assert any(".experts.1." in name for name in stored)
    draft_layer = {"model.layers.2.eh_proj.weight": torch.ones(2, 2)}  # as GLM and DeepSeek have
    save_file(stored | draft_layer, own / "model.safetensors")
    tokens_for(local(str(own)), path)
    assert on_fake(str(own)).summary_tokens(str(path), False)[1]
    with pytest.raises(InputError, match="were made for"):
        on_fake(str(other)).summary_tokens(str(path), False)


@pytest.mark.parametrize("spare", [6, 16])
def test_front_ends_that_start_late_disturb_no_probe_and_lift_no_ban(tmp_path, spare, monkeypatch):
    """With six spare rows, the check must use one of the summary's."""
    monkeypatch.setattr("fake_vllm.CHUNK", 64)  # the check is as short as one step
    folder = saved(tmp_path / "model", vocabulary=SPARE.start + spare)
    engine, fed = FakeEngine(folder, caching=False), [5, 6, 7]
    tokens = tokens_for(local(folder), path := tmp_path / "tokens.safetensors")

    async def probe_while_another_starts(turns):
        first = await Service.start(engine, {}.get, str(path))
        late = asyncio.create_task(checked_prober(engine, Vocabulary(engine.loaded), ban=False))
        for _ in range(turns):
            await asyncio.sleep(0)
        found = await first.base.read(fed, [], [tokens.probe])
        await late
        return found.embeddings[tokens.probe.key]

    plain = AutoModelForCausalLM.from_pretrained(folder)
    wanted = plain_reading.summary_embedding(plain, [*fed, 2], tokens.vectors)
    for turns in range(12):
        np.testing.assert_allclose(
            asyncio.run(probe_while_another_starts(turns)), wanted, atol=1e-4
        )
    assert engine.runner.model.compute_logits(torch.ones(32)).isinf().sum() == 6


@pytest.mark.parametrize("release", ["0.31.2", "0.37.0rc1", "1.33.0"])
def test_an_unchecked_release_is_refused_with_the_range_that_we_pin(release, monkeypatch):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [pin] = project["optional-dependencies"]["vllm"]
    for checked in ("0.32.0+cpu", "0.36.1"):
        monkeypatch.setattr(internals, "version", {"vllm": checked}.get)
        internals.require_checked_release()
    monkeypatch.setattr(internals, "version", {"vllm": release}.get)
    with pytest.raises(InputError, match=f'vLLM {release}. Run: pip install "{pin}"'):
        internals.start_engine("M", None, {})
    with pytest.raises(InputError, match="not been checked"):
        internals.AsyncEngine(None, "M")


@pytest.fixture
def started(monkeypatch):
    """The arguments of each engine that `engine=vllm` starts."""
    calls = []

    def start(name, adapter, arguments):
        calls.append(arguments)
        return FakeEngine(name)

    monkeypatch.setattr(internals, "start_engine", start)
    monkeypatch.setattr(vllm_models, "require", lambda *names: None)
    monkeypatch.setattr(VllmLM, "running", {})
    return calls


def test_run_and_select_on_the_engine(folder, started, tmp_path):
    tokens_for(local(folder), path := tmp_path / "tokens.safetensors")
    data = write_lines(tmp_path / "q.jsonl", [{"question": "2 + 2?", "reference": "4"}])
    given = ["--model_args", f"pretrained={folder},engine=vllm,tensor_parallel_size=2"]
    chosen = ["--selectors", "sc,wucs,lsc", "--summary-tokens", path, "--answer-format", "number"]
    run = ["--tasks", "lsc_custom", "--data", data, "--gen_kwargs", "max_gen_toks=6"]
    cli(
        "run",
        *given,
        *chosen,
        *run,
        "--seeds",
        "1,2",
        "--num-samples",
        3,
        "--output",
        tmp_path / "a",
    )
    assert started == [{"tensor_parallel_size": 2}]  # once, for both seeds
    for part in json.loads((tmp_path / "a/run.json").read_text())["parts"]:
        assert 0 < part["counts"]["probe_tokens_cached"] < part["counts"]["probe_tokens"]
    assert "cache served" in pages(tmp_path / "a")

    rows = write_lines(
        tmp_path / "r.jsonl", [{"question": "2 + 2?", "responses": ["4", "It is 4", "5"]}]
    )
    for name, engine in (("b", ",engine=vllm"), ("c", "")):
        given = ["--model-args", f"pretrained={folder}{engine}"]
        cli("select", rows, *given, *chosen, "--output", tmp_path / name)
    ours, wanted = (read_lines(tmp_path / name / "selections.jsonl") for name in "bc")
    assert len(started) == 2 and len(ours) == 3
    for one, other in zip(ours, wanted, strict=True):
        assert one["confidence"] == pytest.approx(other["confidence"], abs=1e-4)


def test_an_unknown_engine_and_a_missing_package_are_named(folder, monkeypatch):
    with pytest.raises(InputError, match="Unknown engine 'sglang'"):
        _ = open_models(folder, "engine=sglang").main
    monkeypatch.setattr("lsc_eval.core.errors.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\.\[vllm\]"):
        _ = open_models(folder, "engine=vllm").main


@contextmanager
def served(engine, source):
    """Our routes, beside a chat route whose replies differ by seed."""
    app = FastAPI()
    Plugin().attach_router(app)
    app.state.lsc_eval = asyncio.run(Service.start(engine, {"m": engine}.get, source))

    @app.post("/v1/chat/completions")
    def chat(body: dict):
        message = {"role": "assistant", "content": f"It is {body['seed'] % 1000}."}
        return {"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}

    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as port:
        thread = threading.Thread(target=server.run, args=([port],))
        thread.start()
        try:
            yield {"base_url": f"http://127.0.0.1:{port.getsockname()[1]}/v1", "model": "m"}
        finally:
            server.should_exit = True
            thread.join()


def test_a_served_model_needs_no_local_one(folder, tmp_path):
    own, engine, store = local(folder), FakeEngine(folder), Store(None)
    tokens = tokens_for(own, path := tmp_path / "tokens.safetensors", questions=["abc"])
    tokens_for(own, other := tmp_path / "other.safetensors", seed=1)
    with served(engine, str(path)) as arguments:
        server = open_server(arguments)
        held, its_own = server.summary_tokens(None, False)
        assert its_own and held.probe.key == tokens.probe.key and held.questions == ["abc"]
        assert server.summary_tokens(str(path), False)[1]
        with pytest.raises(InputError, match="holds other summary tokens"):
            server.summary_tokens(str(other), False)

        probes = [held.probe, FIXED_PROBES["phrase"]]
        [candidates] = Sampler(server, store, False).sample(JOBS[:1], probes)
        responses, live = [(PROMPTS[0], c) for c in candidates], server.counts.copy()
        read(server, store, responses, probes)
        assert live and server.counts == live  # each was probed as it ended
        found = read(server, store, responses, probes, 0.9)
        for one, wanted in zip(found, read(own, store, responses, probes, 0.9), strict=True):
            assert one.logprobs == pytest.approx(wanted.logprobs, abs=1e-3)
            for key, vector in wanted.embeddings.items():
                np.testing.assert_allclose(one.embeddings[key], vector, atol=1e-4)

        data = write_lines(tmp_path / "q.jsonl", [{"question": "2 + 2?", "reference": "4"}])
        given = ["--model_args", f"base_url={arguments['base_url']},model=m", "--num-samples", 3]
        run = ["--tasks", "lsc_custom", "--data", data, "--answer-format", "number"]
        cli("run", *given, *run, "--selectors", "sc,wucs,lsc", "--output", tmp_path / "run")
        assert {"sc", "wucs", "lsc"} <= {selector for selector, _ in figures(tmp_path / "run")}

        for response in ((SPARE[0],), (10**6,), (5,) * 2000):
            with pytest.raises(InputError, match="reserved|can read"):
                list(server.read([Passage(PROMPTS[0], [response])], probes, None))
        for probe in (Probe("long", text="x" * 1500), replace(held.probe, key="another")):
            with pytest.raises(InputError, match="too many|other summary"):
                list(server.read([Passage(PROMPTS[0], [(5,)])], [probe], None))
        assert not isinstance(open_server(arguments | {"model": "absent"}), Encoder)
    logits = engine.runner.model.compute_logits(torch.ones(32))
    assert logits.isinf().nonzero().flatten().tolist() == list(SPARE[:6])


def test_a_server_without_tokens_or_without_the_route(folder):
    with served(FakeEngine(folder), None) as arguments:
        with pytest.raises(Unavailable, match="LSC_EVAL_SUMMARY_TOKENS"):
            open_server(arguments).summary_tokens(None, False)
        assert Consensus("m", base_url=arguments["base_url"]).method == "auto"
    with serve(lambda body: "four") as (url, _):
        server = open_server({"base_url": url, "model": "m"})
        assert not isinstance(server, Encoder)
        assert next(server.generate(deque([(0, JOBS[0])]))).candidate.text == "four"
