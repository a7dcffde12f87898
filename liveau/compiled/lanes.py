"""Blocks of singles that stay in the processor's vector registers, with +, - and *, for kernels.

Numba vectorises simple loops by itself, but cannot keep a tile of sums in registers, as matrix products need.
A block is one row of values or several. As in NumPy, one row combines with each of many.
Nothing here checks bounds or runs outside a kernel, and every size must be a constant.
"""

import operator
import platform
from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Lanes = Any  # exists only in compiled code


def _processor_features() -> list[str]:
    """Of the processor that Numba compiles for, which its settings can change. Only x86's matter here."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not numba.config.ENABLE_AVX:
        return []
    chosen = numba.config.CPU_FEATURES
    return str(binding.get_host_cpu_features().flatten() if chosen is None else chosen).split(",")


HAS_AVX512, _HAS_AVX2 = (feature in _processor_features() for feature in ("+avx512bw", "+avx2"))
VECTOR = 16 if HAS_AVX512 else 8  # singles


class _Block(types.Type):
    def __init__(self, rows: int, width: int) -> None:
        self.rows, self.width = rows, width
        super().__init__(f"Lanes({rows}, {width})")


@register_model(_Block)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, block: _Block) -> None:
        super().__init__(manager, block, ir.ArrayType(_vector(block.width), block.rows))


def _vector(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


def _integers(bits: int, width: int) -> Any:
    return ir.VectorType(ir.IntType(bits), width)


def _joined(builder: Any, rows: Iterable[Any]) -> Any:
    rows = list(rows)
    block = ir.ArrayType(rows[0].type, len(rows))(None)
    for place, row in enumerate(rows):
        block = builder.insert_value(block, row, place)
    return block


def _repeated(builder: Any, single: Any, width: int) -> Any:
    vector = builder.bitcast(single, _vector(1))
    return builder.shuffle_vector(vector, vector, _integers(32, width)(None))


def _rows(builder: Any, block: Any) -> list[Any]:
    return [builder.extract_value(block, row) for row in range(block.type.count)]


# Arithmetic


def _define(operation: Any, on_rows: Callable[..., Any]) -> None:
    """Let `operation` take a block and further blocks or singles. `on_rows` writes the instructions for one row."""

    @type_callable(operation)
    def _(_: Any) -> Any:
        def result(first: Any, second: Any, third: Any = types.float32) -> Any:
            blocks = [given for given in (first, second, third) if given != types.float32]
            if isinstance(first, _Block) and all(isinstance(block, _Block) for block in blocks):
                return _Block(max(block.rows for block in blocks), first.width)
            return None

        return result

    @lower_builtin(operation, _Block, types.VarArg(types.Any))
    def _(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        rows, width = signature.return_type.rows, signature.return_type.width

        def row(value: Any, place: int) -> Any:
            if isinstance(value.type, ir.ArrayType):
                return builder.extract_value(value, place % value.type.count)
            return _repeated(builder, value, width)

        return _joined(builder, (on_rows(builder, *(row(value, at) for value in given)) for at in range(rows)))


for _operation in operator.add, operator.iadd:
    _define(_operation, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
for _operation in operator.sub, operator.isub:
    _define(_operation, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))


def larger(first: Lanes, second: Lanes) -> Lanes:
    """numpy.maximum"""


def smaller(first: Lanes, second: Lanes) -> Lanes:
    """numpy.minimum"""


_define(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(smaller, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


# Memory. `where` is an index, for one row, or a tuple of indices, for a row at each.


def _addresses(context: Any, builder: Any, signature: Any, given: Any) -> list[Any]:
    (array, where), (values, indices) = signature.args[:2], given[:2]
    first = context.make_array(array)(context, builder, values).data
    if isinstance(where, types.BaseTuple):
        return [builder.gep(first, [builder.extract_value(indices, row)]) for row in range(len(where))]
    return [builder.gep(first, [indices])]


def _signature(array: Any, where: Any, width: Any) -> Any:
    several = isinstance(where, types.BaseTuple)
    return _Block(len(where) if several else 1, width.literal_value)(array, where if several else types.intp, width)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, where: Any, width: Any) -> Any:
    """array[index : index + width]. A load from a read-only array may move out of its loop."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pointer = _vector(width.literal_value).as_pointer()
        rows = [
            builder.load(builder.bitcast(at, pointer), align=4) for at in _addresses(context, builder, signature, given)
        ]
        for row in rows if not array.mutable else []:
            row.set_metadata("invariant.load", builder.module.add_metadata([]))
        return _joined(builder, rows)

    return _signature(array, where, width), emit


@intrinsic(prefer_literal=True)
def load_bytes(_: Any, array: Any, where: Any, width: Any) -> Any:
    """array[index : index + width] of an array of uint8, as singles."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pointer, singles = _integers(8, width.literal_value).as_pointer(), _vector(width.literal_value)
        rows = (
            builder.load(builder.bitcast(at, pointer), align=1) for at in _addresses(context, builder, signature, given)
        )
        return _joined(builder, (builder.uitofp(row, singles) for row in rows))

    return _signature(array, where, width), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, array: Any, where: Any, width: Any) -> Any:
    """array[index], `width` times."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        singles = map(builder.load, _addresses(context, builder, signature, given))
        return _joined(builder, (_repeated(builder, single, width.literal_value) for single in singles))

    return _signature(array, where, width), emit


@intrinsic
def store(_: Any, array: Any, where: Any, block: Any) -> Any:
    """array[index : index + width] = row"""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        for place, address in enumerate(_addresses(context, builder, signature, given)):
            row = builder.extract_value(given[2], place)
            builder.store(row, builder.bitcast(address, row.type.as_pointer()), align=4)

    return types.void(array, where if isinstance(where, types.BaseTuple) else types.intp, block), emit


@intrinsic(prefer_literal=True)
def spaced(_: Any, first: Any, step: Any, count: Any) -> Any:
    """The indices first, first + step, ... of `count` rows."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        steps = (builder.mul(given[1], given[1].type(row)) for row in range(count.literal_value))
        return _joined(builder, (builder.add(given[0], offset) for offset in steps))

    return types.UniTuple(types.intp, count.literal_value)(types.intp, types.intp, count), emit


@intrinsic(prefer_literal=True)
def listed(_: Any, table: Any, first: Any, shift: Any, count: Any) -> Any:
    """The indices table[first : first + count] + shift."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        (start,) = _addresses(context, builder, signature, given)
        entries = (builder.load(builder.gep(start, [given[1].type(row)])) for row in range(count.literal_value))
        return _joined(builder, (builder.add(builder.sext(entry, given[2].type), given[2]) for entry in entries))

    return types.UniTuple(types.intp, count.literal_value)(table, types.intp, types.intp, count), emit


# Packed numbers. x86 multiplies 16-bit integers twice as fast as singles, so there a lane holds two of them, or their
# products' 32-bit sum. Other processors gain nothing by that: there a lane stays one single, and nothing is rounded.

PACKED_PER_LANE = 2 if _HAS_AVX2 else 1
_LARGEST_PACKED = 32767


def packed_matrix(first_sums: NDArray[np.floating], rows: NDArray[np.floating]) -> NDArray[np.float32]:
    """For `add_products`: a row of sums to start from, then an even number of rows of factors, packed in pairs."""
    if PACKED_PER_LANE == 1:
        return np.vstack([first_sums, rows], dtype=np.float32)
    pairs = np.stack([rows[::2], rows[1::2]], axis=2).round().astype(np.int16)
    return np.vstack([first_sums.round().astype(np.int32), pairs.view(np.int32)[..., 0]]).view(np.float32)


def _call(builder: Any, name: str, result: Any, *given: Any) -> Any:
    """One of LLVM's own functions."""
    declared = builder.module.globals.get(name)
    return builder.call(
        declared or ir.Function(builder.module, ir.FunctionType(result, [v.type for v in given]), name), given
    )


@intrinsic
def packed(_: Any, block: Any) -> Any:
    """A row of values as packed factors, rounded and limited to their range."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        if PACKED_PER_LANE == 1:
            return given[0]
        (row,), whole = _rows(builder, given[0]), _integers(32, block.width)
        row = builder.fptosi(_call(builder, f"llvm.rint.v{block.width}f32", row.type, row), whole)
        for limit, value in ("smin", _LARGEST_PACKED), ("smax", -_LARGEST_PACKED - 1):
            row = _call(builder, f"llvm.{limit}.v{block.width}i32", whole, row, whole([value] * block.width))
        return _joined(
            builder, [builder.bitcast(builder.trunc(row, _integers(16, block.width)), _vector(block.width // 2))]
        )

    return _Block(1, block.width // PACKED_PER_LANE)(block), emit


def add_products(sums: Lanes, first: Lanes, second: Lanes) -> Lanes:
    """sums + first * second, for packed factors."""


def _add_pair_products(builder: Any, sums: Any, first: Any, second: Any) -> Any:
    instruction = "llvm.x86.avx512.pmaddw.d.512" if HAS_AVX512 else "llvm.x86.avx2.pmadd.wd"

    def lanes(*vectors: Any, among: range) -> Any:
        return builder.shuffle_vector(vectors[0], vectors[-1], _integers(32, len(among))(list(among)))

    parts = []  # the instruction takes one register at a time
    for start in range(0, sums.type.count, VECTOR):
        total, *factors = (lanes(row, among=range(start, start + VECTOR)) for row in (sums, first, second))
        pairs, whole = [builder.bitcast(row, _integers(16, 2 * VECTOR)) for row in factors], _integers(32, VECTOR)
        parts.append(builder.add(builder.bitcast(total, whole), _call(builder, instruction, whole, *pairs)))
    while len(parts) > 1:
        parts = [lanes(a, b, among=range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return builder.bitcast(parts[0], sums.type)


def _add_single_products(builder: Any, sums: Any, first: Any, second: Any) -> Any:
    return builder.fadd(sums, builder.fmul(first, second, flags=["contract"]), flags=["contract"])


_define(add_products, _add_pair_products if PACKED_PER_LANE == 2 else _add_single_products)


@intrinsic
def unpacked(_: Any, sums: Any) -> Any:
    """The sums of `add_products` as singles."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        if PACKED_PER_LANE == 1:
            return given[0]
        whole = _integers(32, sums.width)
        return _joined(
            builder, (builder.sitofp(builder.bitcast(row, whole), row.type) for row in _rows(builder, given[0]))
        )

    return sums(sums), emit
