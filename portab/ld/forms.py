"""Quadratic forms u' R v, with D from population a and R from population b, without building R.

For standardized genotypes Z [variants, n], R = Z Z' / (n - 1), so

    u' R v = (u' Z) · (v' Z) / (n - 1)

`borrowing.terms` writes a counterfactual's R as three such terms. To serve them, each population
projects three parts: its own weights where the other can measure LD (SHARED), its own weights
elsewhere (ALONE), and the other's weights where it can measure LD itself (CROSS).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from portab.arrays import Floats, Indices, Mask
from portab.ld.borrowing import terms
from portab.ld.moments import Moments

# What multiplies a vector: a population's D (0 or 1), or one of these.
D_OF_COUNTERFACTUAL, UNIT, FILLED_SD = -1, -2, -3
SHARED, ALONE, CROSS = range(3)


@dataclass(frozen=True)
class Rules:
    hwe: bool = False
    standardized: bool = False
    min_call_rate: float = 0.0

    def well_called(self, moments: Moments) -> Mask:
        # The margin lets 95 calls of 100 pass a limit of 0.95.
        return (moments.call_rate >= self.min_call_rate - 1e-12) & (moments.called > 0)

    def usable(self, moments: Sequence[Moments]) -> Mask:
        usable: Mask = np.logical_and.reduce([self.well_called(each) for each in moments])
        for each in moments if self.standardized else ():
            usable &= each.varies
        return usable

    def measurable(self, moments: Moments) -> Mask:
        """On the standardized scale D = I, so `frequency` must not depend on whose D it is."""
        return moments.varies if self.standardized else moments.measurable


@dataclass(frozen=True)
class Entry:
    """One form, between two columns. A diagonal one takes R as the identity."""

    first: int
    second: int
    diagonal: bool = False


@dataclass(frozen=True, eq=False)
class Forms:
    """Columns are `mix @ (vectors * scales)`; those that only diagonal entries use come last.

    Without entries, only each population's scores of its own columns are wanted.
    """

    variables: Indices  # ascending
    vectors: Sequence[Floats]
    scaled_by: Sequence[int]
    mix: Floats
    entries: Sequence[Entry]
    pulls: bool = False  # also find R u, which takes a second pass
    influence: bool = False

    @cached_property
    def projected(self) -> int:
        with_ld = [max(entry.first, entry.second) for entry in self.entries if not entry.diagonal]
        return 1 + max(with_ld) if self.entries else len(self.mix)

    def scales(self, moments: Sequence[Moments], usable: Mask, hwe: bool) -> Floats:
        """[a, vectors, variants]; 0 for a variant that is left out."""
        sds = [each.sd(hwe) * usable for each in moments]
        scales = np.empty((len(moments), len(self.vectors), len(usable)))
        for a, vector in np.ndindex(scales.shape[:2]):
            by = self.scaled_by[vector]
            if by in (UNIT, FILLED_SD):
                scales[a, vector] = usable if by == UNIT else moments[a].filled_sd * usable
            else:
                scales[a, vector] = sds[a if by == D_OF_COUNTERFACTUAL else by]
        return scales


def symmetric_product(columns: Floats, pulls: Floats, entry: Entry) -> Floats:
    """Each variant's share of a form, from arrays [..., columns, variants]."""
    share = columns[..., entry.first, :] * pulls[..., entry.second, :]
    if entry.first != entry.second:
        share = (share + columns[..., entry.second, :] * pulls[..., entry.first, :]) / 2
    return share


def own_scores(scores: Floats) -> Floats:
    """A population's projections of its own weights, from those of the parts."""
    own: Floats = scores[0] if len(scores) == 1 else scores[SHARED] + scores[ALONE]
    return own


def sample_products(
    scores: Floats, duals: Floats, entries: Sequence[Entry], own: int, *, summed: bool
) -> Floats:
    """One population's share [a, b, entries] of each form, by sample unless `summed`."""

    def products(left: Floats, right: Floats) -> Floats:
        values = np.zeros((len(entries), left.shape[1]))
        for number, entry in enumerate(entries):
            if not entry.diagonal:
                np.multiply(left[entry.first], right[entry.second], out=values[number])
        return values.sum(axis=1) if summed else values

    own_terms = [products(own_scores(scores), own_scores(duals))]
    if len(scores) > 1:
        own_terms += [products(scores[part], duals[part]) for part in (SHARED, CROSS)]
    return by_counterfactual(own, own_terms)


def by_counterfactual(own: int, own_terms: Sequence[Floats]) -> Floats:
    """One population's share [a, b, ...] of the counterfactuals, before `with_own_value`.

    Its terms are those of its own weights and, unless it is alone, of SHARED and of CROSS.
    """
    if len(own_terms) == 1:
        return own_terms[0][None, None]
    whole, shared, cross = own_terms
    shares = np.zeros((2, 2, *whole.shape))
    shares[own, own] = whole
    for a, b in ((0, 1), (1, 0)):
        for term in terms(a, b):
            if term.masked and term.population == own:
                shares[a, b] = term.sign * (shared if own == a else cross)
    return shares


def counterfactual_values(
    scores: Sequence[Floats], duals: Sequence[Floats], entries: Sequence[Entry]
) -> Floats:
    """[a, b, entries]; 0 for diagonal entries."""
    shares = [
        sample_products(score, dual, entries, own, summed=True)
        for own, (score, dual) in enumerate(zip(scores, duals, strict=True))
    ]
    return with_own_value(np.sum(shares, axis=0))


def with_own_value(shares: Floats) -> Floats:
    """Add (a, a) to (a, b) last, so that equal populations give exactly equal values."""
    for a in range(len(shares)) if len(shares) > 1 else ():
        shares[a, 1 - a] += shares[a, a]
    return shares
