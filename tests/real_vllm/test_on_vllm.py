"""SmolLM2-135M on a real vLLM, by `make test-vllm`. Each engine takes a minute to start."""

import asyncio
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections import deque
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import openai
import plain_reading
import pytest
import torch
from support import DATA, SMOL, cli, evaluate, figures, logged, read_lines, tokenizer
from transformers import AutoConfig, AutoModelForCausalLM

from lsc_eval import Consensus
from lsc_eval.backends.local.text import Codec
from lsc_eval.core.background import start
from lsc_eval.core.requests import Embedded, Job, Passage, Sampled, Settings
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.harness.model import VllmLM
from lsc_eval.harness.open_models import open_server, open_weights
from lsc_eval.needs.embeddings import FIXED_PROBES
from lsc_eval.store.database import Store
from lsc_eval.store.embedding_cache import read

pytestmark = pytest.mark.skipif(not find_spec("vllm"), reason="run `make test-vllm`")

ENGINE = {"pretrained": SMOL, "dtype": "float32", "enforce_eager": True, "max_model_len": 2048}
OURS = ENGINE | {"engine": "vllm"}
SELECTORS = ["sc", "wucs", "lsc"]
PROMPTS = [
    Prompt.user(f"A crate holds {n} melons. How many melons do {n + 3} crates hold? Explain.")
    for n in (4, 17, 230)
]


@pytest.fixture
def gsm8k(request):
    request.getfixturevalue("public_data" if DATA.is_dir() else "small_data")


@pytest.fixture(scope="module")
def plain():
    return AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32").eval()


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    """The folder of a random LoRA adapter, and the model with it."""
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(0)
    config = LoraConfig(r=8, lora_alpha=4, target_modules=["q_proj", "v_proj"])
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32"), config)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.3)
    model.save_pretrained(folder := tmp_path_factory.mktemp("adapter"))
    return str(folder), model.eval()


def run_arguments(model_args, output, limit=3):
    listed = ",".join(f"{name}={value}" for name, value in model_args.items())
    return [
        *("run", "--model_args", listed, "--tasks", "lsc_gsm8k", "--limit", limit),
        *("--num-samples", 4, "--selectors", ",".join(SELECTORS), "--output", output),
        *("--gen_kwargs", "max_gen_toks=64"),
    ]


def checked_counts(folder):
    assert {selector for selector, _ in figures(folder)} >= set(SELECTORS)
    [run] = json.loads((folder / "run.json").read_text())["parts"]
    print("counts:", run["counts"])
    return run["counts"]


def lowest_cosine(model, reference, late=False):
    """Against transformers, for fresh samples: probed as they end or, if `late`, afterwards."""
    tokens, codec = model.summary_tokens(None, True)[0], Codec(tokenizer())
    jobs = [Job(prompt, Settings(max_tokens=60), 5, (0, 1, 2)) for prompt in PROMPTS]
    events = list(model.generate(deque(enumerate(jobs)), [] if late else [tokens.probe]))
    samples = {(e.job, e.number): e.candidate for e in events if isinstance(e, Sampled)}
    read = [
        model.tokens(prompt, [samples[job, n] for n in range(3)], True)
        for job, prompt in enumerate(PROMPTS)
    ]
    if late:
        events = list(model.read(list(map(Passage, PROMPTS, read)), [tokens.probe], 0.7))
    cosines = []
    for event in (event for event in events if isinstance(event, Embedded)):
        prompt, response = codec.encode_prompt(PROMPTS[event.job]), read[event.job][event.number]
        wanted = plain_reading.summary_embedding(reference, [*prompt, *response, 2], tokens.vectors)
        cosines.append(float(wanted @ event.embeddings[tokens.probe.key]))
        if late:
            wanted = plain_reading.logprobs(reference, prompt, response, 0.7)
            assert event.logprobs == pytest.approx(wanted, abs=0.02)
    assert len(cosines) == 9
    print(f"lowest cosine: {min(cosines):.7f}, {dict(model.counts)}")
    return min(cosines)


@contextmanager
def process(*line, **environment):
    """With everything that it starts."""
    options = {"env": os.environ | environment, "start_new_session": True}
    with subprocess.Popen(list(map(str, line)), **options) as started:
        try:
            yield started
        finally:
            with suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGKILL)


def stored_samples():
    with suppress(sqlite3.OperationalError):
        address = f"file:{os.environ['LSC_EVAL_STORE']}?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as store:
            return set(store.execute("SELECT * FROM samples"))
    return set()


class TestOurEngine:
    """These share one engine."""

    def test_run_and_its_rerun(self, gsm8k, tmp_path):
        cli(*run_arguments(OURS, tmp_path / "first"))
        counts = checked_counts(tmp_path / "first")
        assert counts["new_samples"] == 12
        assert counts["probe_tokens_cached"] > 0.8 * counts["probe_tokens"]
        cli(*run_arguments(OURS, tmp_path / "second"))
        again = checked_counts(tmp_path / "second")
        assert again["new_samples"] == 0 and "probe_tokens" not in again

    @pytest.mark.parametrize("late", [False, True])
    def test_embeddings_are_those_of_transformers(self, plain, late):
        assert lowest_cosine(VllmLM(**OURS).generator, plain, late) >= 0.999

    def test_a_sample_has_its_own_seed_and_its_probabilities(self, plain):
        model, settings = VllmLM(**OURS).generator, Settings(0.8, 1, max_tokens=12)

        def drawn(*numbers):
            events = model.generate(deque([(0, Job(PROMPTS[0], settings, 3, numbers))]))
            return {event.number: event.candidate for event in events}

        many, one = drawn(0, 1, 2, 3), drawn(2)[2]
        assert one.text == many[2].text and len({c.text for c in many.values()}) > 1
        prompt = model.codec.encode_prompt(PROMPTS[0])
        wanted = plain_reading.logprobs(plain, prompt, one.tokens, 0.8)
        assert one.logprobs == pytest.approx(wanted, abs=0.02)

    def test_certainty_is_that_of_transformers(self, plain):
        model, asking = VllmLM(**OURS).generator, {"max_tokens": 24, "answer_format": "number"}
        found = Consensus(model, "deepconf").ask(PROMPTS[0].messages, 3, **asking)
        assert len(found.scores) == 3
        job = Job(PROMPTS[0], Settings(0.7, 0.9, max_tokens=40), 1, (0, 1))
        samples = [(job.prompt, event.candidate) for event in model.generate(deque([(0, job)]))]
        for one in read(model, Store(None), samples, own_tokens=True, certainty=True):
            prompt = model.codec.encode_prompt(job.prompt)
            confidences, self_certainty = plain_reading.certainty(plain, prompt, one.tokens).T
            assert one.confidences == pytest.approx(confidences, abs=0.02)
            assert one.self_certainty == pytest.approx(self_certainty.mean(), abs=0.02)

    def test_the_batch_is_that_of_vllms_own_class(self):
        from vllm import EngineArgs
        from vllm.usage.usage_lib import UsageContext

        ours = VllmLM(**OURS).generator.engine.client.vllm_config.scheduler_config
        tokens, rows = (usual[UsageContext.LLM_CLASS] for usual in EngineArgs.get_batch_defaults(1))
        assert (ours.max_num_batched_tokens, ours.max_num_seqs) == (tokens, rows)

    @pytest.mark.parametrize("stop", [(), ("never written",)])
    def test_an_aborted_request_is_a_failure(self, stop):
        model = VllmLM(**OURS).generator
        client, settings = model.engine.client, Settings(0, max_tokens=500, stop=stop)

        async def abort_midway():
            states = client.output_processor.request_states
            while not any(s.detokenizer.num_output_tokens() > 2 for s in states.values()):
                await asyncio.sleep(0.01)
            await client.abort(list(states), internal=True)

        aborting = start(abort_midway())
        [event] = model.generate(deque([(0, Job(Prompt(text="1, 2, 3, 4,"), settings))]))
        aborting.result(timeout=10)
        assert event.candidate == Candidate.failure("vLLM aborted the request.")

    @pytest.mark.parametrize("method", ["lsc", "lsc_phrase", "usc"])
    def test_consensus(self, method):
        consensus = Consensus(VllmLM(**OURS).generator, method)
        options = {"max_tokens": 12, "answer_format": "number", "stop_rule": "beta"}
        choice = consensus.ask("What is 2 + 2?", 3, **options)
        assert choice.text in choice.responses

    def test_a_killed_run_resumes(self, gsm8k, tmp_path):
        arguments = run_arguments(OURS | {"max_num_seqs": 4}, tmp_path / "run", limit=4)
        with process(sys.executable, "-m", "lsc_eval", *arguments) as run:
            while len(stored_samples()) < 4:
                assert run.poll() is None
                time.sleep(0.1)
        kept = stored_samples()
        assert len(kept) < 16
        cli(*run_arguments(OURS, tmp_path / "run", limit=4))
        assert checked_counts(tmp_path / "run")["new_samples"] == 16 - len(kept)
        assert kept < stored_samples() and len(read_lines(tmp_path / "run/candidates.jsonl"))


def test_a_cache_too_small_to_keep_the_responses(plain):
    """Six blocks hold one response at a time, and a prefill is split into steps of 40 tokens."""
    small = {"max_model_len": 160, "num_gpu_blocks_override": 7}
    small |= {"max_num_batched_tokens": 40, "max_num_seqs": 4}
    model = open_weights(OURS | small, Store(None))
    assert lowest_cosine(model, plain) >= 0.999
    model.counts.clear()
    assert lowest_cosine(model, plain, late=True) >= 0.999


def test_a_sliding_window_keeps_the_response_for_its_probe(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "head_dim": 64, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": 49152}
    window = {"sliding_window": 64, "layer_types": ["sliding_attention", "full_attention"]}
    config = AutoConfig.for_model("gemma3_text", **sizes, **window, eos_token_id=2)
    (plain := AutoModelForCausalLM.from_config(config).eval()).save_pretrained(tmp_path)
    tokenizer().save_pretrained(tmp_path)
    model, probe = open_weights(OURS | {"pretrained": tmp_path}, Store(None)), FIXED_PROBES["eos"]
    job = Job(PROMPTS[0], Settings(1, 1, max_tokens=300))
    sampled, embedded = model.generate(deque([(0, job)]), [probe])
    print("counts:", dict(model.counts))
    fed = [*model.codec.encode_prompt(PROMPTS[0]), *sampled.candidate.tokens, 2]
    assert model.counts["probe_tokens_cached"] > len(fed) - 64 > 200
    state = plain.model(torch.tensor([fed]))[0][0, -1].detach()
    assert (state / state.norm()).numpy() @ embedded.embeddings[probe.key] >= 0.999


def test_the_stock_back_end_reads_with_its_own_engine_and_adapter(gsm8k, adapted, monkeypatch):
    from lm_eval.models.vllm_causallms import VLLM

    from lsc_eval.harness.compat import stock_vllm
    from lsc_eval.harness.vllm_models import borrow_vllm

    folder, reference = adapted
    lm = VLLM(**ENGINE, lora_local_path=folder, block_size=32, seed=1)
    monkeypatch.delattr("lsc_eval.harness.session.open_local")  # no second copy
    options = {"selectors": SELECTORS, "num_samples": 4, "allow_base_tokens": True}
    results = evaluate(lm, {}, ["lsc_gsm8k"], options, limit=2, gen_kwargs={"max_gen_toks": 48})
    assert all(
        any(key.endswith(f",{s}") for key in results["results"]["lsc_gsm8k"]) for s in SELECTORS
    )
    [run] = logged(results, "lsc_gsm8k", "part")
    print("counts:", run["counts"])
    assert run["model"] == f"{SMOL}+{folder}" and run["counts"]["probe_tokens_cached"]
    assert lowest_cosine(borrow_vllm(stock_vllm(lm), Store(None)), reference, late=True) >= 0.999


def test_a_served_model(gsm8k, plain, tmp_path, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url, key = f"http://127.0.0.1:{port}/v1", "a-key-for-this-test"
    line = [Path(sys.executable).with_name("vllm"), "serve", SMOL, "--host", "127.0.0.1"]
    line += ["--port", port, "--dtype", "float32", "--enforce-eager", "--max-model-len", 2048]
    more = ["--block-size", 32, "--api-server-count", 2]  # each front end runs the self-check
    more += ["--prefix-cache-retention-interval", "None"]
    client = openai.OpenAI(base_url=url, api_key=key, max_retries=0)
    with process(*line, *more, VLLM_PLUGINS="lsc_eval", VLLM_API_KEY=key) as server:
        while True:
            assert server.poll() is None
            with suppress(openai.APIConnectionError):
                client.models.list()
                break
            time.sleep(0.5)
        body = {"model": SMOL, "prompt": {"text": "Two and two"}, "response": " make four."}
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").post("/lsc/embeddings", cast_to=object, body=body)

        monkeypatch.setenv("OPENAI_API_KEY", key)
        arguments = {"base_url": url, "model": SMOL}
        monkeypatch.setattr("lsc_eval.harness.open_models.open_local", None)  # no local model
        cli(*run_arguments(arguments, tmp_path))
        counts = checked_counts(tmp_path)
        assert counts["probe_tokens_cached"] > 0.8 * counts["probe_tokens"]
        model = open_server(arguments)
        assert lowest_cosine(model, plain) >= 0.999
        assert lowest_cosine(model, plain, late=True) >= 0.999

        def ordinary(prompt, **more):
            options = {"max_tokens": 8, "temperature": 0, "extra_body": {"return_token_ids": True}}
            return client.completions.create(model=SMOL, prompt=prompt, **options, **more)

        # 16 is a lent row, and 3 is not.
        assert ordinary("Hello", logit_bias={"3": 100}).choices[0].token_ids == [3] * 8
        assert 16 not in ordinary("Hello", logit_bias={"16": 100}).choices[0].token_ids
        prompt = [*model.tokens(Prompt(text="x"), [Candidate("The capital of France is")])[0], 16]
        wanted = plain.generate(torch.tensor([prompt]), max_new_tokens=8, do_sample=False)
        assert ordinary(prompt).choices[0].token_ids == wanted[0, len(prompt) :].tolist()


@pytest.mark.parametrize("kind", ["data", "pipeline", "tensor"])
def test_parallelism(kind, tmp_path):
    """SmolLM2-135M's nine heads can only be split in three."""
    if kind == "pipeline" and not torch.cuda.is_available():
        pytest.skip("vLLM's eager CPU runner never allocates the buffer between stages")
    arguments = OURS | {f"{kind}_parallel_size": 3 if kind == "tensor" else 2}
    plain = AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32").eval()
    model = open_weights(arguments, Store(None))
    assert lowest_cosine(model, plain) >= 0.999
    assert model.counts["probe_tokens_cached"] > 0.6 * model.counts["probe_tokens"]
