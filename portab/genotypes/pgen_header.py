"""What pgenlib does not tell about a .pgen or .bed file, and the checks that it leaves out."""

import os
import struct
from dataclasses import dataclass
from typing import IO

import numpy as np

from portab.errors import InputError
from portab.files.reading import opened

_BED, _VARIABLE_WIDTH = 0x01, 0x10
_BLOCK = 1 << 16  # variants in one block of the index
_DOSAGE_BITS = 0x60


@dataclass(frozen=True)
class PgenHeader:
    variants: int
    has_dosages: bool
    ref_trusted: bool


def read_header(path: str, samples: int, samples_path: str) -> PgenHeader:
    with opened(path) as file:
        head = file.read(12)
        if head[:2] != b"\x6c\x1b" or len(head) < 4 or head[2] == 0:
            raise InputError(
                f"{path}: this is not a .pgen or variant-major .bed file, or it is empty. "
                "Make the fileset again with plink2 --make-pgen."
            )
        if head[2] == _BED:
            return PgenHeader(_bed_variants(file, path, samples, samples_path), False, False)
        variants, stored, flags = struct.unpack("<IIB", head[3:].ljust(9, b"\0"))
        if stored != samples:
            raise InputError(
                f"{path} holds {stored:,} samples, but {samples_path} lists {samples:,}. "
                "The files are truncated or do not belong together; make the fileset again."
            )
        dosages = _lists_dosages(file, variants, flags) if head[2] == _VARIABLE_WIDTH else None
        return PgenHeader(variants, head[2] > 2 if dosages is None else dosages, flags >> 6 == 1)


def _lists_dosages(file: IO[bytes], variants: int, flags: int) -> bool:
    """One-byte record types mean dosages or phase; only the types themselves tell which."""
    if flags & 0x0F not in range(4, 8):
        return False
    file.seek(12 + 8 * -(-variants // _BLOCK))
    for start in range(0, variants, _BLOCK):
        count = min(_BLOCK, variants - start)
        if (np.frombuffer(file.read(count), np.uint8) & _DOSAGE_BITS).any():
            return True
        lengths_and_allele_counts = count * ((flags & 3) + 1 + (flags >> 4 & 3))
        file.seek(lengths_and_allele_counts + (flags >> 6 == 3) * -(-count // 8), os.SEEK_CUR)
    return False


def _bed_variants(file: IO[bytes], path: str, samples: int, samples_path: str) -> int:
    """A .bed file stores no counts, so a .fam a few lines off shows only in the padding bits."""
    width = -(-samples // 4)
    variants, rest = divmod(os.path.getsize(path) - 3, width)
    file.seek(3)
    checked = min(variants, max(256, (1 << 22) // width))
    rows = np.frombuffer(file.read(checked * width), np.uint8).reshape(checked, width)
    last = rows[:, -1] >> 2 * ((samples - 1) % 4)
    padding_read_as_sample = checked >= 50 and not last.any() and (rows[:, 0] & 3).mean() > 1
    if rest or (last >> 2).any() or padding_read_as_sample:
        raise InputError(
            f"{path} does not fit the {samples:,} samples of {samples_path}. "
            "The files are truncated or do not belong together; make the fileset again."
        )
    return variants
