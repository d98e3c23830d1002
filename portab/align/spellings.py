"""Rows whose letters can name another indel than the one they match.

The record `CT>C,CTT,CTTT` splits into `CT>C`, `C>CT` and `C>CTT`, so `CTT` is one allele in the
joined spelling and another in the trimmed one. Only the other allele, or the ID, tells which.
"""

import re
from dataclasses import replace

import numpy as np

from portab.align.match import Match, Reading, same_id, unmatched
from portab.alleles import UNKNOWN, clean_allele, trim_ends
from portab.arrays import Indices, groups, is_among
from portab.files.cells import cell_lengths
from portab.genotypes.variants import Variants
from portab.tables.effects import EffectTable
from portab.tables.status import Status

_RSID = re.compile(r"rs\d+")
_Spelling = tuple[str, str]  # REF and ALT


def reread_indels(table: EffectTable, variants: Variants, match: Match) -> Match:
    """Turn each row that has several readings into a tie, or leave it out if its ID fits none."""
    if variants.pairs.is_snp.all():
        return match
    lone = table.shifts.second == UNKNOWN
    padded = np.minimum(*map(cell_lengths, (table.rows.effect_allele, table.rows.other_allele))) > 1
    rows = np.flatnonzero((lone | padded) & (match.status == Status.USED))
    rows = rows[
        is_among(variants.loci[match.variant[rows]], variants.loci[variants.pairs.is_indel])
    ]
    listed = np.flatnonzero(is_among(variants.loci, variants.loci[match.variant[rows]]))
    at_locus = {variants.loci[entries[0]]: entries for entries in groups(variants.loci, listed)}

    ties, misnamed = dict(match.ties), []
    for row in rows.tolist():
        entries = at_locus[variants.loci[match.variant[row]]]
        named = [entry for entry in entries.tolist() if same_id(table, row, variants, entry)]
        readings = _readings(table, row, variants, entries) if len(entries) > 1 else []
        fitting = [reading for reading in readings if reading[0] in named]
        if not lone[row]:
            if fitting and match.variant[row] not in named and row not in ties:
                ties[row] = fitting
        elif (match.variant[row], match.counts_ref[row]) in readings:
            ties[row] = readings
            if named and not fitting:
                misnamed.append(row)
        elif len(entries) == 1 and _may_be_an_absent_snp(table, row, variants, entries[0]):
            misnamed.append(row)
    return unmatched(replace(match, ties=ties), np.array(misnamed, np.int64), Status.OTHER_ID)


def _readings(table: EffectTable, row: int, variants: Variants, entries: Indices) -> list[Reading]:
    """Each allele at the position that some spelling gives the letters of the effect allele."""
    effect = clean_allele(table.rows.effect_allele[row].as_py())
    records = {
        entry: (ref, alt)
        for entry in entries.tolist()
        if (ref := clean_allele(variants.ref[entry].as_py()))
        and (alt := clean_allele(variants.alt[entry].as_py()))
    }
    longest = max((ref for ref, _ in records.values()), key=len, default="")
    readings = []
    for entry, record in records.items():
        refs, alts = zip(*_spellings(record, longest), strict=True)
        readings += [(entry, ref) for ref in (False, True) if effect in (refs if ref else alts)]
    return readings


def _spellings(record: _Spelling, longest_ref: str) -> list[_Spelling]:
    """As written, as joined with the position's other records, and without shared last bases."""
    ref, alt = record
    padding = longest_ref[len(ref) :] if longest_ref.startswith(ref) else ""
    return [record, (ref + padding, alt + padding), trim_ends(ref, alt)]


def _may_be_an_absent_snp(table: EffectTable, row: int, variants: Variants, entry: int) -> bool:
    """A lone base also fits an indel anchored on it, which then has another rsID."""
    names = {table.rows.ids[row].as_py(), variants.ids[entry].as_py()}
    differ = len(names) > 1 and all(map(_RSID.fullmatch, names))
    return differ and bool(table.shifts.is_snp[row])
