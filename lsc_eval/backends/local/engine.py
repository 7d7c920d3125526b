"""The fast path: shared prompts, a batch that refills, embeddings from the live cache."""

import logging
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lsc_eval.backends.local import packing
from lsc_eval.backends.local.network import Network, Unsupported, pool_states
from lsc_eval.backends.local.next_token import certainty, draw, score_tokens
from lsc_eval.backends.local.pages import PAGE, pages_for
from lsc_eval.backends.local.prefixes import unread_pieces
from lsc_eval.backends.local.rows import BatchRow, find_twins
from lsc_eval.backends.local.runner import Runner
from lsc_eval.backends.local.scheduler import SPARE_PAGES, Scheduler
from lsc_eval.backends.local.text import Codec
from lsc_eval.core.memory import watched
from lsc_eval.core.requests import Embedded, Sampled

log = logging.getLogger(__name__)

MAX_ROWS = 256
CACHE_SHARE = 0.5  # of free memory; the rest is for activations and other models
MAX_CACHED_TOKENS = MAX_ROWS * 4096


@dataclass(frozen=True)
class Suffix:
    """A probe as input embeddings."""

    key: str
    inputs: Tensor
    pooled: int
    tokens: list[int]  # their ids, with EOS standing in for a vector


class BaseEngine:
    """What the fast and the plain path share."""

    def __init__(
        self,
        network: Network,
        codec: Codec,
        eos: frozenset[int],
        banned: list[int],
        probe_seconds: dict[str, float] | None = None,
    ) -> None:
        self.network, self.codec, self.eos, self.banned = network, codec, eos, banned
        self.probe_seconds = (
            defaultdict[str, float](float) if probe_seconds is None else probe_seconds
        )
        self.probe_memory: dict[str, float] = {}

    def run(
        self, families: Iterable[list[BatchRow]], suffixes: Sequence[Suffix], rescore: bool = False
    ) -> Iterator[Sampled | Embedded]:
        """Finish the rows and embed them. Rows that come finished are only read, and with
        `rescore` they get `certainty`, and `logprobs` at their settings' temperature.

        An empty family means that none is waiting now, though one may after the next event.
        """
        yield from filter(None, self.steps(families, suffixes, rescore))

    def steps(
        self,
        families: Iterable[list[BatchRow]],
        suffixes: Sequence[Suffix],
        rescore: bool = False,
        wanted: Container[int] | None = None,
    ) -> Iterator[Sampled | Embedded | None]:
        """`run`, with None after each step, where another run may come in between.

        With `wanted`, the rows of other jobs are dropped, and no job waits for a fuller batch.
        """
        raise NotImplementedError

    def advance(self, rows: Sequence[BatchRow], logits: Tensor) -> None:
        for row, own in zip(rows, certainty(logits), strict=True):  # before any token is banned
            row.certainty.append(own)
        if self.banned:
            logits[:, self.banned] = -torch.inf
        by_settings = defaultdict(list)
        for index, row in enumerate(rows):
            by_settings[row.settings].append(index)
        for settings, indices in by_settings.items():
            chosen = logits if len(indices) == len(rows) else logits[indices]
            drawn = draw(chosen, settings, np.array([rows[i].uniform for i in indices]))
            for index, (token, logprob) in zip(indices, drawn, strict=True):
                rows[index].accept(token, logprob, self.codec, self.eos)


class Engine(BaseEngine):
    def prepare(
        self,
        max_rows: int | None = None,
        cache_bytes: float | None = None,
        fused: bool | None = None,
        flex: bool | None = None,
        int8: bool = False,
    ) -> "Engine":
        """Size the cache, or raise `Unsupported`."""
        self.network.check_fast()
        page_bytes = _checked(Runner(self.network, 2, fused)).cache.page_bytes
        packed = packing.pack(self.network.model, int8)
        page_bytes //= 2 if int8 else 1  # its keys and values are bfloat16
        pages = int((cache_bytes or CACHE_SHARE * _free_bytes(self.network)) // page_bytes)
        pages = min(pages, MAX_CACHED_TOKENS // PAGE)
        self.max_rows = max_rows or MAX_ROWS
        self.runner = Runner(self.network, pages, fused)
        if self.network.device.type == "cuda" if flex is None else flex:
            from lsc_eval.backends.local.flex import FlexRunner

            log.info("Compiling the attention kernels.")
            try:
                in_place = FlexRunner(self.network, pages)
                for _ in in_place.each_kernel(self.max_rows):
                    _checked(in_place)
                self.runner = in_place
            except Unsupported as failure:
                log.warning("Each step will copy the cache: FlexAttention met %s.", failure)
        self.runner.packed, self.runner.cache.dtype = packed, torch.bfloat16 if int8 else None
        if self.network.device.type == "cpu":
            packing.keep_freed_memory()
        self._states = WeakKeyDictionary[BatchRow, Tensor]()
        return self

    def steps(
        self,
        families: Iterable[list[BatchRow]],
        suffixes: Sequence[Suffix],
        rescore: bool = False,
        wanted: Container[int] | None = None,
    ) -> Iterator[Sampled | Embedded | None]:
        scheduler = Scheduler(families, self.runner.table, self.max_rows)
        try:
            while scheduler.busy:
                try:
                    yield from self._turn(scheduler, suffixes, rescore, wanted is not None)
                except (MemoryError, RuntimeError) as error:
                    if not _out_of_memory(error):
                        raise
                    yield from _announce(scheduler.retire())
                    if isinstance(error, RuntimeError):  # a MemoryError is a full cache
                        self._halve_cache([*scheduler.running, *scheduler.finished])
                    self._reset()
                    scheduler.shrink(self.runner.table)
                    self.runner.chunk = max(PAGE, self.runner.chunk // 2)
                    log.warning("Out of memory: going on with %d rows.", scheduler.max_rows)
                yield None
                if scheduler.table is not self.runner.table:  # a run in between has reset it
                    scheduler.move_to(self.runner.table)
                if wanted is not None:
                    scheduler.keep_only(wanted)
        except BaseException:
            self._reset()  # pages may be listed that were never written
            raise

    def _halve_cache(self, rows: list[BatchRow]) -> None:
        """The cache holds most of the memory. What remains must still fit the longest row."""
        longest = max((len(row.prompt) + row.settings.max_tokens for row in rows), default=0)
        old, least = self.runner, pages_for(longest) + 2 * SPARE_PAGES
        pages = min(old.table.capacity, max(old.table.capacity // 2, least))
        self.runner = type(old)(self.network, pages, old.fused)
        self.runner.packed, self.runner.chunk = old.packed, old.chunk
        self.runner.cache.dtype = old.cache.dtype

    def _reset(self) -> None:
        self.runner.reset()
        self._states.clear()

    def _turn(
        self, scheduler: Scheduler, suffixes: Sequence[Suffix], rescore: bool, eager: bool
    ) -> Iterator[Sampled | Embedded]:
        self._prefill(scheduler.admit())
        scheduler.make_room()
        if scheduler.running:
            self._step(scheduler.running)
            yield from _announce(scheduler.retire())
        if (
            scheduler.probes_due
            or (eager and scheduler.any_job_finished)
            or not (suffixes or rescore)
        ):
            while scheduler.finished and (suffixes or rescore):
                block = _first_block(scheduler.finished, self.runner.chunk)
                events = self._embed(block, suffixes, rescore)
                for row in block:
                    self.runner.table.release(row.context)
                del scheduler.finished[: len(block)]
                yield from events
            scheduler.release_finished()

    def _step(self, rows: list[BatchRow]) -> None:
        """One more token for each row. A twin gets a copy of what its leader computes."""
        spans = {row: self.runner.table.extend(row.context, 1) for row in rows}
        # A GPU takes longer over the copies than over a few more rows.
        leaders, twins = (rows, {}) if self.runner.fused else find_twins(rows)
        inputs = self.network.embed([row.last_token for row in leaders])
        states, logits = self.runner.forward([spans[row] for row in leaders], inputs, logits=True)
        if twins:
            sources = [spans[leaders[i]].slots[0] for i in twins.values()]
            self.runner.cache.copy(sources, [spans[row].slots[0] for row in twins])
            self.advance(list(twins), logits[list(twins.values())])
        self.advance(leaders, logits)
        places = {row: i for i, row in enumerate(leaders)} | twins
        self._states.update({row: states[i].clone() for row, i in places.items() if row.result})

    @contextmanager
    def cached(self, rows: list[BatchRow]) -> Iterator[list[list[int]]]:
        """Read one prompt's finished rows into the cache, and give each row's slots."""
        table = self.runner.table
        try:
            self._prefill([rows])
            self._catch_up(rows)
            yield [
                [page * PAGE + i for page in row.context.pages for i in range(table.filled[page])]
                for row in rows
            ]
        finally:
            self._reset()

    def _prefill(self, families: list[list[BatchRow]]) -> None:
        """Cache each prompt once, but for its last token, which every row feeds itself."""
        table, spans, tokens = self.runner.table, [], []
        for family in families:
            prompt = family[0].prompt[:-1]
            context, span = table.open(prompt)
            spans.append(span)
            tokens += prompt[span.start :]
            for row in family:
                row.context = table.fork(context)
                if row.tokens and row.result is None:  # it was put back for lack of memory
                    spans.append(table.extend(row.context, len(row.tokens)))
                    tokens += [row.prompt[-1], *row.tokens[:-1]]
            table.release(context)
        for _ in self.runner.in_chunks(spans, self.network.embed(tokens)):
            pass

    def _catch_up(self, rows: list[BatchRow], rescore: bool = False) -> None:
        """Make the cache end at each response's last token, and keep that token's state."""
        table = self.runner.table
        for row in rows:
            if row.context.length > row.length:  # a stop string was cut off
                table.truncate(row.context, row.length - 1)
        behind = [row for row in rows if row.context.length < row.length]
        if not behind:
            return
        pieces = list(unread_pieces(behind, table))
        inputs = self.network.embed([token for piece in pieces for token in piece.tokens])
        targets = [token for p in pieces for token in [*p.following, 0][: len(p.tokens)]]
        states, logprobs, certainties = [], list[float](), list[list[float]]()
        for chunk, logits in self.runner.in_chunks([p.span for p in pieces], inputs, rescore):
            states.append(chunk)
            if rescore:
                wanted = targets[len(logprobs) : len(logprobs) + len(chunk)]
                logprobs += score_tokens(logits, wanted, rows[0].settings.temperature)
                certainties += certainty(logits)
        all_states, end = torch.cat(states), 0
        for row in behind if rescore else ():
            row.logprobs, row.certainty = [], []
        for piece in pieces:
            start, end = end, end + len(piece.tokens)
            for row in piece.rows:
                self._states[row] = all_states[end - 1].clone()
                row.logprobs += logprobs[start : start + len(piece.following)]
                row.certainty += certainties[start : start + len(piece.following)]

    def _embed(
        self, rows: list[BatchRow], suffixes: Sequence[Suffix], rescore: bool
    ) -> list[Embedded]:
        started = time.perf_counter()
        self._catch_up(rows, rescore)
        shared = time.perf_counter() - started
        vectors = {}
        for suffix in suffixes:
            started = time.perf_counter()
            with watched(memory_held, self.probe_memory, suffix.key):
                vectors[suffix.key] = pool_states(self._follow(rows, suffix)).cpu().numpy()
            self.probe_seconds[suffix.key] += shared + time.perf_counter() - started
        return [
            Embedded(
                row.job,
                row.number,
                {key: matrix[i] for key, matrix in vectors.items()},
                row.logprobs,
                certainty=row.certainty,
            )
            for i, row in enumerate(rows)
        ]

    def _follow(self, rows: list[BatchRow], suffix: Suffix) -> Tensor:
        count, table = len(suffix.inputs), self.runner.table
        if not count:
            return torch.stack([self._states[row] for row in rows])[:, None]
        states, step = [], max(1, self.runner.chunk // count)
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            spans = [table.extend(row.context, count) for row in batch]
            states.append(self.runner.forward(spans, suffix.inputs.repeat(len(batch), 1))[0])
            for row in batch:
                table.truncate(row.context, row.length)
        return torch.cat(states).view(len(rows), count, -1)[:, -suffix.pooled :]


def _first_block(rows: list[BatchRow], tokens: int) -> list[BatchRow]:
    """Enough unread tokens for a pass or two, so that progress shows. Questions stay whole up to
    a far larger size, since their responses may share their starts."""
    unread = 0
    for count, row in enumerate(rows):
        if unread >= (16 if row.job == rows[count - 1].job else 2) * tokens:
            return rows[:count]
        unread += row.length - row.context.length
    return list(rows)


def _announce(rows: list[BatchRow]) -> list[Sampled]:
    return [Sampled(row.job, row.number, row.result) for row in rows if row.result]


def memory_held() -> int:
    """The bytes of this process's tensors on all GPUs or, without any, its resident memory."""
    if torch.cuda.is_initialized():
        if tensors := sum(map(torch.cuda.memory_allocated, range(torch.cuda.device_count()))):
            return tensors
    import psutil

    return int(psutil.Process().memory_info().rss)


def _out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in str(error)


def _free_bytes(network: Network) -> int:
    gpus = {p.device for p in network.model.parameters() if p.device.type == "cuda"}
    if gpus:
        return min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus) * len(gpus)
    import psutil  # benchmarks/gpu.py runs without it

    return int(psutil.virtual_memory().available)


@torch.no_grad()
def _checked(runner: Runner) -> Runner:
    """Try a few tokens both ways, which catches what no list of features does."""
    network, tokens = runner.network, list(range(10, 22))
    inputs, (context, first) = network.embed(tokens), runner.table.open(range(8))
    try:
        runner.forward([first], inputs[:8])
        fast, _ = runner.forward([runner.table.extend(context, 4)], inputs[8:])
    except Unsupported:
        raise
    except Exception as error:  # a model's or a compiler's own code may raise anything
        raise Unsupported(f"an unusual forward pass ({error!r:.200})") from error
    plain = network.plain(inputs[None], [tokens], use_cache=False)[0][0, 8:].float()
    tolerance = 1e-3 if network.dtype == torch.float32 else 0.15
    if not runner.cache.layers or not (fast - plain).norm() <= tolerance * plain.norm():
        raise Unsupported("layers that mix tokens outside attention")
    runner.reset()
    return runner
