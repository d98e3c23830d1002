"""Settings of the whole process, which the command line owns and the API leaves to its caller."""

import ctypes
import gc
import os
import sys

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8  # glibc's <malloc.h>


def _reuse_memory() -> None:
    """Fresh pages cost more than the arithmetic on them, so keep freed ones, in one heap."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_TRIM_THRESHOLD, 256 << 20)
        set_option(_TOP_PAD, 16 << 20)
        set_option(_MMAP_THRESHOLD, 32 << 20)
        set_option(_ARENA_MAX, 1)


def tune_process() -> None:
    # Our own threads do the parallel work, and idle BLAS threads would spin on other cores.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    _reuse_memory()
    # Workers need the GIL only briefly, and should not wait 5 ms for it.
    sys.setswitchinterval(2e-4)
    # Imports make most of the objects, and none of the garbage.
    gc.set_threshold(1_000_000)
