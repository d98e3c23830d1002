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


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: _Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, kind.llvm.as_pointer()), [arguments[1]])


def _load(typing: Any, array: Any, place: Any) -> Any:
    """The vector at this place, counted in vectors, of a contiguous array."""
    kind = _WORDS if array.dtype != types.float64 else _WIDE if array.ndim == 3 else _DOUBLES

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, kind), align=8)

    return kind(array, types.intp), generate


def _store(typing: Any, array: Any, place: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, value)
        builder.store(arguments[2], address, align=8)

    return types.void(array, types.intp, value), generate


def _repeat(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = builder.insert_element(_WORDS.llvm(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 8)(None))

    return _WORDS(types.uint64), generate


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


load, store, repeat, count_bits = map(intrinsic, (_load, _store, _repeat, _count_bits))
add, subtract, both, either, differ = map(_operation, ("add", "sub", "and_", "or_", "xor"))
