"""Blocks of singles that stay in the processor's vector registers, with +, - and *, for kernels.

Numba vectorises simple loops by itself, but cannot keep a tile of sums in registers, as matrix products need.
A block is one row of values or several. As in NumPy, one row combines with each of many.
Nothing here checks bounds or runs outside a kernel, and every size must be a constant.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any  # exists only in compiled code

_FEATURES = numba.config.CPU_FEATURES  # set when Numba is told to compile for another processor than this one
HAS_AVX512 = "+avx512f" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)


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


def _joined(builder: Any, rows: Iterable[Any]) -> Any:
    rows = list(rows)
    block = ir.ArrayType(rows[0].type, len(rows))(None)
    for place, row in enumerate(rows):
        block = builder.insert_value(block, row, place)
    return block


def _repeated(builder: Any, single: Any, width: int) -> Any:
    vector = builder.bitcast(single, _vector(1))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), width)(None))


# Arithmetic


def _define(operation: Any, on_rows: Callable[[Any, Any, Any], Any]) -> None:
    """Let `operation` take two blocks, or a block and a number."""

    @type_callable(operation)
    def _(_: Any) -> Any:
        def result(first: Any, second: Any) -> Any:
            if isinstance(first, _Block) and isinstance(second, _Block):
                return _Block(max(first.rows, second.rows), first.width)
            return first if isinstance(first, _Block) and second == types.float32 else None

        return result

    @lower_builtin(operation, _Block, _Block)
    @lower_builtin(operation, _Block, types.float32)
    def _(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        rows, width = signature.return_type.rows, signature.return_type.width

        def row(value: Any, place: int) -> Any:
            if isinstance(value.type, ir.ArrayType):
                return builder.extract_value(value, place % value.type.count)
            return _repeated(builder, value, width)

        return _joined(builder, (on_rows(builder, row(given[0], at), row(given[1], at)) for at in range(rows)))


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
