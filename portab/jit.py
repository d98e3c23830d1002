"""Compile kernels with numba, and cache them wherever that is safe on a shared cluster."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForgivingCache(caching.FunctionCache):  # type: ignore[misc]
    """A damaged or full cache costs a compilation, not the run."""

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


def _cache_directory() -> Path | None:
    """One directory per CPU type: numba's unlocked index can mix up racing types."""
    cpu = llvmlite.binding.get_host_cpu_name() + llvmlite.binding.get_host_cpu_features().flatten()
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # Cached code is executed, so the fallback in the shared directory must be ours alone.
    private = Path(tempfile.gettempdir(), f"portab-{os.getuid()}")
    for base in (Path(os.environ.get("NUMBA_CACHE_DIR") or home, "portab"), private):
        with contextlib.suppress(OSError):
            base.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = base.lstat()
            if base == private and (status.st_uid != os.getuid() or status.st_mode & 0o077):
                continue
            directory = base / hashlib.sha256(cpu.encode()).hexdigest()[:12]
            directory.mkdir(exist_ok=True)
            if os.access(directory, os.W_OK):
                return directory
    return None


_DIRECTORY = _cache_directory()


def kernel(function: Function) -> Function:
    """A cached function that releases the GIL. Call it with one set of argument types only.

    Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(
        function
    )
    if _DIRECTORY:
        # The setting belongs to the whole process, which may be a user's own program.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_DIRECTORY)
        with contextlib.suppress(RuntimeError):
            compiled._cache = _ForgivingCache(function)
        numba.config.CACHE_DIR = theirs
    return cast("Function", compiled)


def inlined(function: Function) -> Function:
    """A helper of kernels. It must be in their module, or their cache misses its changes."""
    return cast("Function", numba.njit(inline="always", error_model="numpy")(function))
