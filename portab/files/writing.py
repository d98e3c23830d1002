"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from isal import isal_zlib

from portab.arrays import Strings, stretches
from portab.arrow import from_numpy, scalar, strings, to_numpy
from portab.errors import PortabError, UsageError
from portab.files import drafts
from portab.files.cells import cell_bytes, first_bytes
from portab.parallel import Workers

Columns = Mapping[str, Any]  # NumPy or pyarrow arrays of one length

_FORMULA = r"^([=+\-@].)"
_UNSAFE = r'[\x00-\x1f\x7f-\x9f"]'
_COMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": lambda text: isal_zlib.compress(text, level=1, wbits=31),
    ".zst": lambda text: pa.compress(text, "zstd"),
}


class Outputs:
    """Hands out temporary files, and moves them all into place if the `with` block succeeds."""

    def __init__(self, paths: Iterable[str | None]) -> None:
        self._paths = [path for path in paths if path is not None]
        self._drafts: dict[str, Path] = {}
        real = [os.path.realpath(path) for path in self._paths]
        for path, resolved in zip(self._paths, real, strict=True):
            if real.count(resolved) > 1:
                raise UsageError(f"{path} is named as an output twice. Give each its own path.")
            _check_writable(path, resolved)

    def protect(self, inputs: Iterable[str]) -> None:
        existing = [path for path in self._paths if os.path.isfile(path)]
        for source in filter(os.path.isfile, ("/dev/stdin" if x == "-" else x for x in inputs)):
            for path in existing:
                if os.path.samefile(source, path):
                    raise UsageError(f"{path} is an input of this run. Write to another path.")

    def draft(self, path: str, *, private: bool = False) -> Path:
        """An empty file to write in place of `path`, open to no more people than the old file."""
        final, mode = Path(os.path.realpath(path)), 0o600 if private else 0o666
        directory = final.parent
        if _is_stream(path):
            directory, mode = Path(tempfile.gettempdir()), 0o600
        elif os.path.isfile(final):
            mode &= final.stat().st_mode | 0o600
        draft = self._drafts[path] = directory / f".portab-{secrets.token_hex(8)}.part"
        drafts.unfinished.add(str(draft))
        draft.touch(mode, exist_ok=False)
        return draft

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if error is None:
                # Streams first: they can still fail, and a rename cannot be taken back.
                for path in sorted(self._drafts, key=_is_stream, reverse=True):
                    self._publish(path)
            elif isinstance(error, OSError) and self._drafts:
                raise _not_written(list(self._drafts)[-1], error) from None
        finally:
            drafts.discard(map(str, self._drafts.values()))

    def _publish(self, path: str) -> None:
        try:
            if _is_stream(path):
                with open(self._drafts[path], "rb") as draft, open(path, "ab") as stream:
                    shutil.copyfileobj(draft, stream)
            else:
                os.replace(self._drafts[path], os.path.realpath(path))
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _not_written(path, error) from None


def _not_written(path: str, error: OSError) -> PortabError:
    cause = os.strerror(error.errno) if error.errno else error
    return PortabError(
        f"{path} could not be written: {cause}. Free some space, or write elsewhere."
    )


def _check_writable(path: str, resolved: str) -> None:
    if os.path.isdir(path) or path.endswith(os.sep):
        raise UsageError(f"{path} is a directory. Name a file to write.")
    if _is_stream(path):
        return
    directory, name = os.path.split(resolved)
    if not (os.path.isdir(directory) and os.access(directory, os.W_OK)):
        raise UsageError(f"{path}: its directory is missing or read-only. Choose another.")
    if len(os.fsencode(name)) > os.pathconf(directory, "PC_NAME_MAX"):
        raise UsageError(f"{path}: the name is too long for a file. Shorten it.")
    # A rename would replace it all the same.
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise UsageError(f"{path} is read-only. Remove it, or write to another path.")


def _is_stream(path: str) -> bool:
    return path.startswith(("/dev/std", "/dev/fd/")) or (
        os.path.exists(path) and not os.path.isfile(path)
    )


def safe_text(text: str) -> str:
    """Text that stays one cell, and that no spreadsheet takes for a formula."""
    return re.sub(_FORMULA, r"'\1", re.sub(_UNSAFE, "_", text))


def _safe_cells(cells: Strings) -> Strings:
    data = cell_bytes(cells)
    if len(data) and (data.min() <= ord('"') or data.max() >= 0x7F):
        cells = pc.replace_substring_regex(cells, _UNSAFE, "_")
    if np.isin(first_bytes(cells), list(b"=+-@"), kind="table").any():
        cells = pc.replace_substring_regex(cells, _FORMULA, r"'\1")
    return cells


def _spelt_out(texts: Strings, places: Any) -> Strings:
    """Most columns of labels hold only one in a piece, which is far faster to repeat."""
    codes = to_numpy(places)
    if len(codes) and codes.min() == codes.max():
        return pa.repeat(texts[int(codes[0])], len(codes))
    return texts.take(places)


def _format_piece(columns: Columns) -> Any:
    arrays = []
    for column in columns.values():
        if isinstance(column, np.ndarray):
            column = from_numpy(column, np.isnan(column))
        if pa.types.is_dictionary(column.type):
            column = _spelt_out(_safe_cells(column.dictionary), column.indices)
        elif pa.types.is_string(column.type):
            column = _safe_cells(column)
        arrays.append(pc.cast(column, pa.string()).fill_null(scalar("NA")))
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter="\t", quoting_style="none", batch_size=8192
    )
    pyarrow.csv.write_csv(pa.Table.from_arrays(arrays, names=list(columns)), sink, options)
    return sink.getvalue()


def write_table(
    path: str, draft: Path, parts: Iterable[Columns], workers: Workers, preamble: str = ""
) -> None:
    """Write TSV at full precision, with NA for NaN, compressed if `path` ends in .gz or .zst."""
    # Gzip members and zstd frames can be joined, so each thread compresses its own piece.
    compress = _COMPRESSORS.get(Path(path).suffix, lambda text: text)
    header: list[str] = []

    def pieces() -> Iterable[Columns]:
        for part in parts:
            header[:] = map(safe_text, part)
            for rows in stretches(len(next(iter(part.values())))):
                yield {name: cells[rows] for name, cells in part.items()}

    with open(draft, "wb") as file:
        for number, data in enumerate(workers.map(lambda x: compress(_format_piece(x)), pieces())):
            if number == 0:
                file.write(compress((preamble + "\t".join(header) + "\n").encode()))
            file.write(data)


def labels(names: Iterable[str], codes: Any) -> Any:
    """A column that holds `names[code]`."""
    texts = strings(names)
    places = from_numpy(np.asarray(codes, np.min_scalar_type(len(texts))))
    return pa.DictionaryArray.from_arrays(places, texts)


def constant(text: str, count: int) -> Any:
    return labels([text], np.zeros(count, np.uint8))
