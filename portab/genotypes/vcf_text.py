"""Scan a text VCF in blocks, and decode the chosen records in parallel."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from portab.arrays import Array, Indices, Strings
from portab.errors import InputError
from portab.files.cells import Rows, as_mask
from portab.files.delimited import parse_cells
from portab.files.reading import LineBlocks
from portab.genotypes.protocol import BAD_GENOTYPE, Decoding
from portab.genotypes.variants import Records
from portab.parallel import Workers

Choose = Callable[[Records], Records]
Batch = tuple[Records, Array | None]  # split records; dosages of those on the chromosome to decode

_COLUMNS = {"CHROM": 0, "POS": 1, "ID": 2, "REF": 3, "ALT": 4, "FORMAT": 8}


def read_header(path: str) -> tuple[list[str], bytes]:
    """The header's lines, and the first record."""
    header = []
    for block in LineBlocks(path):
        for line in block.split(b"\n"):
            if line.startswith(b"#"):
                header.append(line.decode(errors="replace"))
            elif line:
                return header, line
    return header, b""


def scan(
    path: str, samples: int, choose: Choose, decoding: Decoding | None, workers: Workers
) -> Iterator[Batch]:
    def numbered() -> Iterator[tuple[Array, Indices, int]]:
        line = 1
        for block in LineBlocks(path):
            start = 0
            while block.startswith((b"#", b"\n"), start):
                start, line = block.index(b"\n", start) + 1, line + 1
            text = np.frombuffer(block, np.uint8, offset=start)
            ends = np.flatnonzero(text == ord("\n"))
            yield text, ends, line
            line += len(ends)

    def work(block: tuple[Array, Indices, int]) -> Batch:
        text, ends, first_line = block
        rows, starts = _fixed_columns(path, text, ends, first_line)
        listed = Records(
            np.arange(len(rows)), rows.loci("CHROM", "POS"), rows["ID"], rows["REF"], rows["ALT"]
        )
        records, alleles = choose(listed).split()
        if decoding is None:
            return records, None
        keep = np.flatnonzero(decoding.covers(records.loci))
        lines = records.numbers[keep]
        # A record without ALT may hold no allele 1.
        alts = listed.alt_counts - as_mask(pc.equal(listed.alt, "."))
        fields = _fields(rows["FORMAT"].take(lines))
        plan = np.column_stack([starts[lines], ends[lines], alleles[keep], alts[lines], fields])
        return records, _decode(rows.take(lines), text, plan, samples, decoding)

    return workers.map(work, numbered())


def _fixed_columns(path: str, text: Array, ends: Indices, first_line: int) -> tuple[Rows, Indices]:
    from portab.genotypes import vcf_kernels

    starts, fixed = np.empty(len(ends), np.int64), np.empty(len(text), np.uint8)
    size = vcf_kernels.cut_fixed_columns(text, ends, starts, fixed)
    if size < 0:
        raise InputError(
            f"{path}, line {first_line - 1 - size}: the record has no genotypes. "
            "The file is truncated or is not tab-separated; copy or make it again."
        )
    try:
        columns = parse_cells(
            fixed[:size].tobytes(), vcf_kernels.FIXED_COLUMNS, list(_COLUMNS.values()), "\t"
        )
    except pa.ArrowInvalid:
        raise InputError(
            f"{path}: a record after line {first_line} is not UTF-8 text. Make the file again."
        ) from None
    lines = np.arange(first_line, first_line + len(ends))
    return Rows(path, lines, dict(zip(_COLUMNS, columns, strict=True))), starts


def _fields(formats: Strings) -> Indices:
    """[records]: whether GT comes first, and the place of DS or -1."""
    encoded = formats.dictionary_encode()
    keys = [text.split(":") for text in encoded.dictionary.to_pylist()]
    fields = [(each[0] == "GT", each.index("DS") if "DS" in each else -1) for each in keys]
    found: Indices = np.array(fields, np.int64).reshape(-1, 2)[encoded.indices.to_numpy()]
    return found


def _decode(rows: Rows, text: Array, plan: Indices, samples: int, decoding: Decoding) -> Array:
    from portab.genotypes import vcf_kernels

    # A sample takes two bytes at least, so this also bounds the memory that a bad file can ask for.
    short = np.flatnonzero(plan[:, 1] + 1 - plan[:, 0] < 2 * samples)
    dosages = np.empty((0 if len(short) else len(plan), samples), decoding.dtype)
    decode = vcf_kernels.decode_dosages if decoding.dosages else vcf_kernels.decode_calls
    bad = short[0] if len(short) else decode(text, plan, dosages)
    if bad >= 0:
        start, end, _, _, has_calls, dosage_field = plan[bad]
        found = np.count_nonzero(text[start:end] == ord("\t")) + 1
        if found != samples:
            cause = f"has {found:,} samples, not the header's {samples:,}; is the file truncated?"
        elif not has_calls and (dosage_field < 0 or not decoding.dosages):
            cause = "has no GT field. Check --genotype-field, or remove the record."
        else:
            cause = BAD_GENOTYPE
        raise InputError(f"{rows.path}, line {rows.lines[bad]}: the record {cause}")
    return dosages if len(decoding.samples) == samples else dosages.take(decoding.samples, axis=1)
