"""`kernels`, imported on first use: numba takes as long to load as a large table to read."""

import importlib
from typing import Any

import numpy as np


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(importlib.import_module("portab.ld.kernels"), name)


def warm_up() -> None:
    """Load numba now, in a thread that would otherwise wait for the tables."""
    words = np.zeros((1, 1), np.uint64)
    __getattr__("take_codes")(words, np.zeros(0, np.int64), words)
