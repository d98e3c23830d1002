"""The header and the records of a text VCF."""

from collections.abc import Callable, Iterator

import numpy as np

from portab.arrays import Array, Indices, Strings
from portab.errors import InputError
from portab.files.cells import Rows
from portab.files.reading import LineBlocks
from portab.genotypes.encoding import Parsed, sample_ids, split_columns
from portab.genotypes.pieces import Piece, Span, bgzf_pieces
from portab.genotypes.variants import Records

_COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "FORMAT")


class TextEncoding:
    def __init__(self, path: str) -> None:
        self._path = path
        self.contigs: dict[int, str] = {}
        self.header, self._header_lines, first_record = _read_header(path)
        if not self.header or not self.header[-1].upper().startswith("#CHROM"):
            raise InputError(
                f"{path}: this is not a VCF, a BCF, a PLINK fileset or an LD store (it has no "
                "#CHROM line). Check the path."
            )
        self._samples = len(sample_ids(self.header))
        keys = b"".join(first_record.split(b"\t", 9)[8:9]).split(b":")
        declared = any(line.startswith("##FORMAT=<ID=DS,") for line in self.header)
        self.has_dosages = declared or b"DS" in keys

    def pieces(self, blocked: bool, spans: list[Span] | None) -> Iterator[Piece]:
        if blocked:
            yield from bgzf_pieces(self._path, spans)
        else:
            yield from map(Piece.plain, LineBlocks(self._path))
        yield Piece.plain(b"\n")

    def find_ends(self, data: Array) -> Indices:
        from portab.genotypes import vcf_kernels

        return vcf_kernels.line_ends(data)

    def parse(self, data: Array, ends: Indices, before: int | None) -> Parsed:
        from portab.genotypes import vcf_kernels

        lines = np.empty((len(ends), 4), np.int64)
        vcf_kernels.measure_lines(data, ends, lines)
        numbers = np.arange(1, len(ends) + 1) + (before or 0)
        kept = (lines[:, 2] > lines[:, 0]) & (before is None or numbers > self._header_lines)
        lines, numbers = lines[kept], numbers[kept]
        for bad in np.flatnonzero((lines[:, 3] != self._samples) | (data[lines[:, 0]] == ord("#"))):
            raise self._malformed(data, lines[bad], None if before is None else numbers[bad])
        fixed = np.empty((lines[:, 1] - lines[:, 0]).sum(), np.uint8)
        size = vcf_kernels.copy_fixed_columns(data, lines, fixed)
        columns = split_columns(self._path, fixed[:size], len(_COLUMNS))
        rows = Rows(self._path, numbers, dict(zip(_COLUMNS, columns, strict=True)))
        loci = rows.loci("CHROM", "POS")
        return Parsed(
            Records(np.arange(len(rows)), loci, rows["ID"], rows["REF"], rows["ALT"]),
            np.column_stack([_fields(rows["FORMAT"]), lines[:, 1:3]]),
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

    def decoder(self, dosages: bool) -> Callable[[Array, Indices, Array], int]:
        from portab.genotypes import vcf_kernels

        return vcf_kernels.decode_dosages if dosages else vcf_kernels.decode_calls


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


def _fields(formats: Strings) -> Indices:
    """[records]: the places of GT and of DS, or -1."""
    encoded = formats.dictionary_encode()
    fields = [
        [keys.index(name) if name in keys else -1 for name in ("GT", "DS")]
        for keys in (text.split(":") for text in encoded.dictionary.to_pylist())
    ]
    found: Indices = np.array(fields, np.int64).reshape(-1, 2)[encoded.indices.to_numpy()]
    return found
