"""Write some variants of a cohort as a PLINK 2 fileset."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pgenlib

from portab.arrays import Array, Indices
from portab.arrow import take
from portab.files.writing import write_table
from portab.genome import X, chromosomes_of, positions_of
from portab.genotypes.cohort import Cohort
from portab.parallel import Workers

SUFFIXES = (".pgen", ".pvar", ".psam")


def write_fileset(
    cohort: Cohort, rows: Indices, samples: Indices, drafts: list[Path], workers: Workers
) -> None:
    """Multiallelic sites are written split and whole, so that REF can still be counted."""
    variants = cohort.listing
    rows = variants.whole_sites(rows)
    rows = rows[np.argsort(variants.loci[rows], kind="stable")]
    _write_pgen(cohort, rows, samples, drafts[0], workers)
    columns = {
        "#CHROM": take(variants.chromosome_names, rows),
        "POS": positions_of(variants.loci[rows]),
        "ID": take(variants.unique_ids, rows),
        "REF": take(variants.ref, rows),
        "ALT": take(variants.alt, rows),
    }
    preamble = f"##reference={cohort.build}\n" if cohort.build else ""
    write_table(".pvar", drafts[1], [columns], workers, preamble)

    # PLINK reads this file, so IDs stay exactly as they were.
    labels = cohort.samples.labels
    texts = {"#IID": cohort.samples.ids}
    if labels:
        texts = {name: cells.to_pylist() for name, cells in labels.columns.items()}
    # The sex may have come from a table or from haploid calls, which a .pgen does not keep.
    if (chromosomes_of(variants.loci[rows]) == X).any():
        texts = {name: cells for name, cells in texts.items() if name.upper() != "SEX"}
        texts["SEX"] = [("NA", "1", "2")[code] for code in cohort.sex]
    lines = ["#" + "\t".join(texts).lstrip("#")]
    lines += ["\t".join(cells[sample] or "NA" for cells in texts.values()) for sample in samples]
    drafts[2].write_text("\n".join(lines) + "\n", encoding="utf-8")


def _write_pgen(
    cohort: Cohort, rows: Indices, samples: Indices, draft: Path, workers: Workers
) -> None:
    decoding = cohort.decoding
    columns = np.searchsorted(decoding.samples, samples)
    step = max(1, (1 << 22) // len(decoding.samples))

    def read(start: int) -> Array:
        some = rows[start : start + step]
        dosages: Array = np.empty((len(some), len(decoding.samples)), decoding.dtype)
        cohort.read(some, np.zeros(len(some), bool), dosages)
        return dosages.take(columns, axis=1)

    writer = None
    try:
        writer = pgenlib.PgenWriter(
            os.fsencode(draft),
            len(samples),
            variant_ct=len(rows),
            nonref_flags=not cohort.ref_trusted,
            dosage_present=decoding.dosages,
        )
        append = writer.append_dosages_batch if decoding.dosages else writer.append_biallelic_batch
        for dosages in workers.map(read, range(0, len(rows), step)):
            append(dosages)
        writer.close()
    except RuntimeError:
        # Collected, the writer would finish its closed file again and print a traceback.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(writer))
        draft.write_bytes(b"")
        raise OSError("writing its .pgen file failed") from None
