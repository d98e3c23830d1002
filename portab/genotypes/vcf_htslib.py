"""Read through cyvcf2: a BCF, or a few regions of an indexed VCF."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import cyvcf2
import numpy as np
from cyvcf2.cyvcf2 import set_htslib_log_level

from portab.arrays import Array, Indices
from portab.errors import InputError
from portab.files.cells import strings
from portab.genome import chromosome_number
from portab.genotypes.protocol import BAD_GENOTYPE, MISSING, Decoding
from portab.genotypes.variants import Records
from portab.genotypes.vcf_text import Batch, Choose
from portab.parallel import Workers

_BATCH_GENOTYPES = 1 << 20


def open_vcf(path: str) -> Any:
    # htslib would print its own warnings beside our one message.
    set_htslib_log_level(0)
    try:
        # An absolute path cannot be taken for a URL.
        return cyvcf2.VCF(os.path.abspath(path))
    except Exception as error:
        raise InputError(f"{path}: this is not a valid VCF or BCF ({error}). Check it.") from None


def scan(
    path: str,
    choose: Choose,
    decoding: Decoding | None,
    regions: Indices | None,
    workers: Workers,
) -> Iterator[Batch]:
    """`regions` [count, 2] are first and last loci, disjoint and sorted; None is the whole file."""
    vcf = open_vcf(path)
    size = max(16, min(4096, _BATCH_GENOTYPES // len(vcf.samples)))

    def batches() -> Iterator[list[Any]]:
        records = iter(vcf) if regions is None else _in_regions(vcf, regions)
        try:
            yield from iter(lambda: list(itertools.islice(records, size)), [])
        except Exception as error:  # cyvcf2 raises nothing narrower
            raise InputError(
                f"{path}: the file is truncated or has a malformed record ({error}). "
                "Copy or make it again."
            ) from None

    # Fields are fetched in this thread, as reading a record may change the shared header.
    def fetch(batch: list[Any]) -> tuple[Records, list[tuple[Any, ...]]]:
        records, alleles = choose(_listed(batch)).split()
        keep = decoding.covers(records.loci) if decoding else np.zeros(len(records), bool)
        dosages = bool(decoding and decoding.dosages)
        chosen = zip(records.numbers[keep].tolist(), alleles[keep].tolist(), strict=True)
        return records, [_fields(batch[number], allele, dosages) for number, allele in chosen]

    def convert(fetched: tuple[Records, list[tuple[Any, ...]]]) -> Batch:
        records, fields = fetched
        if decoding is None:
            return records, None
        dosages = np.empty((len(fields), len(vcf.samples)), decoding.dtype)
        for row, (place, *values) in enumerate(fields):
            if not _count(*values, out=dosages[row]):  # type: ignore[misc]
                raise InputError(f"{path}: the record at {place} {BAD_GENOTYPE}")
        return records, dosages.take(decoding.samples, axis=1)

    yield from workers.map(convert, map(fetch, batches()))
    vcf.close()


def _in_regions(vcf: Any, regions: Indices) -> Iterable[Any]:
    names = {chromosome_number(name): name for name in vcf.seqnames}
    done = 0
    for first, last in regions.tolist():
        if name := names.get(first >> 32):
            for record in vcf(f"{name}:{first & 0xFFFFFFFF}-{last & 0xFFFFFFFF}"):
                # A long deletion overlaps several regions, and must come once.
                if (first >> 32 << 32 | record.POS) > done:
                    yield record
        done = last


def _listed(batch: list[Any]) -> Records:
    numbers = {name: chromosome_number(name) for name in {record.CHROM for record in batch}}
    return Records(
        np.arange(len(batch)),
        np.array([numbers[record.CHROM] << 32 | record.POS for record in batch], np.int64),
        strings(record.ID or "." for record in batch),
        strings(record.REF for record in batch),
        strings(",".join(record.ALT) or "." for record in batch),
    )


def _fields(record: Any, allele: int, dosages: bool) -> tuple[Any, ...]:
    keys = record.FORMAT
    codes = record.format("GT", int) if "GT" in keys else None
    values = record.format("DS") if dosages and "DS" in keys else None
    return f"{record.CHROM}:{record.POS}", codes, values, allele, len(record.ALT)


def _count(codes: Array | None, values: Array | None, allele: int, alts: int, out: Array) -> bool:
    """Fill one row by the rules of the text decoder; False if the record is malformed."""
    haploid: Any = False
    out[:] = MISSING
    if codes is not None:
        # BCF's code is (allele + 1) * 2 + phase: 0 or 1 if missing, negative if a call is shorter.
        first, second = codes[:, 0] >> 1, codes[:, -1] >> 1
        haploid = (first > 0) & ((second < 0) | (codes.shape[1] == 1))
        second = np.where(second < 0, first, second)
        if codes.shape[1] > 2 or max(first.max(), second.max()) > alts + 1:
            return False
        counts = (first == allele + 1).view(np.int8) + (second == allele + 1).view(np.int8)
        np.copyto(out, counts, where=(first > 0) & (second > 0))
    if values is not None and values.shape[-1] >= allele:
        if values.dtype.kind != "f":
            return False
        dosage = values[:, allele - 1] * (1 + haploid)
        if ((dosage < 0) | (dosage > 2.01)).any():
            return False
        np.copyto(out, np.minimum(dosage, 2), where=~np.isnan(dosage))
    return codes is not None or values is not None
