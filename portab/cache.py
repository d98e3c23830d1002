"""Where compiled kernels and font lists are kept, also for a user without a writable home."""

import contextlib
import os
import tempfile
from pathlib import Path


def cache_directory(name: str) -> Path | None:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = os.environ.get("NUMBA_CACHE_DIR") or home
    # `~` stays as it is for a user who has no home, and must not become a folder.
    if not chosen.startswith("~"):
        with contextlib.suppress(OSError):
            return _writable(Path(chosen, "portab"), name)
    with contextlib.suppress(OSError):
        # Cached code is executed, so the place in the shared directory must be ours alone.
        private = Path(tempfile.gettempdir(), f"portab-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        status = private.lstat()
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return _writable(private, name)
    return None


def _writable(base: Path, name: str) -> Path:
    base.mkdir(mode=0o700, parents=True, exist_ok=True)
    (base / name).mkdir(exist_ok=True)
    if not os.access(base / name, os.W_OK):
        raise PermissionError
    return base / name
