"""Compiled loops, which take and fill arrays and sum in float64.

Each module is imported on first use, since numba loads as slowly as a large table.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from portab.ld.kernels import calls as calls
    from portab.ld.kernels import dosages as dosages
    from portab.ld.kernels import matrices as matrices


def __getattr__(name: str) -> ModuleType:
    if name not in ("calls", "dosages", "matrices"):
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")


def warm_up() -> None:
    """Load numba now, in a thread that would otherwise wait for the tables."""
    __getattr__("calls").pack(np.zeros((4, 1), np.int8), np.zeros((1, 1), np.uint8))
