"""Whole registers for kernels, which numba does not form from scalar code.

The array that a vector is loaded from gives its kind: eight 64-bit words, four doubles, or eight
doubles if the array is [rows, 2, 4].
LLVM splits it where the processor's registers are narrower.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class _Vector(types.Type):  # type: ignore[misc]
    @property
    def llvm(self) -> Any:
        if self == _WORDS:
            return ir.VectorType(ir.IntType(64), 8)
        return ir.VectorType(ir.DoubleType(), 4 if self == _DOUBLES else 8)


_DOUBLES, _WIDE, _WORDS = map(_Vector, ("portab_doubles", "portab_wide", "portab_words"))
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]])


def _load(typing: Any, array: Any, place: Any) -> Any:
    """The vector at this place, counted in vectors, of a contiguous array."""
    kind = _WORDS if array.dtype != types.float64 else _WIDE if array.ndim == 3 else _DOUBLES

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, kind.llvm), align=8)

    return kind(array, types.intp), generate


def _store(typing: Any, array: Any, place: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, value.llvm)
        builder.store(arguments[2], address, align=8)

    return types.void(array, types.intp, value), generate


def _widen(typing: Any, array: Any, place: Any) -> Any:
    """As `load`, for eight floats or unsigned integers, which become doubles."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow = ir.VectorType(context.get_data_type(array.dtype), 8)
        values = builder.load(_address(context, builder, signature, arguments, narrow), align=1)
        convert = builder.fpext if isinstance(array.dtype, types.Float) else builder.uitofp
        return convert(values, _WIDE.llvm)

    return _WIDE(array, types.intp), generate


def _prefetch(typing: Any, array: Any, place: Any) -> Any:
    """Ask ahead for eight items. Their place, in eights, may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        narrow = ir.VectorType(context.get_data_type(array.dtype), 8)
        address = _address(context, builder, signature, arguments, narrow)
        to_read, into_second_cache, as_data = map(ir.IntType(32), (0, 2, 1))
        given = [builder.bitcast(address, cgutils.voidptr_t), to_read, into_second_cache, as_data]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), given)

    return types.void(array, types.intp), generate


def _repeat(typing: Any, value: Any) -> Any:
    """Eight times a word or a double."""
    kind = _WIDE if value == types.float64 else _WORDS

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = builder.insert_element(kind.llvm(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 8)(None))

    return kind(types.uint64 if kind == _WORDS else value), generate


def _zero_where_equal(typing: Any, values: Any, one: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        are_equal = builder.fcmp_ordered("==", *arguments[1:])
        return builder.select(are_equal, values.llvm(None), arguments[0])

    return values(values, values, values), generate


def _multiply_add(typing: Any, one: Any, other: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[:2], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return total(total, total, total), generate


def _count_bits(typing: Any, words: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(words.llvm, [words.llvm])
        count = cgutils.get_or_insert_function(builder.module, kind, "llvm.ctpop.v8i64")
        return builder.call(count, arguments)

    return words(words), generate


def _operation(instruction: str) -> Callable[..., Any]:
    def typed(typing: Any, one: Any, other: Any) -> Any:
        name = instruction if one == _WORDS else f"f{instruction}"
        return one(one, one), lambda _, builder, __, values: getattr(builder, name)(*values)

    return intrinsic(typed)  # type: ignore[no-any-return]


load, store, widen, prefetch, repeat = map(intrinsic, (_load, _store, _widen, _prefetch, _repeat))
count_bits, multiply_add = map(intrinsic, (_count_bits, _multiply_add))
zero_where_equal = intrinsic(_zero_where_equal)
add, subtract, multiply = map(_operation, ("add", "sub", "mul"))
both, either, differ, shift_down = map(_operation, ("and_", "or_", "xor", "lshr"))
