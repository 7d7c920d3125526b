"""One measurement of sampling, in a process of its own so that its peak memory is its own.

Called by sampling.py with a JSON object of `Case` fields. Prints a JSON object.
"""

import json
import resource
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, replace

import torch
from breakdown import breakdown

from lsc_eval.backends.local.kernels.linear import PanelLinear
from lsc_eval.backends.server.dialect import Dialect
from lsc_eval.backends.server.endpoint import Endpoint
from lsc_eval.backends.server.generator import Server
from lsc_eval.core.requests import Job, Settings
from lsc_eval.core.values import Prompt
from lsc_eval.evaluation.question_sampler import PromptedItem, SamplingPlan
from lsc_eval.evaluation.run import Run
from lsc_eval.harness.huggingface import LoadedHF, as_local_model
from lsc_eval.harness.open_models import open_models
from lsc_eval.inputs.items import PromptFormat, load_items
from lsc_eval.inputs.options import task_config, task_options
from lsc_eval.needs import usc_reply
from lsc_eval.needs.need import RunContext
from lsc_eval.selectors import usc
from lsc_eval.store.database import Store
from lsc_eval.store.sampler import Sampler
from lsc_eval.variations import Path


@dataclass
class Case:
    runner: str = "ours"
    size: str = "135M"
    dtype: str = "float32"
    questions: int = 16
    samples: int = 10
    max_tokens: int = 256
    batch: int = 10
    max_rows: int | None = None
    usc_tokens: int = usc.MAX_TOKENS  # 1 leaves only the reading of its prompt
    limit: bool = False  # also measure the arithmetic limit
    forced: bool = False  # no response ends before max_tokens
    selector: str | None = None
    then: tuple[str, ...] = ()  # selectors measured after sampling
    llama_server: str = ""
    gguf: str = ""

    def __post_init__(self):
        self.options = task_options(task_config("gsm8k"), {"max_questions": self.questions})
        self.plan = SamplingPlan(Settings(max_tokens=self.max_tokens), 11, self.samples)
        self.store = Store(None)
        usc_reply.GREEDY = replace(usc_reply.GREEDY, max_tokens=self.usc_tokens)
        name = f"HuggingFaceTB/SmolLM2-{self.size}-Instruct"
        self.lm = LoadedHF(pretrained=name, dtype=self.dtype, batch_size=self.batch)
        self.model = as_local_model(self.lm, self.store)
        self.model.max_rows = self.max_rows
        style = PromptFormat.of(self.options.prompts)
        self.assignments = [
            PromptedItem(item, [Path(None, style.prompt(item.question.text))], self.plan)
            for item in load_items(self.options)
        ]
        self.jobs = [a.job(a.paths[0]) for a in self.assignments]
        self.prompts = [self.model.codec.encode_prompt(job.prompt) for job in self.jobs]


def peak_bytes():
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def matrix_product_rate(device):
    """Operations per second of the fastest large float32 product here, be it torch's or our own."""
    x, rates = torch.randn(2048, 2048, device=device), []
    products = [lambda: (x @ x)[0, 0].item()]
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(x, 2048)
        products.append(lambda: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], ""))
        layer = torch.nn.Linear(2048, 2048, bias=False)
        for own in (PanelLinear(layer), PanelLinear(layer.bfloat16())):
            products.append(lambda own=own: own(x))
    for product in products * 8:
        started = time.perf_counter()
        product()
        rates.append(2 * 2048**3 / (time.perf_counter() - started))
    return max(rates)


def ours(case):
    model = case.model
    models = open_models(model)
    models.progress = False

    def chooser(name):
        options = case.options.updated(selectors=[name], metrics=[])
        return Run("benchmark", options, models, RunContext(writer=model.name, sampled=True))

    warm_up = Job(Prompt(text="Hi there"), Settings(max_tokens=2))
    Sampler(model, Store(None), progress=False).sample([warm_up])
    if case.forced:
        model.engine.eos = frozenset()
    probing, live = model.probe_seconds, chooser(case.selector or "vanilla")
    with breakdown() as parts:
        records = live.sample(case.assignments)
    seconds, tokens = live.recorder.sampling_seconds, models.sampler.drawn["new_tokens"]
    added = {}
    model.engine.eos = model.all_eos  # a selector's own reply may end
    for name in filter(None, (case.selector, *case.then)):
        selector = live if name == case.selector else chooser(name)
        started = time.perf_counter()
        list(selector.evaluate(records))
        own = time.perf_counter() - started + (sum(probing.values()) if selector is live else 0)
        added[name] = own / seconds
    result = {"tokens": tokens, "seconds": seconds, "added": added, "peak": peak_bytes()}
    if not case.limit:
        return result
    weights = sum(m.weight.numel() for m in model.model.modules() if isinstance(m, torch.nn.Linear))
    rate = matrix_product_rate(model.network.device)
    return result | {"rate": rate, "limit": rate / (2 * weights), "parts": parts}


def stock(case):
    from lm_eval.api.instance import Instance

    settings = {"do_sample": True, "temperature": 0.9, "top_p": 0.95, "top_k": 0, "until": []}
    settings["max_gen_toks"] = case.max_tokens
    texts = [case.model.codec.render(job.prompt) for job in case.jobs]
    requests = [Instance("generate_until", {}, (text, settings), 0) for text in texts]
    torch.manual_seed(11)
    started = time.perf_counter()
    replies = case.lm.generate_until([r for r in requests for _ in range(case.samples)], True)
    seconds = time.perf_counter() - started
    return {
        "tokens": sum(len(case.model.codec.encode(reply)) for reply in replies),
        "seconds": seconds,
    }


def generate_batch(case):
    from transformers import ContinuousBatchingConfig, GenerationConfig

    settings = GenerationConfig(
        do_sample=True,
        temperature=0.9,
        top_p=0.95,
        top_k=0,
        max_new_tokens=case.max_tokens,
        eos_token_id=case.model.eos,
        pad_token_id=case.model.eos,
    )
    batching = ContinuousBatchingConfig(
        page_size=32, num_blocks=1024, max_batch_tokens=512, seed=11
    )
    started = time.perf_counter()
    outputs = case.lm.model.generate_batch(
        [p for p in case.prompts for _ in range(case.samples)], settings, batching
    )
    tokens = sum(
        t != case.model.eos for output in outputs.values() for t in output.generated_tokens
    )
    return {"tokens": tokens, "seconds": time.perf_counter() - started}


def llama_cpp(case):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} -np {case.batch} -c {768 * case.batch}"
    flags += " -fa off -ctk f32 -ctv f32"
    line = [case.llama_server, "-m", case.gguf, *flags.split(), "-t", str(torch.get_num_threads())]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            endpoint = Endpoint(
                "model",
                f"http://127.0.0.1:{port}/v1",
                concurrency=case.batch // case.samples,
                max_retries=9,
            )
            # One prefill serves a question's samples.
            dialect = Dialect({"logprobs": None, "top_logprobs": None}, choices=case.samples)
            server = Server(endpoint, dialect=dialect)
            sampler = Sampler(server, case.store, progress=False)
            sampler.sample(
                [replace(case.jobs[0], settings=Settings(max_tokens=1))]
            )  # wait until it is up
            started = time.perf_counter()
            replies = [reply for own in sampler.sample(case.jobs) for reply in own]
            seconds = time.perf_counter() - started
        finally:
            process.kill()
    return {
        "tokens": sum(len(case.model.codec.encode(r.text)) for r in replies),
        "seconds": seconds,
    }


if __name__ == "__main__":
    case = Case(**json.loads(sys.argv[1]))
    result = {f.__name__: f for f in (ours, stock, generate_batch, llama_cpp)}[case.runner](case)
    print(json.dumps(result | {"prompts": case.prompts, "threads": torch.get_num_threads()}))
