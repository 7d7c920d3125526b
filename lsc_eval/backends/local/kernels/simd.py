"""What the kernels are built from: a matrix product that stays in registers, sums, and `exp`.

Numba notices a change only in a kernel's own file. After editing this one, delete `__pycache__`.
"""

import logging
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic
from torch import Tensor

from lsc_eval.core.values import Array

log = logging.getLogger(__name__)

FEATURES = binding.get_host_cpu_features()
LANES = 16 if FEATURES.get("avx512f") else 8
NATIVE_BFLOAT16 = bool(FEATURES.get("avx512bf16"))
FLOAT, INT = ir.FloatType(), ir.IntType(32)
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)
LINE = 64  # bytes in a line of the processor's cache
SUMS = 16  # partial sums, on any processor

# Given the freedom, the compiler rounds differently in a new kernel than in one from Numba's cache,
# and int8 makes other samples of that. So nothing in the model's pass may be `reordered`.
_OPTIONS = {"fastmath": False, "error_model": "numpy", "cache": True}
Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]
serial: Compiler = numba.njit(**_OPTIONS)
reordered: Compiler = numba.njit(**_OPTIONS | {"fastmath": {"reassoc", "contract", "nsz"}})
_launching = threading.Lock()


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Explains the wait of a first run."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            log.info("Compiling the CPU kernels, which takes about a minute and is done once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def parallel(function: Callable[..., Any]) -> Callable[..., Any]:
    """One at a time: without OpenMP, Numba ends the process if two models' threads meet in it."""
    compiled = numba.njit(parallel=True, **_OPTIONS)(function)

    def launch(*arguments: Any) -> Any:
        with _launching:
            share_threads()
            return compiled(*arguments)

    return launch


def share_threads() -> int:
    """Use as many threads as torch does. Under OpenMP they are the same threads."""
    wanted = torch.get_num_threads()
    numba.set_num_threads(min(wanted, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != wanted:  # Numba's start overwrites OpenMP's count
        torch.set_num_threads(wanted)
    return numba.get_num_threads()


def as_array(tensor: Tensor) -> Array:
    """The same memory. NumPy has no bfloat16, so that is seen as its bits."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **flags)


def _vector_at(builder: Any, pointer: Any, offset: int) -> Any:
    kind = ir.VectorType(pointer.type.pointee, LANES)
    return builder.bitcast(builder.gep(pointer, [INT(offset)]), kind.as_pointer())


def _load(builder: Any, pointer: Any, offset: int) -> Any:
    vector = builder.load(_vector_at(builder, pointer, offset), align=2)
    if vector.type == FLOATS:
        return vector
    # A bfloat16 is the upper half of a float32.
    return builder.bitcast(builder.shl(builder.zext(vector, INTS), INTS([16] * LANES)), FLOATS)


def broadcast(builder: Any, pointer: Any, kind: Any = FLOATS) -> Any:
    first = builder.insert_element(kind(None), builder.load(pointer), INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, kind.count)(None))


def _emit_tile(builder: Any, rows: int, width: int, matrices: Any, arguments: Any) -> None:
    def row(matrix: Any, number: Any) -> Any:
        start, stride = matrix
        return builder.gep(start, [builder.mul(stride, number)])

    (out, left, right), (depth, later, hurry, clear) = matrices, arguments
    cells = [(r, c) for c in range(0, width, LANES) for r in range(rows)]
    if rows > width // LANES:  # so that the smaller side's operands stay in registers
        cells.sort()
    sums = {cell: cgutils.alloca_once_value(builder, FLOATS(None)) for cell in cells}

    def step(index: Any) -> None:
        source = row(right, index)
        for r, c in cells:
            factor = broadcast(builder, builder.gep(row(left, depth.type(r)), [index]))
            terms = factor, _load(builder, source, c), builder.load(sums[r, c])
            builder.store(call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *terms), sums[r, c])

    # Two steps at a time, since asking twice for a line that is on its way is slow.
    stride = builder.select(hurry, depth.type(2 * width), depth.type(width))
    line, one = LINE // (4 if later.type.pointee == FLOAT else 2), depth.type(1)
    with cgutils.for_range(builder, builder.lshr(depth, one)) as loop:
        coming = row((later, stride), loop.index)
        for column in range(0, 2 * width, line):
            with builder.if_then(hurry if column >= width else cgutils.true_bit):
                address = builder.bitcast(builder.gep(coming, [INT(column)]), cgutils.voidptr_t)
                call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(2), INT(1))
        step(first := builder.shl(loop.index, one))
        step(builder.add(first, one))
    with builder.if_then(builder.trunc(depth, ir.IntType(1))):
        step(builder.sub(depth, one))
    for r, c in cells:
        target = _vector_at(builder, row(out, depth.type(r)), c)
        with builder.if_then(builder.not_(clear)):
            total = builder.fadd(builder.load(target, align=4), builder.load(sums[r, c]))
            builder.store(total, sums[r, c])
        builder.store(builder.load(sums[r, c]), target, align=4)


def tile_product(max_rows: int, width: int) -> Any:
    """Makes `add(out, left, right, rows, depth, later, hurry, clear)`, for use inside a kernel.

    It does out[:rows, :width] += left[:rows, :depth] @ right[:depth, :width] for at most
    `max_rows` rows, or overwrites with `clear`. Each matrix is (array, index of its first element,
    row stride), and `right` may be bfloat16. Meanwhile it prefetches from index `later` of that
    array: as many elements as it reads if in a `hurry`, and else half as many. Numba's own
    vectoriser would not keep the sums in registers.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrices = []
        for kind, matrix in zip(signature.args[:3], arguments, strict=False):
            array, first, stride = cgutils.unpack_tuple(builder, matrix)
            data = context.make_array(kind[0])(context, builder, array).data
            matrices.append((builder.gep(data, [first]), stride))
        rows, depth, later, *flags = arguments[3:]
        later = builder.gep(data, [later])
        count = builder.select(
            builder.icmp_signed("<", rows, rows.type(max_rows)), rows, rows.type(max_rows)
        )
        for case in range(1, max_rows + 1):
            with builder.if_then(builder.icmp_signed("==", count, rows.type(case))):
                _emit_tile(builder, case, width, matrices, (depth, later, *flags))

    def add(typing, out, left, right, rows, depth, later, hurry, clear):  # type: ignore[no-untyped-def]
        return types.void(out, left, right, *[types.intp] * 3, *[types.boolean] * 2), emit

    return intrinsic(add)


def _larger(typing: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, "llvm.maxnum.f32", FLOAT, *arguments, fastmath=("nnan", "nsz"))

    return types.float32(types.float32, types.float32), emit


larger = intrinsic(_larger)  # `max`, in the form that LLVM vectorises


def _fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, "llvm.fmuladd.f32", FLOAT, *arguments)

    return types.float32(*[types.float32] * 3), emit


fused = intrinsic(_fused)  # a * b + c in one instruction


def _sum_halves(typing: Any, values: Any, squared: Any) -> Any:
    """Of each four neighbours, the first two go into one sum and the others into another. The
    values must be contiguous, and those past the last multiple of `SUMS` are left out."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(values)(context, builder, arguments[0])
        kind = ir.VectorType(FLOAT, SUMS)
        vectors = builder.bitcast(array.data, kind.as_pointer())
        sums = cgutils.alloca_once_value(builder, kind(None))
        with cgutils.for_range(builder, builder.udiv(array.nitems, array.nitems.type(SUMS))) as at:
            own = builder.load(builder.gep(vectors, [at.index]), align=4)
            terms = own, builder.select(arguments[1], own, kind([1.0] * SUMS)), builder.load(sums)
            builder.store(call(builder, f"llvm.fmuladd.v{SUMS}f32", kind, *terms), sums)
        found = builder.load(sums)
        for step in (8, 4, 1):
            partners = ir.VectorType(INT, SUMS)([i ^ step for i in range(SUMS)])
            found = builder.fadd(found, builder.shuffle_vector(found, found, partners))
        halves = [builder.extract_element(found, INT(lane)) for lane in (0, 2)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.float32, 2)(values, types.boolean), emit


sum_halves = intrinsic(_sum_halves)


@serial
def total(values: Array, squared: bool) -> Any:
    """Of contiguous values or their squares, in a fixed order."""
    first, second = sum_halves(values, squared)
    for i in range(len(values) - len(values) % SUMS, len(values)):
        second += values[i] * values[i] if squared else values[i]
    return first + second


@serial
def exp(x: np.float32) -> Any:
    """e^x for x <= 0, to float32's precision, in operations that vectorise. 0 below -80."""
    f = np.float32
    twos = np.floor(fused(x, f(1.442695041), f(0.5)))
    r = fused(twos, f(-0.6931471806), x)
    series = fused(r, fused(r, fused(r, f(1 / 5040), f(1 / 720)), f(1 / 120)), f(1 / 24))
    series = fused(r, fused(r, fused(r, fused(r, series, f(1 / 6)), f(1 / 2)), f(1)), f(1))
    power = np.int32((np.int32(larger(twos, f(-126))) + 127) << 23).view(np.float32)
    return f(0) if x < f(-80) else series * power


@serial
def exponentiate(values: Array, scale: np.float32) -> Any:
    """Softmax of `values * scale` in place, but for the division by the sum, which it returns."""
    top = values[0]
    for i in range(len(values)):
        top = larger(top, values[i])
    for i in range(len(values)):
        values[i] = exp((values[i] - top) * scale)
    return total(values, False)
