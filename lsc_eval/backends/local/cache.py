"""The preallocated keys and values."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lsc_eval.backends.local.pages import PAGE


@dataclass
class LayerCache:
    keys: Tensor  # [page, head, dim, token]: a score is then a weighted sum of rows
    values: Tensor  # [page, head, token, dim]
    cleared: int = 0


class Cache:
    """One allocation per layer, on that layer's device, made when the layer first runs.

    A CPU commits memory only for pages that are touched, so there the size follows use.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.dtype: torch.dtype | None = None  # if it is not the model's own
        self.layers: dict[int, LayerCache] = {}

    @property
    def page_bytes(self) -> int:
        return sum(2 * layer.keys[0].nbytes for layer in self.layers.values())

    def layer(self, index: int, like: Tensor, touched: int) -> LayerCache:
        """A layer's cache for [token, head, dim] states, with `touched` pages ready for use."""
        if index not in self.layers:
            _, heads, dim = like.shape
            self.layers[index] = LayerCache(
                like.new_empty(self.capacity, heads, dim, PAGE),
                like.new_empty(self.capacity, heads, PAGE, dim),
            )
        layer = self.layers[index]
        if layer.cleared < touched:
            # Unused slots get weight 0, which does not cancel a NaN left in fresh memory.
            layer.keys[layer.cleared : touched] = 0
            layer.values[layer.cleared : touched] = 0
            layer.cleared = touched
        return layer

    def write(
        self, index: int, keys: Tensor, values: Tensor, slots: tuple[Tensor, Tensor], touched: int
    ) -> LayerCache:
        """Store [token, head, dim] states at (page, offset) slots."""
        layer = self.layer(index, values, touched)
        pages, offsets = slots
        layer.keys[pages, :, :, offsets] = keys.to(layer.keys.dtype)
        layer.values[pages, :, offsets] = values
        return layer

    def copy(self, sources: list[int], targets: list[int]) -> None:
        """From slots to slots, in every layer."""
        slots = torch.tensor([sources, targets])
        (page, to_page), (offset, to_offset) = slots // PAGE, slots % PAGE
        for layer in self.layers.values():
            layer.keys[to_page, :, :, to_offset] = layer.keys[page, :, :, offset]
            layer.values[to_page, :, to_offset] = layer.values[page, :, offset]

    def read(self, slots: list[int], dtype: torch.dtype) -> dict[int, tuple[Tensor, Tensor]]:
        """A [token, head, dim] copy of each layer's keys and values at these slots."""
        index = torch.tensor(slots, dtype=torch.long)
        pages, offsets = index // PAGE, index % PAGE
        return {
            number: (
                layer.keys[pages, :, :, offsets].to(dtype),
                layer.values[pages, :, offsets].to(dtype),
            )
            for number, layer in self.layers.items()
        }
