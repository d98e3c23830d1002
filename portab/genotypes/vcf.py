"""VCF and BCF files. The records needed are decoded once, into a temporary file without a name."""

import contextlib
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import IO

import numpy as np

from portab.arrays import Array, Indices, Strings, runs
from portab.errors import InputError, PortabError
from portab.files.reading import LineBlocks, check_complete
from portab.genome import build_of_header, is_placed
from portab.genotypes import vcf_text
from portab.genotypes.protocol import Decoding, Samples
from portab.genotypes.variants import Records, Wanted
from portab.genotypes.vcf_text import Batch, Choose
from portab.parallel import Workers

# One query reads a 16 kb window of the index, through a parser several times slower than a scan.
_QUERY_SPAN = 1 << 14
_QUERY_BYTES = 2 << 20


class VcfFile:
    ref_trusted = True
    off_autosomes = 0

    def __init__(self, path: str) -> None:
        self.path = path
        check_complete(path)
        self._binary = LineBlocks(path).peek().startswith(b"BCF")
        header, first_record = self._read_header()
        if not header or not header[-1].upper().startswith("#CHROM"):
            raise InputError(
                f"{path}: this is not a VCF, a BCF, a PLINK fileset or an LD store (it has no "
                "#CHROM line). Check the path."
            )
        ids = header[-1].rstrip().split("\t")[9:]
        if not ids:
            raise InputError(f"{path}: the header names no samples. Give a VCF with genotypes.")
        name, count = Counter(ids).most_common(1)[0]
        if count > 1:
            raise InputError(f"{path}: sample {name!r} occurs {count} times. Rename the copies.")
        self.samples = Samples(path, ids)
        self.build = build_of_header(header)
        keys = b"".join(first_record.split(b"\t", 9)[8:9]).split(b":")
        self.has_dosages = b"DS" in keys or any(re.match("##FORMAT=<ID=DS,", x) for x in header)
        self.paths = [path, *filter(os.path.isfile, (f"{path}.tbi", f"{path}.csi"))]
        self._spool: IO[bytes] | None = None

    def _read_header(self) -> tuple[list[str], bytes]:
        if not self._binary:
            return vcf_text.read_header(self.path)
        from portab.genotypes import vcf_htslib

        return vcf_htslib.open_vcf(self.path).raw_header.splitlines(), b""

    def _scan(
        self, choose: Choose, decoding: Decoding | None, regions: Indices | None, workers: Workers
    ) -> Iterator[Batch]:
        if not self._binary and regions is None:
            return vcf_text.scan(self.path, len(self.samples.ids), choose, decoding, workers)
        from portab.genotypes import vcf_htslib

        return vcf_htslib.scan(self.path, choose, decoding, regions, workers)

    def locate(self, ids: Strings, workers: Workers) -> Indices:
        wanted = frozenset(ids.to_pylist())

        def choose(records: Records) -> Records:
            return records.take(np.flatnonzero([x in wanted for x in records.ids.to_pylist()]))

        return Records.join([each for each, _ in self._scan(choose, None, None, workers)]).loci

    def _regions(self, wanted: Wanted | None) -> Indices | None:
        """The regions to query, where an index that is not stale makes that the quicker way."""
        fresh = [p for p in self.paths[1:] if os.path.getmtime(p) >= os.path.getmtime(self.path)]
        if wanted is None or not fresh or len(fresh) < len(self.paths) - 1:
            return None
        loci = wanted.loci[is_placed(wanted.loci)]
        apart = np.flatnonzero(np.diff(loci) > _QUERY_SPAN + 2 * wanted.flank)
        if not len(loci):
            return None
        first, last = loci[np.append(0, apart + 1)], loci[np.append(apart, -1)]
        first = np.maximum(first - wanted.flank, (first >> 32 << 32) + 1)
        regions = np.column_stack([first, last + wanted.flank])
        windows = ((regions[:, 1] - regions[:, 0]) // _QUERY_SPAN + 1).sum()
        return regions if windows * _QUERY_BYTES < os.path.getsize(self.path) else None

    def load(self, wanted: Wanted | None, decoding: Decoding, workers: Workers) -> Records:
        self.close()
        parts, listed, skipped = [], 0, []

        def choose(records: Records) -> Records:
            skipped.append(np.count_nonzero(~is_placed(records.loci)))
            return records.select(wanted)

        batches = self._scan(choose, decoding, self._regions(wanted), workers)
        try:
            self._spool = tempfile.TemporaryFile()  # noqa: SIM115
            for records, dosages in batches:
                parts.append(records)
                if dosages is not None and dosages.size:
                    self._spool.write(dosages.data)
                listed += len(records)
                workers.report("Decoding records", listed, 0)
            self._spool.flush()
        except OSError as error:
            raise PortabError(
                f"{self.path}: its decoded genotypes could not be written to "
                f"{tempfile.gettempdir()} ({error.strerror}). Set TMPDIR to a larger disk."
            ) from None
        records, self.off_autosomes = Records.join(parts), int(sum(skipped))
        self._slots = np.cumsum(decoding.covers(records.loci)) - 1
        return records

    def read(self, rows: Indices, out: Array) -> None:
        if self._spool is None:
            raise ValueError("read before load")
        slots = self._slots[rows]
        for run in runs(slots - np.arange(len(slots))):
            os.preadv(self._spool.fileno(), [out[run].data], slots[run.start] * out.strides[0])

    def close(self) -> None:
        if self._spool:
            with contextlib.suppress(OSError):  # a full disk fails again when it flushes
                self._spool.close()
