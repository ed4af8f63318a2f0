"""A value type of eight doubles for compiled code, which LLVM maps to the machine's vector unit.

The loops of a tree walk are too short for automatic vectorisation, so they are written with these
values directly. Arithmetic and comparisons work lane by lane, and a plain number stands for itself
in every lane. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial

LANES = 8
Lanes: TypeAlias = Any

# Relative errors of `exp2`, with and without `precise`.
PRECISE_EXP_ERROR, QUICK_EXP_ERROR = 4e-15, 6e-11

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS = 52


class _VectorType(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


_lanes, _mask = _VectorType("Lanes"), _VectorType("Mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        bits = ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, kind, _DOUBLES if kind == _lanes else bits)


def _constant(value: float, kind: Any = _DOUBLES) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _widen(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with every plain number copied to all lanes."""

    def widen(kind: Any, value: Any) -> Any:
        if not isinstance(kind, types.Number):
            return value
        number = context.cast(builder, value, kind, types.float64)
        first = builder.insert_element(_constant(0.0), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _constant(0, _INDICES))

    return [widen(kind, value) for kind, value in zip(signature.args, arguments, strict=True)]


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: emit(
        builder, *_widen(context, builder, signature, arguments)
    )


def _define(operation: Any, operand: _VectorType, result: Any, emit: Callable[..., Any]) -> None:
    type_callable(operation)(lambda _: lambda a, b: result if operand in (a, b) else None)
    for pair in ((_VectorType,) * 2, (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(operation, *pair)(_lanewise(emit))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _operation, _emit in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.imul: ir.IRBuilder.fmul,
}.items():
    _define(_operation, _lanes, _lanes, _emit)
for _operation, _symbol in {
    operator.lt: "<",
    operator.gt: ">",
    operator.le: "<=",
    operator.eq: "==",
}.items():
    _define(_operation, _lanes, _mask, _comparison(_symbol))
_define(operator.and_, _mask, _mask, ir.IRBuilder.and_)


def _extreme(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _DOUBLES.as_pointer())


def _is_plain_doubles(array: Any) -> bool:
    return bool(array.dtype == types.float64 and array.layout == "C")


def _function(definition: Callable[..., Any]) -> Callable[..., Lanes]:
    """Make a definition, which maps argument types to (signature, code), callable when compiled."""
    function: Callable[..., Lanes] = intrinsic(definition)
    return function


@_function
def load(_: Any, array: Any, offset: Any) -> Any:
    """Eight consecutive values, from `offset` in the flattened array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=8)

    return (_lanes(array, types.intp), emit) if _is_plain_doubles(array) else None


@_function
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return (types.void(array, types.intp, _lanes), emit) if _is_plain_doubles(array) else None


@_function
def broadcast(_: Any, number: Any) -> Any:
    return _lanes(number), _lanewise(lambda builder, value: value)


@_function
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), _lanewise(lambda builder, x, y: _extreme(builder, ">", x, y))


@_function
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), _lanewise(lambda builder, x, y: _extreme(builder, "<", x, y))


@_function
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    return _lanes(mask, if_true, if_false), _lanewise(ir.IRBuilder.select)


@_function
def any_lane(_: Any, mask: Any) -> Any:
    def emit(builder: Any, bits: Any) -> Any:
        word = builder.bitcast(bits, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", word, word.type(0))

    return types.boolean(mask), _lanewise(emit)


@_function
def lane(_: Any, value: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float64(value, types.intp), emit


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        for step in (LANES >> shift for shift in range(1, LANES.bit_length())):
            swap = ir.Constant(_INDICES, [index ^ step for index in range(LANES)])
            value = combine(builder, value, builder.shuffle_vector(value, value, swap))
        return builder.extract_element(value, ir.IntType(32)(0))

    return _lanewise(emit)


@_function
def lane_sum(_: Any, value: Any) -> Any:
    return types.float64(value), _reduction(ir.IRBuilder.fadd)


@_function
def lane_max(_: Any, value: Any) -> Any:
    return types.float64(value), _reduction(lambda builder, a, b: _extreme(builder, ">", a, b))


def _power_of_two(builder: Any, exponent: Any, degree: int) -> Any:
    # Adding this number rounds to an integer, and leaves that integer in the lowest bits.
    rounder = _constant(1.5 * 2.0**_MANTISSA_BITS)
    rounded = builder.fadd(exponent, rounder)
    fraction = builder.fsub(exponent, builder.fsub(rounded, rounder))
    series = Chebyshev.interpolate(np.exp2, degree, [-0.5, 0.5]).convert(kind=Polynomial)
    value = _constant(float(series.coef[-1]))
    for coefficient in series.coef[-2::-1]:
        value = builder.fadd(builder.fmul(value, fraction), _constant(float(coefficient)))
    shift = builder.shl(builder.bitcast(rounded, _WORDS), _constant(_MANTISSA_BITS, _WORDS))
    return builder.bitcast(builder.add(builder.bitcast(value, _WORDS), shift), _DOUBLES)


@_function
def exp2(_: Any, exponent: Any, precise: Any) -> Any:
    """``2 ** exponent``, with the exponent held within 500 so that nothing later is subnormal."""

    def emit(builder: Any, power: Any, is_precise: Any) -> Any:
        power = _extreme(builder, ">", power, _constant(-500.0))
        power = _extreme(builder, "<", power, _constant(500.0))
        result = cgutils.alloca_once(builder, _DOUBLES)
        with builder.if_else(is_precise, likely=False) as branches:
            for branch, degree in zip(branches, (11, 7), strict=True):
                with branch:
                    builder.store(_power_of_two(builder, power, degree), result)
        return builder.load(result)

    return _lanes(exponent, types.boolean), _lanewise(emit)


@_function
def exp2_above(_: Any, exponent: Any) -> Any:
    """Up to 7% above ``2 ** exponent``, and zero below 2 ** -1023.

    The bits of a double, read as an integer, interpolate its logarithm linearly.
    """

    def emit(builder: Any, power: Any) -> Any:
        biased = _extreme(builder, ">", builder.fadd(power, _constant(1023.0)), _constant(0.0))
        biased = _extreme(builder, "<", biased, _constant(2000.0))
        bits = builder.fptosi(builder.fmul(biased, _constant(2.0**_MANTISSA_BITS)), _WORDS)
        return builder.bitcast(bits, _DOUBLES)

    return _lanes(exponent), _lanewise(emit)


@_function
def log2_above(_: Any, positive: Any) -> Any:
    """Up to 0.09 above ``log2(positive)``; see `exp2_above`."""

    def emit(builder: Any, value: Any) -> Any:
        bits = builder.sitofp(builder.bitcast(value, _WORDS), _DOUBLES)
        biased = builder.fmul(bits, _constant(2.0**-_MANTISSA_BITS))
        return builder.fsub(biased, _constant(1023.0 - 0.0861))

    return _lanes(positive), _lanewise(emit)
