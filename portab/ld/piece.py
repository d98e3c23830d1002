"""One set of forms on one stretch of variants: what it asks of the genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from portab.arrays import Floats, Indices, Mask
from portab.ld.batch import Batch, View
from portab.ld.forms import (
    ALONE,
    CROSS,
    D_OF_COUNTERFACTUAL,
    SHARED,
    Forms,
    Rules,
    own_scores,
    symmetric_product,
)


@dataclass(frozen=True, eq=False)
class Piece:
    """What a method asks of a batch is in its arrays only once that batch has ended."""

    forms: Forms
    rows: Indices  # places in `forms.variables`
    views: Sequence[View]  # one for each population
    usable: Mask
    rules: Rules

    @cached_property
    def scales(self) -> Floats:
        return self.forms.scales([view.moments for view in self.views], self.usable, self.rules.hwe)

    @property
    def _scaled(self) -> Floats:
        return self.scales * [vector[self.rows] for vector in self.forms.vectors]

    @cached_property
    def columns(self) -> Floats:
        """[a, columns, variants]"""
        return self.forms.mix @ self._scaled

    @cached_property
    def measurable(self) -> list[Mask]:
        return [self.rules.measurable(view.moments) for view in self.views]

    def diagonal(self, starts: Indices) -> Floats:
        """[blocks, a, b, entries] for the blocks that begin at `starts`; 0 for entries with R."""
        size = len(self.views)
        values = np.zeros((len(starts), size, size, len(self.forms.entries)))
        for number, entry in enumerate(self.forms.entries):
            if entry.diagonal:
                products = self.columns[:, entry.first] * self.columns[:, entry.second]
                values[..., number] = np.add.reduceat(products, starts, axis=1).T[..., None]
        return values

    def project(self, batch: Batch) -> list[Floats]:
        """For each population [parts, projected columns, samples].

        There is one part unless a form takes its D and its R from different populations.
        """
        columns = self.columns[:, : self.forms.projected]
        parts = 3 if len(self.views) == 2 and self.forms.entries else 1
        scores = [np.zeros((parts, columns.shape[1], view.panel.width)) for view in self.views]
        for own, view in enumerate(self.views):
            if parts == 1:
                batch.project(view, columns[own], scores[own][0])
                continue
            shared, cross = self.measurable[1 - own], self.measurable[own]
            batch.project(view, columns[own] * shared, scores[own][SHARED])
            batch.project(view, columns[1 - own] * cross, scores[own][CROSS])
            alone = np.flatnonzero(~shared & view.moments.varies)
            batch.project(view.take(alone), columns[own][:, alone], scores[own][ALONE])
        return scores

    def no_pulls(self) -> Floats:
        size = len(self.views)
        return np.zeros((size, size, size, self.forms.projected, len(self.rows)))

    def pull(self, batch: Batch, duals: Sequence[Floats]) -> Floats:
        """R u [a, b, whose correlations, projected columns, variants], from the block's duals."""
        pulls = self.no_pulls()
        for own, (view, dual) in enumerate(zip(self.views, duals, strict=True)):
            whole = own_scores(dual)
            batch.back_project(view, whole, pulls[own, own, own])
            if len(self.views) == 2:
                # (R_a - P R_a P) u is R_a u outside P, and within it what the rest of u pulls.
                other, shared = 1 - own, self.measurable[1 - own]
                batch.back_project(view, whole, pulls[own, other, own], ~shared)
                batch.back_project(view, dual[ALONE], pulls[own, other, own], shared)
                batch.back_project(view, dual[CROSS], pulls[other, own, own], self.measurable[own])
        return pulls

    def add_influence(self, batch: Batch, pulls: Floats, influences: Sequence[Floats]) -> None:
        """Add each sample's influence [a, b, entries, samples] through the standard deviations.

        The value is u' R v. A sample z has the influence (Hampel 1974, JASA 69:383)

            (u' z)(v' z) + Σ_j (d_j - r_j) z_j²

        up to a constant; `sample_products` gives the first term. A genotype moves log sd by z²/2.
        That raises the form through D, by d_j = (u_j (R v)_j + v_j (R u)_j) / 2 over the vectors
        that this population's D scales. It lowers it through R, whose correlations are covariances
        over the same standard deviations, by the like r_j over this population's terms of R.
        Under HWE, D moves with the frequency instead: d_j z_j² becomes d_j hwe_slope_j z_j.
        """
        size, entries = len(self.views), self.forms.entries
        through_d, through_r = np.zeros((2, size, size, size, len(entries), pulls.shape[-1]))
        total = pulls.sum(axis=2)
        for a, whose in np.ndindex(size, size):
            by = [a if scale == D_OF_COUNTERFACTUAL else scale for scale in self.forms.scaled_by]
            moved = np.equal(by, whose)
            part = self.columns[a] if moved.all() else (self.forms.mix * moved) @ self._scaled[a]
            for number, entry in enumerate(entries):
                if moved.any():
                    pulled = self.columns[a][None] if entry.diagonal else total[a]
                    through_d[whose, a, :, number] = symmetric_product(part, pulled, entry)
                if not entry.diagonal:
                    through_r[whose, a, :, number] = symmetric_product(
                        self.columns[a], pulls[a, :, whose], entry
                    )
        for view, by_d, by_r, into in zip(
            self.views, through_d, through_r, influences, strict=True
        ):
            if self.rules.hwe:
                batch.project(view, by_d * view.moments.hwe_slope, into)
            batch.project(view, -by_r if self.rules.hwe else by_d - by_r, into, squared=True)
