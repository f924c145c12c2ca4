"""Short fixed-width vectors for numba kernels.

numba vectorises only long loops over memory. The forest's inner loops are short and keep their state in
registers, so they name their vectors outright. LLVM maps these to whatever the processor has. Operators work
lane by lane, and a plain number on the right stands for itself in every lane. Nothing checks bounds.

numba's cache does not see edits here: after one, delete this folder's `__pycache__`.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

# Untyped, because callers do not pass the typing context that each definition takes first.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    """The numba type of `width` signed integers, floats or booleans."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _shuffled(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(picks))(picks))


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    number = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(ir.Undefined), number, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * lanes.width)


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, lanes: Lanes) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), context.get_value_type(lanes).as_pointer())


def _compare(builder: Any, dtype: Any, symbol: str, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if isinstance(dtype, types.Float) else builder.icmp_signed
    return compare(symbol, left, right)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """`array[start : start + width]` of a contiguous array. The width is a constant."""
    lanes = Lanes(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], lanes), align=1)

    return lanes(array, types.intp, width), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write the lanes to a contiguous array of their type, from `start` on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], lanes), align=1)

    return types.void(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def full(_: Any, width: Any, number: Any) -> Any:
    """One number in every lane."""
    lanes = Lanes(number, width.literal_value)
    return lanes(width, number), lambda context, builder, _, values: _spread(
        context, builder, values[1], number, lanes
    )


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """As in numpy. `otherwise` must be lanes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(values[0], _spread(context, builder, values[1], chosen, otherwise), values[2])

    return otherwise(mask, chosen, otherwise), emit


@intrinsic
def as_float(_: Any, lanes: Any) -> Any:
    """The low 32 bits of integer lanes, as float32."""
    result = Lanes(types.float32, lanes.width)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        low = builder.trunc(values[0], ir.VectorType(ir.IntType(32), lanes.width))
        return builder.sitofp(low, context.get_value_type(result))

    return result(lanes), emit


@intrinsic
def smallest(_: Any, lanes: Any) -> Any:
    """The minimum over the lanes, whose number is a power of two."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector, half = values[0], lanes.width // 2
        while half:
            other = _shuffled(builder, vector, [lane ^ half for lane in range(lanes.width)])
            vector = builder.select(_compare(builder, lanes.dtype, "<", other, vector), other, vector)
            half //= 2
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.dtype(lanes), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest set bit of a non-zero int64."""
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(
        values[0], ir.IntType(1)(1)
    )


def _define(function: Any, instruction: str) -> None:
    comparison = not instruction.isalpha() and instruction != "and_"

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            other = _spread(context, builder, values[1], right, left)
            if comparison:
                return _compare(builder, left.dtype, instruction, values[0], other)
            prefix = "f" if isinstance(left.dtype, types.Float) else ""
            return getattr(builder, prefix + instruction)(values[0], other)

        return (Lanes(types.boolean, left.width) if comparison else left)(left, right), emit

    @overload(function)
    def _(left: Any, right: Any) -> Any:
        def on_lanes(left: Any, right: Any) -> Any:
            return apply(left, right)

        return on_lanes if isinstance(left, Lanes) else None


for _function, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.and_: "and_",
    operator.rshift: "ashr",
    operator.lt: "<",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
}.items():
    _define(_function, _instruction)
