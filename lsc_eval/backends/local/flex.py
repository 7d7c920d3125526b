"""The GPU's attention: FlexAttention reads the cache's pages where they lie.

The cache is one long sequence, and a page is one of FlexAttention's blocks. The queries are
packed into tiles, and each tile lists the pages that any of its queries may see. Samples of one
question are neighbours, so a tile reads their prompt once for all of them.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, flex_attention

from lsc_eval.backends.local.network import Attend, Network
from lsc_eval.backends.local.pages import PAGE, PageTable, Span
from lsc_eval.backends.local.runner import Runner

SMALLEST = 256  # tokens. A pass is padded to this times a power of 8, so few kernels are compiled
NARROW_TILE, WIDE_TILE = 16, 64  # queries, for passes of the smallest size and for larger ones
# Queries. Under 128, torch splits each tile's keys among many thread blocks. Without that, a few
# long rows would leave most of a GPU idle.
THIN = 7 * NARROW_TILE
NO_WINDOW = 2**30


@cache
def kernel() -> Any:
    return torch.compile(flex_attention, dynamic=False)


def padded_size(tokens: int) -> int:
    size = SMALLEST
    while size < tokens:
        size *= 8
    return size


class FlatCache:
    """Each layer's keys and values as [1, head, slot, dim], made when the layer first runs."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.layers: dict[int, tuple[Tensor, Tensor]] = {}

    def write(self, layer: int, key: Tensor, value: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
        if layer not in self.layers:
            # Unused slots get weight 0, which would not cancel a NaN left in fresh memory.
            shape = 1, len(value), self.capacity * PAGE, value.shape[-1]
            self.layers[layer] = value.new_zeros(shape), value.new_zeros(shape)
        for held, new in zip(self.layers[layer], (key, value), strict=True):
            held[0].index_copy_(1, slots, new.to(held.dtype))
        return self.layers[layer]

    def read(self, slots: list[int], dtype: torch.dtype) -> dict[int, tuple[Tensor, Tensor]]:
        """A [token, head, dim] copy of each layer's keys and values at these slots."""

        def copy(held: Tensor) -> Tensor:
            return held[0, :, slots].transpose(0, 1).to(dtype)

        return {layer: (copy(keys), copy(values)) for layer, (keys, values) in self.layers.items()}


class Tiling:
    """One pass's block mask. A token has `repeats` queries for each key head, side by side.

    The pass is padded as if it had at `least` so many tokens.
    """

    def __init__(
        self,
        spans: Sequence[Span],
        table: PageTable,
        least: int,
        repeats: int,
        window: int,
        device: Any,
    ) -> None:
        counts = np.array([len(span.slots) for span in spans])
        tokens = max(least, int(counts.sum()))
        queries = THIN if tokens * repeats <= THIN else padded_size(tokens) * repeats
        self.queries, self.repeats = queries, repeats
        self.tile = NARROW_TILE if queries <= max(THIN, SMALLEST * repeats) else WIDE_TILE

        def sent(values: Any, length: int | None = None, fill: int = 0) -> Tensor:
            array = np.asarray(values, dtype=np.int64)
            padded = np.pad(array, (0, (length or len(array)) - len(array)), constant_values=fill)
            return torch.from_numpy(padded).to(device)

        self.slots = sent([slot for span in spans for slot in span.slots])
        positions = np.concatenate([span.start + np.arange(len(span.slots)) for span in spans])
        owners = np.repeat(np.arange(len(spans)), counts)
        owner = sent(owners.repeat(repeats), queries)
        at = sent(positions.repeat(repeats), queries, fill=-1)  # padding comes before every key
        oldest = at - window
        first, filled = (sent(c, table.capacity) for c in (table.first_position, table.filled))
        pages = [np.array(span.pages) for span in spans]
        holds = torch.zeros(queries // repeats, table.capacity, dtype=torch.bool, device=device)
        holders = np.repeat(np.arange(len(spans)), list(map(len, pages)))
        holds[sent(holders), sent(np.concatenate(pages))] = True

        def sees(batch: Tensor, head: Tensor, query: Tensor, slot: Tensor) -> Tensor:
            page, offset = slot // PAGE, slot % PAGE
            position = first[page] + offset
            written = holds[owner[query], page] & (offset < filled[page])
            return written & (position <= at[query]) & (position > oldest[query])

        tile, page = np.divmod(self._needed(spans, pages, table, window), table.capacity)
        per_tile = np.bincount(tile, minlength=queries // self.tile)
        place = np.arange(len(tile)) - (per_tile.cumsum() - per_tile)[tile]
        listed = torch.zeros(len(per_tile), table.capacity, dtype=torch.int32, device=device)
        listed[sent(tile), sent(place)] = sent(page).int()
        self.mask = BlockMask.from_kv_blocks(
            sent(per_tile).int()[None, None],
            listed[None, None],
            BLOCK_SIZE=(self.tile, PAGE),
            mask_mod=sees,
            compute_q_blocks=False,  # those are for gradients
        )

    def _needed(
        self, spans: Sequence[Span], pages: Sequence[Any], table: PageTable, window: int
    ) -> Any:
        """The sorted pairs of tile and page, each as tile * capacity + page."""
        starts, pairs, done = np.array(table.first_position), [], 0
        for span, own in zip(spans, pages, strict=True):
            begin, end, first = (
                done * self.repeats,
                (done + len(span.slots)) * self.repeats,
                starts[own],
            )
            for tile in range(begin // self.tile, (end - 1) // self.tile + 1):
                low, high = max(begin, tile * self.tile), min(end, (tile + 1) * self.tile) - 1
                low, high = (span.start + query // self.repeats - done for query in (low, high))
                pairs.append(
                    tile * table.capacity + own[(first <= high) & (first + PAGE > low - window)]
                )
            done += len(span.slots)
        return np.unique(np.concatenate(pairs))

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        """[query head, token, dim] queries to [token, query head, dim] outputs."""
        (_, count, dim), heads = query.shape, keys.shape[1]
        packed, used = keys.new_zeros(1, heads, self.queries, dim), count * self.repeats
        packed[0, :, :used] = query.unflatten(0, (heads, -1)).transpose(1, 2).flatten(1, 2)
        output = kernel()(
            packed,
            keys,
            values,
            block_mask=self.mask,
            scale=scale,
            kernel_options={"BLOCK_M": self.tile, "BLOCK_N": PAGE, "num_warps": 4},
        )
        by_token = output[0, :, :used].unflatten(1, (count, self.repeats)).transpose(0, 1)
        return by_token.reshape(count, -1, dim)


class FlexRunner(Runner):
    """A runner that copies nothing of its cache."""

    def __init__(self, network: Network, pages: int, fused: bool | None = None) -> None:
        super().__init__(network, pages, fused=True)
        self.cache: Any = FlatCache(pages)
        self._least = 0

    def each_kernel(self, max_rows: int) -> Iterator[None]:
        """At each turn, a short pass takes another of the kernels that a run can come to need."""
        while self._least <= padded_size(max(self.chunk, max_rows)):
            yield
            self._least = padded_size(self._least + 1)
        self._least = 0

    def attention(self, spans: Sequence[Span]) -> Attend:
        tilings: dict[tuple[int, int, torch.device], Tiling] = {}

        def attend(
            layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
        ) -> Tensor:
            shape = len(query) // len(key), window or NO_WINDOW, value.device
            if shape not in tilings:
                tilings[shape] = Tiling(spans, self.table, self._least, *shape)
            keys, values = self.cache.write(layer, key, value, tilings[shape].slots)
            return tilings[shape].attend(query, keys, values, scale)

        return attend

    def forward(
        self, spans: Sequence[Span], inputs: Tensor, logits: bool = False
    ) -> tuple[Tensor, Tensor]:
        # Past its limit the compiler gives up, and scores against the whole cache are computed.
        with torch._dynamo.config.patch(recompile_limit=64):
            return super().forward(spans, inputs, logits)
