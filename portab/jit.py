"""Compile kernels with numba, and cache them wherever that is safe on a shared cluster."""

import contextlib
import hashlib
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
from numba.core import caching
from numba.core.runtime import rtsys

from portab.cache import cache_directory

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForgivingCache(caching.FunctionCache):  # type: ignore[misc]
    """A damaged or full cache costs a compilation, not the run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba would first load its whole compiler, which takes longer than a small run.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


# One directory for each CPU type: numba's unlocked index can mix up racing types.
_CPU = llvmlite.binding.get_host_cpu_name() + llvmlite.binding.get_host_cpu_features().flatten()
_DIRECTORY = cache_directory(hashlib.sha256(_CPU.encode()).hexdigest()[:12])
_SETTING_LOCK = threading.Lock()  # threads import different modules of kernels at once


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


def inlined(function: Function) -> Function:
    """A helper of kernels. It must be in their module, or their cache misses its changes."""
    return cast("Function", numba.njit(inline="always", error_model="numpy")(function))
