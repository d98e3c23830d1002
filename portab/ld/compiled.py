"""The kernel modules, imported on first use: numba loads as slowly as a large table."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from portab.ld import kernels as kernels
    from portab.ld import matrix_kernels as matrix_kernels


def __getattr__(name: str) -> ModuleType:
    if name not in ("kernels", "matrix_kernels"):
        raise AttributeError(name)
    return importlib.import_module(f"portab.ld.{name}")


def warm_up() -> None:
    """Load numba now, in a thread that would otherwise wait for the tables."""
    words = np.zeros((1, 1), np.uint64)
    __getattr__("kernels").take_codes(words, np.zeros(0, np.int64), words)
