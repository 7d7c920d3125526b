"""Forward passes against the paged cache."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from lsc_eval.backends.local import packing
from lsc_eval.backends.local.attention import Plan, Shape
from lsc_eval.backends.local.cache import Cache
from lsc_eval.backends.local.network import Attend, Network
from lsc_eval.backends.local.pages import PageTable, Span

if TYPE_CHECKING:
    from lsc_eval.backends.local.kernels.paged import PagedPlan


class Runner:
    def __init__(self, network: Network, pages: int, fused: bool | None = None) -> None:
        self.network = network
        self.table, self.cache = PageTable(pages), Cache(pages)
        on_cpu = network.device.type == "cpu"
        self.fused = not on_cpu if fused is None else fused
        self.chunk = 512 if on_cpu else 2048
        self.packed: dict[torch.nn.Module, packing.Forward] = {}

    def reset(self) -> None:
        self.table = PageTable(self.table.capacity)

    def attention(self, spans: Sequence[Span]) -> Attend:
        """For one pass: it writes each layer's keys and values, and attends to the spans' pages."""
        plans: dict[Shape, Plan | PagedPlan] = {}

        def attend(
            layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
        ) -> Tensor:
            heads, _, dim = key.shape
            value = value.to(self.cache.dtype or value.dtype)
            shape = Shape(heads, len(query) // heads, dim, window, value.dtype, value.device)
            if shape not in plans:
                plans[shape] = self._plan(spans, shape)
            plan = plans[shape]
            key, value = key.to(value.dtype).transpose(0, 1), value.transpose(0, 1)
            if not isinstance(plan, Plan):
                cached = self.cache.layer(layer, value, self.table.touched)
                return plan.attend(query.transpose(0, 1), key, value, cached, scale)
            cached = self.cache.write(layer, key, value, plan.slots, self.table.touched)
            return plan.attend(query, cached, scale).to(query.dtype)

        return attend

    def _plan(self, spans: Sequence[Span], shape: Shape) -> "Plan | PagedPlan":
        if not self.fused:
            from lsc_eval.backends.local.kernels.paged import PagedPlan

            if PagedPlan.serves(shape):
                return PagedPlan(spans, self.table, shape)
        return Plan(spans, self.table, shape)

    @torch.no_grad()
    def forward(
        self, spans: Sequence[Span], inputs: Tensor, logits: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The final states of the spans' tokens, in order, and their logits if asked for."""
        positions = [span.start + i for span in spans for i in range(len(span.slots))]
        logits_at = list(range(len(positions))) if logits else []
        with packing.applied(self.packed):
            return self.network.run(inputs, positions, self.attention(spans), logits_at)

    def in_chunks(
        self, spans: Sequence[Span], inputs: Tensor, logits: bool = False
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """`forward` with bounded memory. A span may read pages that an earlier span writes."""
        batch: list[Span] = []
        done = size = 0
        for span in spans:
            offset = 0
            while offset < len(span.slots):
                slots = span.slots[offset : offset + self.chunk - size]
                batch.append(Span(span.pages, span.start + offset, slots))
                offset, size = offset + len(slots), size + len(slots)
                if size == self.chunk or done + size == len(inputs):
                    yield self.forward(batch, inputs[done : done + size], logits)
                    batch, done, size = [], done + size, 0
