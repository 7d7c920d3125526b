"""Every use of vLLM. When a release of it breaks us, this is the file to mend.

vLLM imports this file in each of its processes, as a plugin. It changes nothing there until
`Tap.start` is called.
"""

import asyncio
import atexit
import re
import weakref
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, contextmanager, nullcontext
from copy import copy
from dataclasses import asdict, dataclass, field, fields, replace
from importlib.metadata import version
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import torch
from torch import Tensor

from lsc_eval.backends.local.next_token import certainty_batched
from lsc_eval.backends.vllm.engine import Loaded, Watch
from lsc_eval.core.errors import InputError, unknown
from lsc_eval.core.requests import Settings

PLUGIN = "lsc_eval"  # our name among plugins, workers' methods and requests
MAX_UNCLAIMED = 4096  # results that a worker keeps; those of abandoned requests are never claimed
SCORED_AT_ONCE = 64  # positions whose logits are held at a time
OLDEST, FIRST_UNCHECKED = (0, 32), (0, 37)  # the releases whose source this file was read against


def require_checked_release() -> None:
    found = version("vllm")
    if not OLDEST <= tuple(map(int, re.findall(r"\d+", found)[:2])) < FIRST_UNCHECKED:
        wanted = "vllm>={}.{},<{}.{}".format(*OLDEST, *FIRST_UNCHECKED)
        raise InputError(
            f"lsc_eval uses vLLM's internals, and has not been checked with vLLM {found}. Run: "
            f'pip install "{wanted}". Or serve the model without our plugin, and give base_url.'
        )


def register() -> None:
    """The entry point in `vllm.general_plugins`: gives every worker the method `lsc_eval`."""
    from vllm.v1.worker.worker_base import WorkerBase

    setattr(WorkerBase, PLUGIN, _in_worker)


def _in_worker(worker: Any, method: str, *arguments: Any) -> Any:
    if "lsc_eval_tap" not in vars(worker):
        from vllm.distributed import get_pp_group

        stage = get_pp_group()
        table = _input_table(worker.model_runner) if stage.is_first_rank else None
        worker.lsc_eval_tap = Tap(worker.model_runner, table, stage.is_last_rank)
    with torch.inference_mode():
        return getattr(worker.lsc_eval_tap, method)(*arguments)


@dataclass(frozen=True)
class Table:
    """This worker's rows of the input embedding, which the model multiplies by `scale`."""

    weight: Tensor
    ids: range
    scale: float


def _input_table(runner: Any) -> Table | None:
    from vllm.model_executor.layers import vocab_parallel_embedding as layers

    model, width = runner.get_model(), runner.model_config.get_hidden_size()
    for name, layer in model.named_modules():
        if not isinstance(layer, layers.VocabParallelEmbedding):
            continue
        weight = getattr(layer, "weight", torch.empty(0))
        plain = weight.shape[1:] == (width,) and weight.dtype == runner.model_config.dtype
        if plain and not isinstance(layer, layers.ParallelLMHead):
            # Some models scale their embeddings. Ones in place of the lookup show by how much.
            outer = model.get_submodule(name.removesuffix(".base_layer"))
            with patch.object(outer, "forward", return_value=weight.new_ones(1, width)):
                scale = model.embed_input_ids(weight.new_zeros(1, dtype=torch.long))[0, 0].item()
            shard = layer.shard_indices
            ids = range(shard.org_vocab_start_index, shard.org_vocab_end_index)
            return Table(weight.data, ids, scale)
    return None


@dataclass
class _Watched:
    watch: Watch
    tokens: list[int]
    kept: dict[int, Tensor] = field(default_factory=dict)  # by position: a prefill may be split


class Tap:
    """Inside a worker: lends embedding rows to our vectors, and keeps our requests' states.

    It wraps the runner's step and so stays outside compiled code and CUDA graphs. The rows hold
    our vectors only during the steps that run one of our requests.
    """

    def __init__(self, runner: Any, table: Table | None, has_states: bool) -> None:
        self.runner, self.table, self.has_states = runner, table, has_states
        self._vectors: dict[int, Tensor] = {}  # by row of this worker's shard
        self._banned: Tensor | None = None
        self._watched: dict[str, _Watched] = {}
        self._results: dict[str, Tensor] = {}
        self._set_aside: dict[int, torch.Generator] = {}  # by row of the batch
        self._model = runner.get_model()
        heads = (m for m in self._model.modules() if hasattr(m, "sharded_to_full_mapping"))
        self._adapters = next((head.punica_wrapper for head in heads), None)
        self._execute, runner.execute_model = runner.execute_model, self._step
        self._compute_logits, self._model.compute_logits = self._model.compute_logits, self._logits

    def start(self, banned: list[int]) -> tuple[int, float] | None:
        """No request samples these ids from now on. Returns the embedding's width and scale."""
        if getattr(self.runner, "batch_sharder", None) is not None:
            raise NotImplementedError("sampling that is sharded by batch is not supported")
        if banned:  # a server's front end that starts late must not lift the others' ban
            self._banned = torch.tensor(banned, device=self.runner.device)
        return (self.table.weight.shape[1], self.table.scale) if self.table else None

    def embedding(self, token: int) -> list[float] | None:
        if not (table := self.table) or token not in table.ids:
            return None
        return (table.weight[token - table.ids.start].float() * table.scale).tolist()

    def hold(self, ids: list[int], vectors: list[list[float]]) -> None:
        self._vectors |= self._own_rows(list(zip(ids, vectors, strict=True)))

    def _own_rows(self, vectors: Sequence[tuple[int, list[float]]]) -> dict[int, Tensor]:
        return {
            token - table.ids.start: (torch.tensor(vector) / table.scale).to(table.weight)
            for token, vector in vectors
            if (table := self.table) and token in table.ids
        }

    def collect(self, names: list[str]) -> dict[str, bytes]:
        """As float32. A request is missing if the cache served one of its watched positions."""
        found = {name: self._results.pop(name) for name in names if name in self._results}
        return {name: values.cpu().numpy().tobytes() for name, values in found.items()}

    def _logits(self, *arguments: Any, **options: Any) -> Tensor | None:
        logits = self._compute_logits(*arguments, **options)
        if logits is not None and self._banned is not None:
            logits.index_fill_(-1, self._banned, -torch.inf)
        return logits

    def _step(self, plan: Any, *arguments: Any, **options: Any) -> Any:
        """vLLM draws a token even for a prompt that it has fed only in part, and then rewinds the
        request's generator. A CPU's cannot be rewound, so it sits that draw out."""
        generators = getattr(getattr(self.runner, "input_batch", None), "generators", {})
        generators.update(self._set_aside)
        output = self._watched_step(plan, *arguments, **options)
        self._set_aside = {
            row: generators.pop(row)
            for row, generator in list(generators.items())
            if generator.device.type == "cpu" and self.runner.discard_request_mask.np[row]
        }
        return output

    def _watched_step(self, plan: Any, *arguments: Any, **options: Any) -> Any:
        for finished in plan.finished_req_ids:
            self._watched.pop(finished, None)
        for new in plan.scheduled_new_reqs:
            if new.req_id.startswith(f"{PLUGIN}-watch-"):
                watch = Watch(**new.sampling_params.extra_args[PLUGIN])
                self._watched[new.req_id] = _Watched(watch, new.prompt_token_ids)
        running = {n: w for n, w in self._watched.items() if n in plan.num_scheduled_tokens}
        if not running:
            return self._execute(plan, *arguments, **options)
        brought = [row for watched in running.values() for row in watched.watch.brings]
        for name, other in running.items():
            if not other.watch.brings and any(token in other.tokens for token, _ in brought):
                del self._watched[name]  # it would read the wrong vector, so it is fed again
        with self._lent_rows(self._vectors | self._own_rows(brought)):
            output = self._execute(plan, *arguments, **options)
        if self.has_states:
            with torch.inference_mode():
                for request, position, states in self._final_states():
                    self._keep(self._watched[request], position, states)
        return output

    @contextmanager
    def _lent_rows(self, vectors: Mapping[int, Tensor]) -> Iterator[None]:
        own = self._put(vectors)
        try:
            yield
        finally:
            self._put(own)

    @torch.inference_mode()
    def _put(self, rows: Mapping[int, Tensor]) -> dict[int, Tensor]:
        """Returns what the rows held before."""
        before = {}
        for row, vector in rows.items():
            assert self.table
            before[row] = self.table.weight[row].clone()
            self.table.weight[row] = vector
        return before

    def _final_states(self) -> Iterator[tuple[str, int, Tensor]]:
        """Each watched request of the step, with its first position and its states."""
        step = self.runner.execute_model_state
        if batch := getattr(step, "input_batch", None):  # the second runner, the default on GPUs
            starts, positions = batch.query_start_loc_np, batch.num_computed_tokens_np
        else:
            batch = self.runner.input_batch
            starts, positions = self.runner.query_start_loc.np, batch.num_computed_tokens_cpu
        for row, request in enumerate(batch.req_ids):
            if request in self._watched:
                states = step.hidden_states[int(starts[row]) : int(starts[row + 1])]
                yield request, int(positions[row]), states

    def _keep(self, watched: _Watched, position: int, states: Tensor) -> None:
        watch, kept = watched.watch, watched.kept
        end = len(watched.tokens) - (watch.temperature is not None)
        here = range(max(position, watch.first), min(position + len(states), end))
        if not here:
            return
        values = states[here.start - position : here.stop - position]
        if watch.temperature is not None:
            following = watched.tokens[here.start + 1 : here.stop + 1]
            with self._head_without_adapters():
                values = self._scores(values, following, watch.temperature)
        kept.update(zip(here, values.to(torch.float32, copy=True), strict=True))
        if len(kept) == end - watch.first:
            whole = torch.stack([kept[place] for place in sorted(kept)])
            self._results[watch.name] = whole[-watch.pooled :].mean(0) if watch.pooled else whole
            if len(self._results) > MAX_UNCLAIMED:
                del self._results[next(iter(self._results))]

    def _head_without_adapters(self) -> AbstractContextManager[Any]:
        """With LoRA on, the head takes only as many states as the step has requests."""
        if (adapters := self._adapters) is None:
            return nullcontext()
        return patch.object(adapters, "add_lora_logits", lambda logits, *_: logits)

    def _scores(self, states: Tensor, tokens: list[int], temperature: float) -> Tensor:
        # vLLM's own prompt log-probabilities know no temperature, and never use the cache.
        targets, scores = torch.tensor(tokens, device=states.device)[:, None], []
        for at in range(0, len(tokens), SCORED_AT_ONCE):
            part = slice(at, at + SCORED_AT_ONCE)
            if (logits := self._compute_logits(states[part])) is None:  # gathered elsewhere
                scores.append(states.new_full((len(targets[part]), 3), torch.nan))
            else:
                logprobs = (logits.float() / (temperature or 1)).log_softmax(-1)
                own = logprobs.gather(-1, targets[part])
                scores.append(torch.cat([own, certainty_batched(logits)], -1))
        return torch.cat(scores)


class AsyncEngine:
    """An `Engine` on vLLM's `AsyncLLM`, which is also what a server runs."""

    def __init__(self, client: Any, name: str, lora: Any = None) -> None:
        require_checked_release()
        from vllm.v1.worker.worker_base import WorkerBase

        if not hasattr(WorkerBase, PLUGIN):
            raise InputError(
                f"vLLM has not loaded our plugin. Install lsc_eval beside it and, if VLLM_PLUGINS "
                f"is set, add {PLUGIN} to it."
            )
        self.client, self.lora = client, lora
        self.loaded = _loaded(client, name, lora)
        self._by_priority = client.vllm_config.scheduler_config.policy == "priority"

    def with_adapter(self, lora: Any) -> "AsyncEngine":
        other = copy(self)
        other.lora, other.loaded = lora, replace(self.loaded, adapter=lora.lora_path)
        return other

    async def sample(
        self, prompt: list[int], settings: Settings, seed: int, replica: int | None
    ) -> AsyncGenerator[tuple[int, float], None]:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        parameters = SamplingParams(
            temperature=0 if settings.greedy else settings.temperature,
            top_p=settings.top_p,
            top_k=settings.top_k,
            max_tokens=settings.max_tokens,
            seed=seed,
            logprobs=0,
            detokenize=False,
            output_kind=RequestOutputKind.DELTA if settings.stop else RequestOutputKind.FINAL_ONLY,
        )
        request = self._outputs(f"{PLUGIN}-{uuid4().hex}", prompt, parameters, replica, 0)
        async with aclosing(request) as outputs:
            async for output in outputs:
                part = output.outputs[0]
                for token, logprobs in zip(part.token_ids, part.logprobs or (), strict=True):
                    yield token, logprobs[token].logprob

    async def feed(self, tokens: list[int], watch: Watch, cached: bool, replica: int | None) -> int:
        from vllm.sampling_params import SamplingParams

        parameters = SamplingParams(
            temperature=0,
            max_tokens=1,
            detokenize=False,
            skip_reading_prefix_cache=not cached,
            extra_args={PLUGIN: asdict(watch)},
        )
        # Ahead of waiting samples, whose blocks would push this response's out of the cache.
        name, priority = f"{PLUGIN}-watch-{watch.name}", -1 if self._by_priority else 0
        outputs = [o async for o in self._outputs(name, tokens, parameters, replica, priority)]
        return outputs[-1].num_cached_tokens or 0

    def _outputs(
        self, name: str, tokens: list[int], parameters: Any, replica: int | None, priority: int
    ) -> AsyncGenerator[Any, None]:
        return self.client.generate(
            _prompt(tokens),
            parameters,
            name,
            lora_request=self.lora,
            priority=priority,
            data_parallel_rank=replica if self.loaded.replicas > 1 else None,
        )

    async def call(self, method: str, *arguments: Any) -> list[Any]:
        # `collective_rpc` itself returns the results of the first replica alone.
        replicas = await self.client.engine_core.call_utility_all_async(
            "collective_rpc", PLUGIN, None, (method, *arguments), None
        )
        return [result for workers in replicas for result in workers if result is not None]

    async def empty_cache(self) -> None:
        """For timings, which must not gain from the one before."""
        await self.client.reset_prefix_cache()


class SteppedEngine(AsyncEngine):
    """An `Engine` on somebody else's `LLM`, which runs only while it is stepped."""

    def __init__(self, llm: Any, name: str, lora: Any = None) -> None:
        super().__init__(llm.llm_engine, name, lora)
        self._queues: dict[str, asyncio.Queue[Any]] = {}
        self._stepping: asyncio.Task[None] | None = None
        self._failure: Exception | None = None

    async def _outputs(
        self, name: str, tokens: list[int], parameters: Any, replica: int | None, priority: int
    ) -> AsyncGenerator[Any, None]:
        if self._failure:  # vLLM reports its death once, and a further step would wait for ever
            raise self._failure
        self.client.add_request(
            name, _prompt(tokens), parameters, lora_request=self.lora, priority=priority
        )
        queue = self._queues[name] = asyncio.Queue()
        if self._stepping is None or self._stepping.done():
            self._stepping = asyncio.create_task(self._step_all())
        finished = False
        try:
            while not finished:
                if isinstance(output := await queue.get(), Exception):
                    raise output
                finished = output.finished
                yield output
        finally:
            del self._queues[name]
            if not finished:
                self.client.abort_request([name])

    async def _step_all(self) -> None:
        try:
            while self.client.has_unfinished_requests():
                for output in self.client.step():
                    self._queues[output.request_id].put_nowait(output)
                await asyncio.sleep(0)
        except Exception as error:
            self._failure = error
            for queue in self._queues.values():
                queue.put_nowait(error)

    async def call(self, method: str, *arguments: Any) -> list[Any]:
        results = self.client.collective_rpc(PLUGIN, args=(method, *arguments))
        return [result for result in results if result is not None]


def _prompt(tokens: list[int]) -> Any:
    from vllm.inputs import tokens_input

    return tokens_input(tokens)


def _loaded(client: Any, name: str, lora: Any) -> Loaded:
    config, tokenizer = client.vllm_config, client.renderer.tokenizer
    model, parallel = config.model_config, config.parallel_config
    if config.cache_config.kv_sharing_fast_prefill or parallel.prefill_context_parallel_size > 1:
        raise InputError(
            "kv_sharing_fast_prefill and prefill_context_parallel_size keep a prompt's final "
            "states from us. Leave them out."
        )
    if not hasattr(tokenizer, "added_tokens_decoder"):
        raise InputError(f"{name} needs its transformers tokenizer here: set tokenizer_mode=hf.")
    eos: list[int] = []
    for value in (
        tokenizer.eos_token_id,
        model.try_get_generation_config().get("eos_token_id"),
        getattr(model.hf_text_config, "eos_token_id", None),
    ):
        eos += [] if value is None else [value] if isinstance(value, int) else value
    numerics = {
        "quantization": model.quantization,
        "quantization_config": getattr(model, "quantization_config", None),
        "kv_cache_dtype": config.cache_config.cache_dtype,
        "hf_overrides": model.hf_overrides,
        "dummy_weights": config.load_config.load_format == "dummy",
    }
    return Loaded(
        name,
        tokenizer,
        model.hf_config.to_dict(),
        eos,
        model.get_vocab_size(),
        model.max_model_len,
        str(model.dtype).removeprefix("torch."),
        {setting: str(value) for setting, value in numerics.items() if value},
        revision=getattr(model.hf_config, "_commit_hash", None) or model.revision or "main",
        download_dir=config.load_config.download_dir,
        adapter=lora.lora_path if lora else None,
        replicas=parallel.data_parallel_size,
        slots=config.scheduler_config.max_num_seqs,
        probabilities="sampled" if model.logprobs_mode == "processed_logprobs" else "raw",
    )


def start_engine(name: str, adapter: str | None, arguments: Mapping[str, Any]) -> AsyncEngine:
    """A new engine, from vLLM's own arguments."""
    require_checked_release()
    from vllm import AsyncEngineArgs
    from vllm.lora.request import LoRARequest
    from vllm.platforms import current_platform
    from vllm.usage.usage_lib import UsageContext
    from vllm.v1.engine.async_llm import AsyncLLM

    fixed = {"model": name, "logprobs_mode": "processed_logprobs"}
    known: Sequence[str] = [f.name for f in fields(AsyncEngineArgs) if f.name not in fixed]
    for argument in arguments.keys() - known:
        raise unknown("model argument", argument, known)
    defaults = {
        "scheduling_policy": "priority",
        "disable_log_stats": True,
        "enable_lora": bool(adapter),
        # Sliding-window and recurrent layers would keep nothing of a response for its probe.
        "prefix_cache_retention_interval": None,
        "gpu_memory_utilization": 0.92,  # newer releases take all, and leave none for a reader
    }
    if current_platform.is_cpu():  # a probe recomputes the last block, which would hold 128 tokens
        defaults |= {"block_size": 32}
    try:
        client = AsyncLLM.from_engine_args(
            AsyncEngineArgs(**defaults | dict(arguments) | fixed),
            usage_context=UsageContext.LLM_CLASS,  # which sets the size of a batch
        )
    except (OSError, ValueError) as error:
        raise InputError(f"vLLM cannot load {name}: {error}") from error
    atexit.register(_shut_down, weakref.ref(client))
    return AsyncEngine(client, name, LoRARequest("adapter", 1, adapter) if adapter else None)


def _shut_down(reference: "weakref.ref[Any]") -> None:
    """The listener goes first, or it would report the engine's end as a crash."""
    if client := reference():
        if listener := client.output_handler:
            listener.get_loop().call_soon_threadsafe(listener.cancel)
        client.shutdown()


class Served:
    """The models of a running `vllm serve`."""

    def __init__(self, client: Any, state: Any, arguments: Any) -> None:
        self.base, self._models = AsyncEngine(client, arguments.model), state.openai_serving_models
        from vllm.renderers.chat_utils import load_chat_template

        self.template_args = dict(arguments.default_chat_template_kwargs or {})
        if template := load_chat_template(arguments.chat_template):
            self.template_args["chat_template"] = template

    def engine(self, model: str) -> AsyncEngine | None:
        if lora := self._models.lora_requests.get(model):
            return self.base.with_adapter(lora)
        return self.base if self._models.is_base_model(model) else None
