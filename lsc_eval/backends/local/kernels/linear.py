"""Linear layers with weights packed in panels, each of which is read in one sweep."""

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from lsc_eval.backends.local.kernels.simd import LANES, as_array, parallel, tile_product
from lsc_eval.core.values import Array

ROWS, PANEL = 6, 2 * LANES  # twelve registers of sums
BLOCK = 64 * 1024  # input numbers that stay in a core's own cache while the panels pass

_add_tile = tile_product(ROWS, PANEL)


@parallel
def _add_product(out: Array, x: Array, panels: Array, clear: bool) -> None:
    (count, depth), width = x.shape, out.shape[1]
    blocks = max(1, min(-(-x.size // BLOCK), count // (8 * ROWS)))
    step = -(-count // (blocks * ROWS)) * ROWS
    for first in range(0, count, max(step, 1)):
        end = min(first + step, count)
        for panel in prange(len(panels)):
            column = np.intp(panel) * PANEL
            weights, later = (panels, column * depth, PANEL), (column + PANEL) * depth
            for row in range(first, end, ROWS):
                target = (out, row * width + column, width)
                inputs = (x, row * depth, depth)
                _add_tile(target, inputs, weights, end - row, depth, later, True, clear)


class PackedLinear:
    """Layers that read the same input, as one product with their outputs side by side."""

    def pack(self, weight: Tensor) -> int:
        """Keeps the weight, and returns its width in whole panels."""
        raise NotImplementedError

    def add_product(self, out: Array, x: Array, clear: bool) -> None:
        raise NotImplementedError

    def __init__(self, *layers: nn.Linear) -> None:
        weight = torch.cat([layer.weight.detach() for layer in layers])
        self.width, self.padded_width = len(weight), self.pack(weight)
        self.bias = None
        if any(layer.bias is not None for layer in layers):
            biases = [torch.zeros(x.out_features) if x.bias is None else x.bias for x in layers]
            self.bias = torch.cat(tuple(biases)).detach().float().numpy()

    def product(self, x: Array, onto: Array | None = None) -> Array:
        """For [token, dim] inputs. It can be added `onto` an array of whole panels, in place."""
        out = np.empty((len(x), self.padded_width), np.float32) if onto is None else onto
        self.add_product(out, x, onto is None)
        out = out[:, : self.width]
        if self.bias is not None:
            out += self.bias
        return out

    def __call__(self, x: Tensor) -> Tensor:
        out = self.product(x.reshape(-1, x.shape[-1]).float().contiguous().numpy())
        return torch.from_numpy(out).to(x.dtype).reshape(*x.shape[:-1], self.width)


class PanelLinear(PackedLinear):
    def pack(self, weight: Tensor) -> int:
        # Most float32 models were published in bfloat16. Half the bytes then lose nothing.
        short = weight.bfloat16()
        weight = short if torch.equal(short.to(weight.dtype), weight) else weight.float()
        weight = nn.functional.pad(weight, (0, 0, 0, -len(weight) % PANEL))
        self.panels = as_array(weight.view(-1, PANEL, weight.shape[1]).mT.contiguous())
        return len(weight)

    def add_product(self, out: Array, x: Array, clear: bool) -> None:
        _add_product(out, x, self.panels, clear)
