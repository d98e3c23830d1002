"""Versioned zip archives of NumPy arrays, which `numpy.load` opens: LD stores and shards."""

import io
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from portab.arrays import Array
from portab.errors import InputError
from portab.files.reading import opened

_MANIFEST = "manifest.json"


def check_format(path: str, document: Any, kind: str, version: int) -> None:
    if not isinstance(document, dict) or document.get("format") != f"portab {kind}":
        raise InputError(f"{path}: this is not a portab {kind}. Check the path.")
    found = document.get("format_version")
    if found not in range(1, version + 1):
        raise InputError(
            f"{path}: this {kind} has format version {found}, which is newer than version "
            f"{version} of this portab. Upgrade portab."
        )


class ArchiveWriter:
    def __init__(self, path: Path) -> None:
        self._zip = zipfile.ZipFile(path, "w")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def add(self, name: str, array: Array) -> None:
        self.add_pieces(name, array.dtype, array.shape, [array])

    def add_pieces(
        self, name: str, dtype: Any, shape: tuple[int, ...], pieces: Iterable[Array]
    ) -> None:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        # ZipInfo has a fixed date, so equal runs give equal bytes.
        with self._zip.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            for piece in pieces:
                member.write(piece.ravel().view(np.uint8).data)

    def finish(self, kind: str, version: int, manifest: dict[str, Any]) -> None:
        """The manifest goes last: an archive without it is unfinished."""
        document = {"format": f"portab {kind}", "format_version": version, **manifest}
        self._zip.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(document, indent=1))


class Archive:
    """Threads may read at once. Every read checks the member's CRC."""

    def __init__(self, path: str, kind: str, version: int) -> None:
        self.path, self._kind = path, kind
        try:
            with opened(path):
                self._zip = zipfile.ZipFile(path)
            self.manifest = json.loads(self._zip.read(_MANIFEST))
        except Exception as error:
            raise self._damaged(error) from None
        check_format(path, self.manifest, kind, version)

    def __getitem__(self, name: str) -> Array:
        try:
            data = self._zip.read(f"{name}.npy")
            header = io.BytesIO(data)
            np.lib.format.read_magic(header)
            shape, _, dtype = np.lib.format.read_array_header_1_0(header)
            return np.frombuffer(data, dtype, offset=header.tell()).reshape(shape)
        except Exception as error:
            raise self._damaged(error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._zip.close()

    def _damaged(self, error: Exception) -> InputError:
        # zipfile has no one exception for damage.
        if isinstance(error, InputError):
            return error
        return InputError(
            f"{self.path}: this is a damaged or unfinished {self._kind}, or not one at all "
            f"({error}). Copy it or make it again."
        )
