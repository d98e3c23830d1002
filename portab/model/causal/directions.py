"""A window's z-scores as independent observations of its causal effects.

With x the effects per standard deviation, in units of a standard error, z ~ N(R x, R). The panel's
R has too low a rank, and is too noisy, to be inverted. It is taken to be L L' + diag(d), where L
holds its leading directions. Then z gives

    along = L' x + N(0, I)        beside_j = d_j x_j + N(0, d_j)

A variant that the GWAS does not list has a row in L, and so can be found causal, but has d = 0.
"""

from dataclasses import dataclass, replace

import numpy as np

from portab.arrays import Floats, Indices
from portab.model.causal.inputs import Gwas, Sample, Singles, divide, thin

_MOST_DIRECTIONS = 200
_MOST_PEOPLE = 1000  # the time grows with their cube
_LEAST_STRENGTH = 0.03  # weaker directions are mostly the panel's chance
# More than this beside the directions is an error in the GWAS or the panel, unless the variant
# lies apart from them, with a d over `_APART`.
_MOST_BESIDE, _APART, _MOST_LOUD = 3.0, 0.1, 64


@dataclass(frozen=True)
class Observed:
    along: Singles  # [directions]
    beside: Singles  # [variants]


@dataclass(frozen=True)
class Directions:
    """What depends on the panel and on the GWAS's standard errors, but not on its effects."""

    loadings: Singles  # L [variants, directions]
    strengths: Floats  # the diagonal of L' shape L, which has nothing off it
    shape: Singles  # the prior variances, up to a factor
    remainder: Singles  # d
    per_allele: Floats  # turns x into effects per allele
    people: Indices  # those whose LD this is
    _listed: Indices
    _trust: Floats  # [listed]
    _projection: Floats  # [people, directions]

    def observe(self, source: Sample, gwas: Gwas) -> tuple["Directions", Observed]:
        """The GWAS's z-scores, and these directions with any more that its signals need."""
        listed, directions = self._listed, self
        z = (gwas.effects[listed] / self.per_allele[listed]).astype(np.float32)
        weighted = np.zeros(len(self.shape), np.float32)
        weighted[listed] = (self.shape[listed] * self._trust).astype(np.float32) * z
        by_person = (weighted @ source.standardized)[self.people]
        along = (by_person @ self._projection).astype(np.float32)
        beside = np.zeros(len(self.shape), np.float32)
        beside[listed] = self._trust * (z - (self.loadings @ along)[listed])
        loud = np.flatnonzero((np.abs(beside) > _MOST_BESIDE) & (self.remainder > _APART))
        if len(loud):
            loud = loud[np.argsort(-np.abs(beside[loud]), kind="stable")[:_MOST_LOUD]]
            directions, more = self._with_own(source, loud, beside[loud])
            along = np.concatenate([along, more])
            beside[listed] = self._trust * (z - (directions.loadings @ along)[listed])
        return directions, Observed(along, np.clip(beside, -_MOST_BESIDE, _MOST_BESIDE))

    def _with_own(
        self, source: Sample, rows: Indices, beside: Singles
    ) -> tuple["Directions", Singles]:
        """Add directions for strong variants that have too few proxies to lead one."""
        genotypes = _genotypes(source, self.people)
        missing = genotypes @ genotypes[rows].T / (len(self.people) - 1)
        missing -= self.loadings @ self.loadings[rows].T
        values, vectors = np.linalg.eigh(missing[rows].astype(np.float64))
        kept = values > _APART / 2
        whitening = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
        more = missing @ whitening
        extended = replace(
            self,
            loadings=np.hstack([self.loadings, more]),
            strengths=np.concatenate([self.strengths, self.shape @ more**2]),
            remainder=np.maximum(self.remainder - (more**2).sum(axis=1), 0),
        )
        return extended, beside @ whitening


Observation = tuple[Directions, Observed]


def _genotypes(source: Sample, people: Indices) -> Singles:
    return source.standardized if len(people) == source.size else source.standardized[:, people]


def find_directions(source: Sample, gwas: Gwas) -> Directions:
    listed = np.flatnonzero(gwas.listed & (source.sd > 0))
    per_allele, trust = _units(source, gwas, listed)
    people = thin(np.arange(source.size), _MOST_PEOPLE)
    genotypes = _genotypes(source, people)
    shape = source.prior_shape.astype(np.float32)
    weight, degrees = np.zeros(len(shape), np.float32), len(people) - 1
    weight[listed] = shape[listed] * trust
    weighted = genotypes[listed]
    weighted *= np.sqrt(weight[listed] / degrees)[:, None]
    values, vectors = _leading(weighted)
    background = np.diag(values * (vectors**2).sum(axis=0))
    vectors = vectors / np.sqrt(degrees)
    # Variants that are not listed, or not trusted, add to the background, which must stay diagonal.
    others = np.flatnonzero(weight < shape)
    added = genotypes[others] @ vectors.astype(np.float32) * np.sqrt(shape - weight)[others, None]
    strengths, rotation = np.linalg.eigh(background + added.T @ added)
    loadings = genotypes @ (vectors @ rotation).astype(np.float32)
    remainder = np.zeros(len(shape), np.float32)
    held = np.einsum("ij,ij->i", loadings, loadings)[listed]
    remainder[listed] = trust * np.maximum(1 - held, 0)
    return Directions(
        loadings, np.maximum(strengths, 0), shape, remainder, per_allele, people,
        listed, trust, vectors / values @ rotation,
    )  # fmt: skip


def _leading(weighted: Singles) -> tuple[Floats, Floats]:
    """The leading eigenvalues and vectors [people, directions] of `weighted.T @ weighted`.

    The last vectors fade to 0, so that rounding cannot decide whether one counts.
    """
    is_wide = len(weighted) < weighted.shape[1]
    gram = weighted @ weighted.T if is_wide else weighted.T @ weighted
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    cut = max([_LEAST_STRENGTH, *values[: max(len(values) - _MOST_DIRECTIONS, 0)][-1:]])
    values, vectors = values[values > cut], vectors[:, values > cut]
    if is_wide:
        vectors = weighted.T @ vectors / np.sqrt(values)
    return values, vectors * np.sqrt(np.minimum(3 * (values / cut - 1), 1))


def _units(source: Sample, gwas: Gwas, listed: Indices) -> tuple[Floats, Floats]:
    """Each variant's effect per allele for x = 1, and how far each listed one is trusted.

    se * sd is the same for all variants of one sample size. Where it departs by no more than the
    panel's error in sd, the GWAS knows sd better. Beyond that the variant had other people.
    """
    if not len(listed):
        return np.zeros(len(source.sd)), np.zeros(0)
    noise = gwas.standard_errors[listed] * source.sd[listed]
    unit = float(np.median(noise))
    departure = np.log(noise / unit)
    by_chance = 1.5 / (source.sd[listed] * np.sqrt(source.size))
    real = np.exp(departure - np.clip(departure, -by_chance, by_chance))
    per_allele = divide(unit, source.sd)
    per_allele[listed] = gwas.standard_errors[listed] / real
    return per_allele, 1 / (1 + 20 * np.maximum(real**2 - 1, 0))
