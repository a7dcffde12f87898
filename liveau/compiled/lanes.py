"""Blocks of singles that stay in the processor's vector registers, with +, - and *, for kernels.

Numba vectorises simple loops by itself, but cannot keep a tile of sums in registers, as matrix products need.
A block is one row of values or several. As in NumPy, one row combines with each of many.
Blocks exist only in kernels. Nothing checks their bounds, and every size must be a constant.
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

from liveau.compiled import inner_kernel

Lanes = Any  # exists only in compiled code


def _processor_features() -> list[str]:
    """Of the processor that Numba compiles for, which its settings can change. Only x86's matter here."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not numba.config.ENABLE_AVX:
        return []
    chosen = numba.config.CPU_FEATURES
    return str(binding.get_host_cpu_features().flatten() if chosen is None else chosen).split(",")


HAS_AVX512, _HAS_AVX2 = (feature in _processor_features() for feature in ("+avx512bw", "+avx2"))
VECTOR = 16 if HAS_AVX512 else 8  # singles
_LINE = 64  # bytes


def aligned(values: NDArray[Any], *, writeable: bool = False) -> NDArray[Any]:
    """A copy of a flat array that starts on a cache line, since a vector that straddles two costs two loads."""
    spare = np.empty(values.nbytes + _LINE, np.uint8)
    copy = spare[-spare.ctypes.data % _LINE :][: values.nbytes].view(values.dtype)
    copy[:], copy.flags.writeable = values, writeable
    return copy


@inner_kernel
def whole(count: int, unit: int) -> int:
    """`count`, rounded up to a multiple of `unit`."""
    return -(-count // unit) * unit


def widened(values: NDArray[Any], width: int) -> NDArray[Any]:
    """A matrix with zeros after each row, up to this width."""
    if values.shape[-1] == width:
        return values
    return np.concatenate([values, np.zeros((*values.shape[:-1], width - values.shape[-1]), np.float32)], axis=-1)


def grouped(rows: NDArray[Any], width: int) -> NDArray[Any]:
    """The first `width` columns of every row, then the next ones, in the order in which a kernel reads them."""
    columns = whole(rows.shape[1], width)
    return widened(rows, columns).reshape(len(rows), columns // width, width).swapaxes(0, 1).ravel()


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


def _picked(builder: Any, *vectors: Any, among: range) -> Any:
    """Some lanes of one vector, or of two end to end."""
    return builder.shuffle_vector(vectors[0], vectors[-1], _integers(32, len(among))(list(among)))


def _rows(builder: Any, block: Any) -> list[Any]:
    return [builder.extract_value(block, row) for row in range(block.type.count)]


def _call(builder: Any, name: str, result: Any, *given: Any) -> Any:
    """One of LLVM's own functions."""
    declared = builder.module.globals.get(name)
    return builder.call(
        declared or ir.Function(builder.module, ir.FunctionType(result, [v.type for v in given]), name), given
    )


def _rounded(builder: Any, row: Any) -> Any:
    width = row.type.count
    return builder.fptosi(_call(builder, f"llvm.rint.v{width}f32", row.type, row), _integers(32, width))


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


@intrinsic(prefer_literal=True)
def zeros(_: Any, rows: Any, width: Any) -> Any:
    block = _Block(rows.literal_value, width.literal_value)
    return block(rows, width), lambda context, *_: context.get_constant_null(block)


@intrinsic
def summed(_: Any, block: Any) -> Any:
    """The sum of a block's rows, whose number is a power of two."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        rows = _rows(builder, given[0])
        while len(rows) > 1:
            rows = [builder.fadd(a, b) for a, b in zip(rows[::2], rows[1::2], strict=True)]
        return _joined(builder, rows)

    return _Block(1, block.width)(block), emit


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
    """array[index : index + width], as singles. A load from a read-only array may move out of its loop."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), width.literal_value)
        addresses = (builder.bitcast(at, stored.as_pointer()) for at in _addresses(context, builder, signature, given))
        rows = [builder.load(at, align=array.dtype.bitwidth // 8) for at in addresses]
        for row in rows if not array.mutable else []:
            row.set_metadata("invariant.load", builder.module.add_metadata([]))
        if array.dtype != types.float32:
            rows = [
                (builder.sitofp if array.dtype.signed else builder.uitofp)(row, _vector(stored.count)) for row in rows
            ]
        return _joined(builder, rows)

    return _signature(array, where, width), emit


@intrinsic(prefer_literal=True)
def load_pixels(_: Any, image: Any, where: Any, channels: Any, skipped: Any) -> Any:
    """Two neighbouring pixels from each of these places in an array of bytes: two blocks, with a row per channel.

    It reads two more bytes than those, and `skipped` of them come before the pixels.
    """
    count, depth, first = len(where), channels.literal_value, skipped.literal_value
    size = 2 * depth + 2

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        words = _integers(8 * size, count)(None)
        for place, address in enumerate(_addresses(context, builder, signature, given)):
            word = builder.load(builder.bitcast(address, words.type.element.as_pointer()), align=1)
            words = builder.insert_element(words, word, ir.IntType(32)(place))
        values = builder.bitcast(words, _integers(8, size * count))
        picked = (_picked(builder, values, among=range(first + at, size * count, size)) for at in range(2 * depth))
        rows = [builder.uitofp(row, _vector(count)) for row in picked]
        return _joined(builder, [_joined(builder, rows[:depth]), _joined(builder, rows[depth:])])

    return types.UniTuple(_Block(depth, count), 2)(image, where, channels, skipped), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, array: Any, where: Any, width: Any) -> Any:
    """array[index], `width` times."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        singles = map(builder.load, _addresses(context, builder, signature, given))
        return _joined(builder, (_repeated(builder, single, width.literal_value) for single in singles))

    return _signature(array, where, width), emit


@intrinsic
def store(_: Any, array: Any, where: Any, block: Any) -> Any:
    """array[index : index + width] = row. In an array of integers the values are rounded, and must fit."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        for place, address in enumerate(_addresses(context, builder, signature, given)):
            row = builder.extract_value(given[2], place)
            if array.dtype != types.float32:
                row = builder.trunc(_rounded(builder, row), _integers(array.dtype.bitwidth, block.width))
            builder.store(row, builder.bitcast(address, row.type.as_pointer()), align=array.dtype.bitwidth // 8)

    return types.void(array, where if isinstance(where, types.BaseTuple) else types.intp, block), emit


@intrinsic
def prefetch(_: Any, array: Any, where: Any) -> Any:
    """Start bringing array[index] into the cache. The index may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        (address,), read_keep_data = _addresses(context, builder, signature, given), map(ir.IntType(32), (0, 3, 1))
        _call(
            builder,
            "llvm.prefetch.p0",
            ir.VoidType(),
            builder.bitcast(address, ir.IntType(8).as_pointer()),
            *read_keep_data,
        )

    return types.void(array, types.intp), emit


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
PACKED: type[np.generic] = np.int16 if _HAS_AVX2 else np.float32
LARGEST_PACKED = 32767


def packed_matrix(first_sums: NDArray[np.floating], rows: NDArray[np.floating]) -> NDArray[np.float32]:
    """For `add_products`: a row of sums to start from, then an even number of rows of factors, packed in pairs."""
    if PACKED_PER_LANE == 1:
        return np.vstack([first_sums, rows], dtype=np.float32)
    pairs = np.stack([rows[::2], rows[1::2]], axis=2).round().astype(np.int16)
    return np.vstack([first_sums.round().astype(np.int32), pairs.view(np.int32)[..., 0]]).view(np.float32)


@intrinsic
def packed(_: Any, block: Any) -> Any:
    """A block as packed factors, rounded and limited to their range."""

    def narrowed(builder: Any, row: Any) -> Any:
        row, kind = _rounded(builder, row), _integers(32, block.width)
        for limit, value in ("smin", LARGEST_PACKED), ("smax", -LARGEST_PACKED - 1):
            row = _call(builder, f"llvm.{limit}.v{block.width}i32", kind, row, kind([value] * block.width))
        return builder.bitcast(builder.trunc(row, _integers(16, block.width)), _vector(block.width // 2))

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        if PACKED_PER_LANE == 1:
            return given[0]
        return _joined(builder, (narrowed(builder, row) for row in _rows(builder, given[0])))

    return _Block(block.rows, block.width // PACKED_PER_LANE)(block), emit


def add_products(sums: Lanes, first: Lanes, second: Lanes) -> Lanes:
    """sums + first * second, for packed factors."""


def _add_pair_products(builder: Any, sums: Any, first: Any, second: Any) -> Any:
    instruction = "llvm.x86.avx512.pmaddw.d.512" if HAS_AVX512 else "llvm.x86.avx2.pmadd.wd"

    parts = []  # the instruction takes one register at a time
    for start in range(0, sums.type.count, VECTOR):
        total, *factors = (_picked(builder, row, among=range(start, start + VECTOR)) for row in (sums, first, second))
        pairs, kind = [builder.bitcast(row, _integers(16, 2 * VECTOR)) for row in factors], _integers(32, VECTOR)
        parts.append(builder.add(builder.bitcast(total, kind), _call(builder, instruction, kind, *pairs)))
    while len(parts) > 1:
        parts = [
            _picked(builder, a, b, among=range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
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
        kind = _integers(32, sums.width)
        return _joined(
            builder, (builder.sitofp(builder.bitcast(row, kind), row.type) for row in _rows(builder, given[0]))
        )

    return sums(sums), emit
