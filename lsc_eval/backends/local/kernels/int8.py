"""Linear layers in eight-bit arithmetic, for x86 processors with AVX2 or VNNI.

Weights and inputs are cut into groups of 64 numbers. A Hadamard rotation spreads a group's
outliers over all of it, and each group has a scale of its own. The integer sums are exact, so the
result does not depend on the batch. An input that dwarfs its whole row, as in the first tokens of
a text, is multiplied by the checkpoint's own weights instead.

AVX2 multiplies bytes into 16-bit sums, and widening those at each step would halve the speed. So a
group's scale also bounds the length of each half of it. By Cauchy and Schwarz, the dot product of
two halves then fits in 16 bits, and the partial sums may wrap around on the way there.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor, nn

from lsc_eval.backends.local.kernels.linear import PackedLinear
from lsc_eval.backends.local.kernels.simd import (
    FEATURES,
    FLOAT,
    INT,
    broadcast,
    call,
    larger,
    parallel,
    serial,
    sum_halves,
    total,
)
from lsc_eval.core.values import Array

VNNI = bool(FEATURES.get("avx512vnni") or FEATURES.get("avxvnni"))
LANES = 16 if FEATURES.get("avx512vnni") else 8
GROUP, ROWS, WIDTH = 64, 6, 2 * LANES
# A weight is stored with this offset, since one factor must be unsigned. Then two products
# reach 2 * 180 * 90, which AVX2 adds without saturating.
LARGEST = 90
LONGEST = 178  # rounding adds up to 2.83 to a half's length, and 180.83 squared is below 2**15
OUTLIER = 0.3  # an input's share of its row's squares
KEPT_COLUMNS = 32
FETCHED = WIDTH // 4
BLOCK_BYTES = 256 * 1024  # of inputs, which stay in a core's own cache while the panels pass

BYTES, SHORTS = ir.VectorType(ir.IntType(8), 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)
INTS, FLOATS = ir.VectorType(INT, LANES), ir.VectorType(FLOAT, LANES)


def _pointers(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> list[Any]:
    """For the first arguments, each of which is an array and an index into it."""
    found = []
    for kind, place in zip(signature.args[:count], arguments, strict=False):
        array, first = cgutils.unpack_tuple(builder, place)
        data = context.make_array(kind[0])(context, builder, array).data
        found.append(builder.gep(data, [first]))
    return found


def _at(builder: Any, pointer: Any, offset: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [INT(offset)]), kind.as_pointer())


def _rotation(typing: Any, target: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = _pointers(context, builder, signature, arguments, 2)
        group, places = ir.VectorType(FLOAT, GROUP), ir.VectorType(INT, GROUP)
        values = builder.fmul(
            builder.load(_at(builder, source, 0, group), align=4), group([GROUP**-0.5] * GROUP)
        )
        for step in (1, 2, 4, 8, 16, 32):
            partners = builder.shuffle_vector(
                values, values, places([i ^ step for i in range(GROUP)])
            )
            signs = group([-1.0 if i & step else 1.0 for i in range(GROUP)])
            values = call(builder, f"llvm.fmuladd.v{GROUP}f32", group, values, signs, partners)
        builder.store(values, _at(builder, target, 0, group), align=4)

    return types.void(target, source), emit


_rotate = intrinsic(_rotation)  # a group's Hadamard transform, which keeps dot products


@serial
def _quantise_group(rotated: Array, levels: Array, added: int) -> tuple[Any, int]:
    """Its scale, and the start of its sums that takes the weights' offset out of them again.
    The halves are those that AVX2 adds into a 16-bit sum each."""
    f, top = np.float32, np.float32(0)
    for i in range(GROUP):
        top = larger(top, abs(rotated[i]))
    first, second = sum_halves(rotated, True)
    scale = max(top / f(LARGEST), np.sqrt(max(first, second)) / f(LONGEST), f(1e-20))
    scale += f(0) * (first + second)  # NaN stays NaN
    inverse = f(1) / scale
    for i in range(GROUP):
        rotated[i] = np.rint(rotated[i] * inverse)
        levels[i] = np.int32(rotated[i] + f(added))
    first, second = sum_halves(rotated, False)
    low, high = -LARGEST * int(first), -LARGEST * int(second)
    return scale, low + high if VNNI else (low & 0xFFFF) | high << 16


@serial
def _without_outliers(row: Array, places: Array) -> Array:
    """It notes their `places`."""
    squares, top = total(row, True), np.float32(0)
    for i in range(len(row)):
        top = larger(top, row[i] * row[i])
    if not top > OUTLIER * squares:
        return row
    rest, found = row.copy(), 0
    for i in range(len(row)):
        if row[i] * row[i] > OUTLIER * squares:
            places[found], rest[i], found = i, 0, found + 1
    return rest


@parallel
def _quantise(x: Array, are_weights: bool) -> tuple[Array, Array, Array, Array]:
    """In tiles of rows: the levels as [tile, step, row], four to a number, and the scales and
    starts as [tile, group, row]. Last come the places of each row's outliers, padded with -1."""
    rows, added = (WIDTH, LARGEST) if are_weights else (ROWS, 0)
    outliers = np.full((len(x), int(1 / OUTLIER)), -1)
    (count, depth), tiles = x.shape, -(-len(x) // rows)
    fours = np.zeros((tiles, depth // 4, rows), np.int32)
    scales = np.zeros((tiles, depth // GROUP, rows), np.float32)
    starts = np.zeros(scales.shape, np.int32)
    for tile in prange(tiles):
        rotated, levels = np.empty(GROUP, np.float32), np.empty(GROUP, np.uint8)
        in_fours, first = levels.view(np.int32), np.intp(tile) * rows
        for row in range(min(rows, count - first)):
            own = x[first + row]
            if not are_weights:
                own = _without_outliers(own, outliers[first + row])
            for group in range(depth // GROUP):
                _rotate((rotated, 0), (own, group * GROUP))
                found = _quantise_group(rotated, levels, added)
                scales[tile, group, row], starts[tile, group, row] = found
                for step in range(GROUP // 4):
                    fours[tile, group * (GROUP // 4) + step, row] = in_fours[step]
    return fours, scales, starts, outliers


def _multiply_add(builder: Any, sums: Any, weights: Any, inputs: Any) -> Any:
    """Four products into each lane of 32 bits, which without VNNI holds two sums."""
    if VNNI:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", INTS, sums, weights, inputs)
    factors = (builder.bitcast(vector, BYTES) for vector in (weights, inputs))
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", SHORTS, *factors)
    return builder.bitcast(builder.add(builder.bitcast(sums, SHORTS), pairs), INTS)


def _as_floats(builder: Any, sums: Any) -> Any:
    if not VNNI:
        halves, ones = builder.bitcast(sums, SHORTS), SHORTS([1] * 2 * LANES)
        sums = call(builder, "llvm.x86.avx2.pmadd.wd", INTS, halves, ones)
    return builder.sitofp(sums, FLOATS)


def _emit_tile(builder: Any, rows: int, pointers: list[Any], groups: Any, stride: Any) -> None:
    out, inputs, input_scales, starts, weights, weight_scales, later = pointers
    cells = [(r, c) for r in range(rows) for c in range(0, WIDTH, LANES)]
    sums = {cell: cgutils.alloca_once(builder, INTS) for cell in cells}
    totals = builder.bitcast(cgutils.alloca_once(builder, FLOATS, len(cells)), FLOAT.as_pointer())
    number, steps = groups.type, GROUP // 4

    def place(pointer: Any, index: Any, size: int, further: int = 0) -> Any:
        return builder.gep(builder.gep(pointer, [builder.mul(index, number(size))]), [INT(further)])

    def vector(pointer: Any, kind: Any) -> Any:
        return builder.load(_at(builder, pointer, 0, kind), align=4)

    def target(r: int, c: int) -> Any:
        return _at(builder, place(out, stride, r), c, FLOATS)

    for r, c in cells:  # rows of the output would compete for the same lines of the cache
        builder.store(vector(target(r, c), FLOATS), _at(builder, totals, r * WIDTH + c, FLOATS))
    with cgutils.for_range(builder, groups) as loop:
        group = loop.index
        for r, c in cells:
            builder.store(broadcast(builder, place(starts, group, ROWS, r), INTS), sums[r, c])
        with cgutils.for_range(builder, number(steps)) as inner:
            step = builder.add(builder.mul(group, number(steps)), inner.index)
            coming = builder.bitcast(place(later, step, FETCHED), cgutils.voidptr_t)
            call(builder, "llvm.prefetch.p0", ir.VoidType(), coming, INT(0), INT(2), INT(1))
            for r, c in cells:
                own = vector(place(weights, step, WIDTH, c), INTS)
                four = broadcast(builder, place(inputs, step, ROWS, r), INTS)
                added = _multiply_add(builder, builder.load(sums[r, c]), own, four)
                builder.store(added, sums[r, c])
        for r, c in cells:
            own = vector(place(weight_scales, group, WIDTH, c), FLOATS)
            scaled = builder.fmul(_as_floats(builder, builder.load(sums[r, c])), own)
            scale = broadcast(builder, place(input_scales, group, ROWS, r), FLOATS)
            total = _at(builder, totals, r * WIDTH + c, FLOATS)
            terms = scaled, scale, builder.load(total, align=4)
            builder.store(call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *terms), total)
    for r, c in cells:
        builder.store(vector(place(totals, number(r), WIDTH, c), FLOATS), target(r, c), align=4)


def _tile(typing, out, inputs, scales, starts, weights, weight_scales, later, rows, groups, stride):  # type: ignore[no-untyped-def]
    """Adds a tile of inputs times a panel of weights to `out`, and prefetches from `later`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = _pointers(context, builder, signature, arguments, 7)
        rows, groups, stride = arguments[7:]
        for case in range(1, ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", rows, rows.type(case))):
                _emit_tile(builder, case, pointers, groups, stride)

    arrays = out, inputs, scales, starts, weights, weight_scales, later
    return types.void(*arrays, *[types.intp] * 3), emit


_add_tile = intrinsic(_tile)


@parallel
def _add_product(
    out: Array, inputs: Array, scales: Array, starts: Array, panels: Array, panel_scales: Array
) -> None:
    (tiles, groups, _), (count, width) = scales.shape, out.shape
    tile_size, panel_size = inputs.shape[1] * ROWS, inputs.shape[1] * WIDTH
    blocks = max(1, min(-(-inputs.nbytes // BLOCK_BYTES), tiles // 8))
    for block in range(blocks):
        first, end = block * tiles // blocks, (block + 1) * tiles // blocks
        for own in prange(len(panels)):
            panel = np.intp(own)
            for tile in range(first, end):
                # The first tiles each fetch their share of the next panel.
                share = min(tile - first, WIDTH // FETCHED - 1) * inputs.shape[1] * FETCHED
                _add_tile(
                    (out, tile * ROWS * width + panel * WIDTH),
                    (inputs, tile * tile_size),
                    (scales, tile * groups * ROWS),
                    (starts, tile * groups * ROWS),
                    (panels, panel * panel_size),
                    (panel_scales, panel * groups * WIDTH),
                    (panels, (panel + 1) * panel_size + share),
                    min(ROWS, count - tile * ROWS),
                    groups,
                    width,
                )


class Int8Linear(PackedLinear):
    def __init__(self, *layers: nn.Linear) -> None:
        super().__init__(*layers)
        self.weights = [layer.weight.detach() for layer in layers]
        self.column = lru_cache(KEPT_COLUMNS)(self._column)

    def pack(self, weight: Tensor) -> int:
        self.panels, self.scales, *_ = _quantise(weight.float().numpy(), True)
        return len(self.panels) * WIDTH

    def _column(self, place: int) -> Array:
        return torch.cat([weight[:, place] for weight in self.weights]).float().numpy()

    def add_product(self, out: Array, x: Array, clear: bool) -> None:
        if clear:
            out.fill(0)
        *inputs, outliers = _quantise(np.ascontiguousarray(x), False)
        _add_product(out, *inputs, self.panels, self.scales)
        for row, number in zip(*np.nonzero(outliers >= 0), strict=True):
            place = int(outliers[row, number])
            out[row, : self.width] += x[row, place] * self.column(place)


class BothWays:
    """A frozen layer whose input's gradient is an int8 product too, with the transposed weight."""

    def __init__(self, layer: nn.Linear) -> None:
        transposed = nn.Linear(layer.out_features, layer.in_features, bias=False, device="meta")
        transposed.weight = nn.Parameter(layer.weight.T, requires_grad=False)
        self.forward, self.backward = Int8Linear(layer), Int8Linear(transposed)

    def __call__(self, x: Tensor) -> Tensor:
        y: Tensor = _Product.apply(x, self)
        return y


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: BothWays) -> Tensor:
        context.layer = layer
        return layer.forward(x.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.backward(gradient), None
