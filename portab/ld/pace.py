"""How a pass cuts up its work, and how much of it runs at once. Only rounding depends on this."""

import threading
from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from portab.arrays import Indices

STRETCH_BYTES = 16 << 20
STRETCH_VARIANTS = (64, 8192)
KEPT_BYTES = 320 << 20  # panels held for the second pass; the rest are read again
_MOST_LONGER, _TASKS_A_STEP, _AMPLE_VARIANTS = 4, 8, 1024


def stretch_length(variant_bytes: float, tasks: int) -> int:
    """In variants. Every task hands back values for each sample after each stretch, so many tasks
    want it longer, and so do many samples."""
    fitting = STRETCH_BYTES / max(1.0, variant_bytes)
    wanted = max(fitting * (1 + tasks // _TASKS_A_STEP), _AMPLE_VARIANTS)
    return int(np.clip(min(wanted, _MOST_LONGER * fitting), *STRETCH_VARIANTS))


@dataclass(frozen=True)
class Pace:
    """Blocks are steered from threads of their own, so that no worker waits at the end of one."""

    at_once: int  # blocks
    ahead: int  # stretches of one block
    kept_bytes: int  # of one block
    _turn: AbstractContextManager[object]

    @staticmethod
    def of(threads: int, stretches: float, block_bytes: float) -> "Pace":
        """For blocks of this mean size. Few large blocks need few threads to steer them."""
        if block_bytes > KEPT_BYTES:
            # Sharing the room would mean reading more twice. Instead, one block's first pass
            # fills what the last one's second pass frees.
            return Pace(min(threads, 2), threads, KEPT_BYTES, threading.Lock())
        at_once = min(threads, int(threads / max(1.0, stretches)) + 2)
        return Pace(at_once, -(-threads // at_once) + 1, KEPT_BYTES // at_once, nullcontext())

    def in_turn(self, stretches: Iterable[Indices]) -> Generator[Indices, None, None]:
        """A block's, for its first pass. Close it, or after an error the next block would wait."""
        with self._turn:
            yield from stretches
