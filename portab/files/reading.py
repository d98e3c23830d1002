"""A file or pipe, plain or compressed, as blocks of whole lines."""

import hashlib
import io
import itertools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import pyarrow as pa
from isal import igzip, isal_zlib

from portab.errors import InputError

BLOCK_BYTES = 4 << 20
LONGEST_LINE = 1 << 28  # a VCF record of a million samples takes about a tenth of this

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_ZSTD_START = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # pzstd's is the second
_DAMAGE: Any = (OSError, EOFError, isal_zlib.error, pa.ArrowException)
_FOREIGN = {
    b"PK\x03\x04": "a zip archive or a spreadsheet workbook",
    b"\xd0\xcf\x11\xe0": "a spreadsheet workbook",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\xff\xfe": "UTF-16 text",
    b"\xfe\xff": "UTF-16 text",
}


class TextInMemory(str):
    """A name that stands for `data` wherever a path is read."""

    data: bytes


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """`-` is standard input."""
    if isinstance(path, TextInMemory):
        yield io.BytesIO(path.data)
        return
    if "://" in path:
        raise InputError(f"{path}: portab never uses the network. Download the file first.")
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check the path.") from None
        yield file


def is_bgzf(head: bytes) -> bool:
    return head[:4] == b"\x1f\x8b\x08\x04" and head[12:14] == b"BC"


def check_bgzf_end(path: str, head: bytes, tail: bytes) -> None:
    """A BGZF file cut between blocks is valid gzip; only its missing end marker tells."""
    if is_bgzf(head) and not tail.endswith(_BGZF_END):
        raise InputError(f"{path}: the file is truncated (no BGZF end marker). Copy it again.")


def damaged(path: str, cause: object) -> InputError:
    return InputError(f"{path}: the file is truncated or damaged ({cause}). Copy it again.")


def check_complete(path: str) -> None:
    """Refuse a truncated BGZF file before any time is spent on it."""
    with opened(path) as file:
        head = file.read(16)
        file.seek(max(0, os.path.getsize(path) - len(_BGZF_END)))
        check_bgzf_end(path, head, file.read())


class _Watched(io.RawIOBase):
    """Shows the first bytes of a pipe without using them up, and keeps the last and a digest."""

    def __init__(self, file: IO[bytes], digest: Any) -> None:
        self._file, self._digest = file, digest
        self.head = self._unread = file.read(16)
        self.tail = b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        data += self._file.read(size - len(data))
        self.tail = (self.tail + data[-len(_BGZF_END) :])[-len(_BGZF_END) :]
        if self._digest:
            self._digest.update(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class LineBlocks:
    """Iterates once over blocks that each end in a newline, with line ends made uniform."""

    def __init__(self, path: str, *, checksum: bool = False) -> None:
        self.path = path
        self.ends_in_newline = True
        self._digest = hashlib.sha256() if checksum else None
        self._blocks = self._read()

    @property
    def sha256(self) -> str | None:
        return self._digest.hexdigest() if self._digest else None

    def peek(self) -> bytes:
        """The first block, which iteration will still give."""
        first = next(self._blocks, b"")
        self._blocks = itertools.chain([first], self._blocks)
        return first

    def __iter__(self) -> Iterator[bytes]:
        return self._blocks

    def _read(self) -> Iterator[bytes]:
        with opened(self.path) as file:
            raw = _Watched(file, self._digest)
            try:
                yield from self._cut(self._decompressed(raw))
            except _DAMAGE as error:
                raise damaged(self.path, error) from None
            check_bgzf_end(self.path, raw.head, raw.tail)

    def _decompressed(self, raw: _Watched) -> Any:
        for magic, kind in _FOREIGN.items():
            if raw.head.startswith(magic):
                raise InputError(
                    f"{self.path}: the file is {kind}. Save it as UTF-8 text, plain, gzip or zstd."
                )
        if raw.head.startswith(b"\x1f\x8b"):
            return igzip.IGzipFile(fileobj=raw, mode="rb")  # type: ignore[no-untyped-call]
        if _ZSTD_START.match(raw.head):
            return pa.CompressedInputStream(raw, "zstd")
        return raw

    def _cut(self, stream: Any) -> Iterator[bytes]:
        # A small first block, since the header is all that some callers want.
        rest, data = b"", stream.read(1 << 16).removeprefix(b"\xef\xbb\xbf")
        while data:
            # A final CR may be the first half of a CRLF.
            end = (data.rfind(b"\n") + 1) or (data.rfind(b"\r", 0, -1) + 1)
            if end:
                yield _uniform(b"".join((rest, memoryview(data)[:end])))
                rest = b""
            rest += data[end:]
            if len(rest) > LONGEST_LINE:
                raise InputError(f"{self.path}: a line is over 256 MB long. Is this a text file?")
            data = stream.read(BLOCK_BYTES)
        if rest:
            self.ends_in_newline = rest.endswith(b"\r") or not rest.strip()
            yield _uniform(rest + b"\n")


def _uniform(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
