"""Short vectors of singles, with +, - and *, for kernels. LLVM maps them to whatever SIMD the processor has.

Numba vectorises simple loops by itself, but cannot keep a tile of sums in registers, as matrix products need.
Nothing here checks bounds or runs outside a kernel.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any  # exists only in compiled code


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(_LanesType)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.count))


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def _(_: Any) -> Any:
        return lambda first, second: first if isinstance(first, _LanesType) and first == second else None

    @lower_builtin(operation, _LanesType, _LanesType)
    def _(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return getattr(builder, instruction)(*given, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.isub, "fsub")
_define(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, given: Any, element: Any) -> Any:
    first = context.make_array(signature.args[0])(context, builder, given[0]).data
    return builder.bitcast(builder.gep(first, [given[1]]), element.as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """array[index : index + count]. A load from a read-only array may move out of its loop."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        lanes = builder.load(_address(context, builder, signature, given, vector), align=4)
        if not array.mutable:
            lanes.set_metadata("invariant.load", builder.module.add_metadata([]))
        return lanes

    return _LanesType(count.literal_value)(array, types.intp, count), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, array: Any, index: Any, count: Any) -> Any:
    """array[index], `count` times."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        single = builder.load(_address(context, builder, signature, given, ir.VectorType(ir.FloatType(), 1)), align=4)
        return _repeated(builder, single, count.literal_value)

    return _LanesType(count.literal_value)(array, types.intp, count), emit


def _repeated(builder: Any, single: Any, count: int) -> Any:
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), count)(None))


@intrinsic
def scaled(_: Any, lanes: Any, factor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        single = builder.bitcast(given[1], ir.VectorType(ir.FloatType(), 1))
        return builder.fmul(given[0], _repeated(builder, single, lanes.count))

    return lanes(lanes, types.float32), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """array[index : index + len(lanes)] = lanes"""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, signature, given, given[2].type), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda _, builder, __, given: builder.select(builder.fcmp_ordered(">", *given), *given)


@intrinsic
def negative_part(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pair = given[0].type(None), given[0]
        return builder.select(builder.fcmp_ordered("<", *pair), *pair)

    return lanes(lanes), emit
