"""What a store's reader and writers agree on: names, the manifest, text and packed matrices."""

import os
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from portab.arrays import Array, Floats, Indices, Strings
from portab.arrow import from_numpy, scalar, split_text
from portab.errors import InputError
from portab.files.archive import Archive

KIND, VERSION = "LD store", 1
SUFFIX = ".ldstore"
ALL_ALTS = "<ALL>"  # the ALT of an added row that counts all the ALT alleles of its site
MOMENT_NAMES = ("called", "call_rate", "frequency", "variance", "unadjusted_variance")
PRIVACY = "Treat it as genotypes: people's calls can be recovered from its correlations."


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Keys that came after the first release have defaults, which are right for older stores."""

    rows: int
    blocks: int
    independent: bool = False  # all correlations are 0, and none is stored
    build: str | None
    samples: int | None
    samples_sha256: str | None
    field: str  # GT, DS or table
    covariates: int
    ref_trusted: bool
    blocks_name: str
    provenance: dict[str, Any]
    has_male_share: bool = False
    distant_share: float = 0  # see `structure`; 0 if the user chose the blocks
    privacy: str = PRIVACY

    @staticmethod
    def of(archive: Archive) -> "Manifest":
        known = {field.name for field in fields(Manifest)}
        try:
            return Manifest(**{key: archive.manifest[key] for key in known & set(archive.manifest)})
        except TypeError:
            raise InputError(
                f"{archive.path}: this LD store's manifest is damaged. Make the store again."
            ) from None


def is_store(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return path.endswith(SUFFIX) or file.read(2) == b"PK"


def encode_text(cells: Strings) -> Array:
    whole = pa.ListArray.from_arrays(from_numpy(np.array([0, len(cells)], np.int32)), cells)
    joined = pc.binary_join(whole, scalar("\n"))
    return np.frombuffer(joined[0].as_buffer(), np.uint8)


def decode_text(data: Array) -> Strings:
    return split_text(data, "\n")


def unpack(upper: Array | None, size: int, rows: Indices) -> Floats:
    """The matrix among some ascending rows of a block; None stands for independent variants."""
    matrix = np.eye(len(rows))
    if upper is not None:
        for place, row in enumerate(rows.tolist()):
            values = upper[row * (2 * size - row - 3) // 2 - 1 + rows[place + 1 :]]
            matrix[place, place + 1 :] = matrix[place + 1 :, place] = values
    return matrix
