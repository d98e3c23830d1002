"""The header and the records of a text VCF."""

import re
from collections.abc import Iterator

import numpy as np

from portab.arrays import Array, Indices, Strings
from portab.arrow import encode
from portab.errors import InputError
from portab.files.cells import Rows
from portab.files.reading import LineBlocks
from portab.genotypes.records import Records, failures
from portab.genotypes.vcf.encoding import (
    DEPTH_FIELDS,
    DOSAGE_FIELDS,
    Decoder,
    Parsed,
    sample_ids,
    split_columns,
)
from portab.genotypes.vcf.pieces import Piece, Span, bgzf_pieces

_COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "FILTER", "FORMAT")


class TextEncoding:
    def __init__(self, path: str) -> None:
        self._path = path
        self.contigs: dict[int, str] = {}
        self.header, self._header_lines, first_record = _read_header(path)
        if not self.header or not self.header[-1].upper().startswith("#CHROM"):
            raise InputError(f"{path}: its header has no #CHROM line. Copy or make it again.")
        self._samples = len(sample_ids(self.header))
        keys = b"".join(first_record.split(b"\t", 9)[8:9]).decode(errors="replace").split(":")
        self.has_dosages = not {*keys, *_declared_fields(self.header)}.isdisjoint(DOSAGE_FIELDS)

    def pieces(self, blocked: bool, spans: list[Span] | None) -> Iterator[Piece]:
        if blocked:
            yield from bgzf_pieces(self._path, spans)
        else:
            yield from map(Piece.plain, LineBlocks(self._path))
        yield Piece.plain(b"\n")

    def find_ends(self, data: Array) -> Indices:
        from portab.genotypes.vcf import text_kernels

        return text_kernels.line_ends(data)

    def parse(self, data: Array, ends: Indices, before: int | None) -> Parsed:
        from portab.genotypes.vcf import text_kernels

        lines = np.empty((len(ends), 4), np.int64)
        text_kernels.measure_lines(data, ends, lines)
        numbers = np.arange(1, len(ends) + 1) + (before or 0)
        kept = (lines[:, 2] > lines[:, 0]) & (before is None or numbers > self._header_lines)
        lines, numbers = lines[kept], numbers[kept]
        for bad in np.flatnonzero((lines[:, 3] != self._samples) | (data[lines[:, 0]] == ord("#"))):
            raise self._malformed(data, lines[bad], None if before is None else numbers[bad])
        fixed = np.empty((lines[:, 1] - lines[:, 0]).sum(), np.uint8)
        size = text_kernels.copy_fixed_columns(data, lines, fixed)
        columns = split_columns(self._path, fixed[:size], len(_COLUMNS))
        rows = Rows(self._path, numbers, dict(zip(_COLUMNS, columns, strict=True)))
        loci = rows.loci("CHROM", "POS")
        fields = _fields(rows["FORMAT"])
        texts, has_dosages = (rows["ID"], rows["REF"], rows["ALT"]), fields[:, 0] >= 0
        return Parsed(
            Records(np.arange(len(rows)), loci, *texts, failures(rows["FILTER"]), has_dosages),
            fields[:, 1] >= 0,
            fields[:, 0],
            np.column_stack([fields[:, 1:], lines[:, 1:3]]),
            None if before is None else numbers,
        )

    def _malformed(self, data: Array, line: Indices, number: int | None) -> InputError:
        start, _, end, samples = line
        words = data[start : min(end, start + 60)].tobytes().decode(errors="replace").split()
        where = self._path + (f", line {number}" if number else "")
        if data[start] == ord("#"):
            return InputError(
                f"{where}: a header line comes after the records. Join VCFs with bcftools concat."
            )
        return InputError(
            f"{where}: the record at {':'.join(words[:2])} has {samples:,} samples, not the "
            f"header's {self._samples:,}. The file is truncated or is not tab-separated; copy or "
            "make it again."
        )

    def decoder(self, dosages: bool) -> Decoder:
        from portab.genotypes.vcf import text_kernels

        return text_kernels.decode_dosages if dosages else text_kernels.decode_calls


def _read_header(path: str) -> tuple[list[str], int, bytes]:
    """The lines up to #CHROM, their number with the blank ones, and the first record."""
    header: list[str] = []
    count = 0
    for block in LineBlocks(path):
        for line in block.splitlines():
            ended = bool(header) and header[-1][:6].upper() == "#CHROM"
            if line.strip() and (ended or not line.startswith(b"#")):
                return header, count, line
            header += [line.decode(errors="replace")] * line.startswith(b"#")
            count += 1
    return header, count, b""


def _declared_fields(header: list[str]) -> list[str]:
    """The keys of a structured line may come in any order."""
    lines = (re.sub(r'"(\\.|[^"])*"', "", x) for x in header if x.startswith("##FORMAT="))
    return [name for line in lines for name in re.findall(r"[<,]\s*ID=([^,>\s]+)", line)]


def _fields(formats: Strings) -> Indices:
    """[records, 5]: which dosage field it has, and the places of GT, that, the depth and FT."""
    (distinct, which), fields = encode(formats), []
    for text in distinct:
        keys = text.split(":")
        places = [
            next((keys.index(name) for name in names if name in keys), -1)
            for names in (["GT"], DOSAGE_FIELDS, DEPTH_FIELDS, ["FT"])
        ]
        fields.append([DOSAGE_FIELDS.index(keys[places[1]]) if places[1] >= 0 else -1, *places])
    return np.asarray(np.array(fields, np.int64).reshape(-1, 5)[which])
