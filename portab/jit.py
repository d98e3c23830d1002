"""Compile kernels with numba, and cache them wherever that is safe on a shared cluster."""

import contextlib
import hashlib
import inspect
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
from numba.core import caching

from portab.cache import cache_directory

Function = TypeVar("Function", bound=Callable[..., Any])


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _ingredients(function: FunctionType, seen: set[FunctionType]) -> Iterator[bytes]:
    """What numba compiles into a function: its file, its constants, and those of its helpers."""
    seen.add(function)
    yield Path(inspect.getfile(function)).read_bytes()
    for name in _names(function.__code__):
        value = function.__globals__.get(name)
        if isinstance(helper := getattr(value, "__wrapped__", None), FunctionType):
            if helper not in seen:
                yield from _ingredients(helper, seen)
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, int | float | bytes | str | tuple | np.generic):
            yield repr(value).encode()


class _ForgivingCache(caching.FunctionCache):  # type: ignore[misc]
    """A damaged or full cache costs a compilation, not the run."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """numba's own key watches the kernel's file alone. This file holds the compiler's flags."""
        parts = [Path(__file__).read_bytes(), *_ingredients(self._py_func, set())]
        return super()._index_key(signature, codegen), hashlib.sha256(b"\0".join(parts)).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


_FEATURES = numba.config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten()
# One directory for each CPU type: numba's unlocked index can mix up racing types.
_CPU = (numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()) + _FEATURES
_DIRECTORY = cache_directory(hashlib.sha256(_CPU.encode()).hexdigest()[:12])
_SETTING_LOCK = threading.Lock()  # threads import different modules of kernels at once


def compiles_for(feature: str) -> bool:
    """Whether kernels may use this feature of the processor, by LLVM's name for it."""
    return f"+{feature}" in _FEATURES.split(",")


def kernel(function: Function) -> Function:
    """A cached function that releases the GIL. Call it with one set of argument types only.

    Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(
        function
    )
    if _DIRECTORY:
        # The setting belongs to the whole process, which may be a user's own program.
        with _SETTING_LOCK:
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_DIRECTORY)
            with contextlib.suppress(RuntimeError):
                compiled._cache = _ForgivingCache(function)
            numba.config.CACHE_DIR = theirs
    return cast("Function", compiled)


def kernel_by_dtype(function: Function) -> Function:
    """A kernel for each dtype of the first argument, under its own name in the cache."""

    @cache
    def compiled(dtype: np.dtype[Any]) -> Callable[..., Any]:
        copy = FunctionType(function.__code__, function.__globals__)
        copy.__qualname__ = f"{function.__qualname__}_{dtype}"
        return kernel(copy)

    return cast("Function", lambda first, *others: compiled(first.dtype)(first, *others))


def inlined(function: Function) -> Function:
    """A helper of kernels. Import it, and constants, by name: that is how their cache sees them."""
    return cast("Function", numba.njit(inline="always", error_model="numpy")(function))


def hot_loop(function: Function) -> Function:
    """As `inlined`, but optimised on its own, where LLVM unrolls it and keeps it in registers."""
    return cast("Function", numba.njit(error_model="numpy")(function))
