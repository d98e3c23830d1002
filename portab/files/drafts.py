"""The temporary files of this process. A signal handler needs them, so this is a light import."""

import contextlib
import os
from collections.abc import Iterable

unfinished: set[str] = set()


def discard(paths: Iterable[str]) -> None:
    for path in list(paths):
        with contextlib.suppress(OSError):
            os.unlink(path)
        unfinished.discard(path)
