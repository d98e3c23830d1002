"""Which allele is REF, where a file's order does not say and a site is split over several records.

Elsewhere the order changes no result, and is left alone.
"""

from collections.abc import Callable
from itertools import combinations, islice

import numpy as np
import pyarrow.compute as pc

from portab.arrays import Array, Indices, Mask, repeated
from portab.arrow import as_mask, strings
from portab.genotypes.records import Records
from portab.genotypes.sites import nested, shared_loci, texts_at

Reader = Callable[[Indices], Array]  # the ALT dosages of some rows, negative where missing
Pairs = list[tuple[str, str]]

MOST_ALLELES = 2.1  # a person's ALT dosages at one site, with their rounding
_MOST_RECORDS = 32  # of one site; the search is quadratic
_CLEAR_LOG_ODDS = 3.0
_WRONG_CALL_RATE = 1e-3
_SITES_CHECKED = 50


def _split_sites(records: Records, readable: Mask) -> list[Indices]:
    """A record that lists several ALT alleles has said which allele they share."""
    shared = shared_loci(records.loci, readable & ~records.failed)
    split = (rows[~repeated(records.numbers[rows])] for rows in shared)
    return [rows for rows in split if 1 < len(rows) <= _MOST_RECORDS]


def exchanges(records: Records, readable: Mask, read: Reader) -> Mask:
    """The rows whose ALT is in truth REF."""
    exchange = as_mask(pc.is_in(records.ref, strings(["0", "."]))).copy()
    sites = _split_sites(records, readable & ~exchange)
    for rows, pairs in zip(sites, texts_at(sites, records.ref, records.alt), strict=True):
        exchange[rows] = _exchanges_at(rows, pairs, read)
    return exchange


def is_reversed(records: Records, readable: Mask, read: Reader) -> bool:
    """Whether a file that claims to know REF has it last, as after a wrong import of BGEN."""
    sites = _split_sites(records, readable)
    texts = zip(sites, texts_at(sites, records.ref, records.alt), strict=True)
    checked = [
        all(_exchanges_at(rows, pairs, read)) and _fits_reversed(read(rows))
        for rows, pairs in islice(texts, _SITES_CHECKED)
    ]
    return 2 * sum(checked) > len(checked)


def _fits_reversed(dosages: Array) -> bool:
    """Records that were called apart can be impossible for some people in either order."""
    as_written, reverse = (
        np.mean(np.where(dosages < 0, 0, alts).sum(axis=0) > MOST_ALLELES)
        for alts in (dosages, 2 - dosages)
    )
    return bool(reverse <= as_written / 4)


def _exchanges_at(rows: Indices, pairs: Pairs, read: Reader) -> Mask:
    """Every REF starts with the genome's base. Where both alleles do, the genotypes decide."""
    exchange = np.zeros(len(rows), bool)
    bases = [{ref[:1], alt[:1]} & set("ACGT") for ref, alt in pairs]
    snps = [own for own, pair in zip(bases, pairs, strict=True) if len("".join(pair)) == 2]
    for witnesses in (list(filter(None, bases)), snps):
        if len(witnesses) > 1 and len(shared := set.intersection(*witnesses)) == 1:
            exchange[:] = [alt[:1] in shared and ref[:1] not in shared for ref, alt in pairs]
            break
    anchored = [place for place, (ref, alt) in enumerate(pairs) if ref[:1] == alt[:1]]
    if len(anchored) > 1:
        exchange[anchored] = _by_genotypes([pairs[x] for x in anchored], read(rows[anchored]))
    return exchange


def _by_genotypes(pairs: Pairs, dosages: Array) -> Mask:
    """The likeliest order; in doubt, the file's. At most one ALT is the major allele."""
    dosages = dosages[:, (dosages >= 0).all(axis=0)].astype(np.float32)
    as_written = np.zeros(len(pairs), bool)
    minor = dosages.sum(axis=1) > dosages.shape[1]
    best, highest = as_written, -np.inf
    for order in (as_written, ~as_written, minor, *(minor ^ np.eye(len(pairs), dtype=bool))):
        refs = [pair[exchanged] for pair, exchanged in zip(pairs, order.tolist(), strict=True)]
        if all(nested(*two) for two in combinations(refs, 2)):
            fit = _log_likelihood(np.where(order[:, None], 2 - dosages, dosages))
            if fit > highest + _CLEAR_LOG_ODDS:
                best, highest = order, fit
    return best


def _log_likelihood(alts: Array) -> float:
    """That each person drew two alleles of one site; to have more takes a wrong call."""
    totals = alts.sum(axis=0)
    counts = np.append(alts.sum(axis=1, dtype=float), np.maximum(2 - totals, 0).sum(dtype=float))
    counts = counts[counts > 0]
    wrong_calls = np.count_nonzero(totals > MOST_ALLELES)
    return float(counts @ np.log(counts / counts.sum()) + wrong_calls * np.log(_WRONG_CALL_RATE))
