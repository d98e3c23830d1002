"""The slow, obvious twin of portab's arithmetic: dense D and R, NumPy only.

Genotypes are float arrays [samples, variants] of dosages, NaN where missing, already aligned and
filtered. Weights and effects are padded with zeros to the same variants.
"""

from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np

SOURCE, TARGET = 0, 1
# The places in a counterfactual's key (d, r, e) that each factor switches.
SWITCHES = {"frequency": (0,), "ld": (1,), "effects": (2,), "covariance": (0, 1)}
MIN_MINOR_ALLELES = 5
MIN_MINOR_FREQUENCY = 0.01
# Below this share of its variance, what the covariates leave of a variant is rounding error.
MIN_REMAINING_SHARE = 1e-20


@dataclass(frozen=True)
class Population:
    sd: np.ndarray
    correlation: np.ndarray
    varies: np.ndarray
    measurable: np.ndarray

    def standardized(self, kept):
        everywhere = np.ones(kept.sum(), dtype=bool)
        return replace(
            self,
            sd=np.ones(kept.sum()),
            correlation=self.correlation[np.ix_(kept, kept)],
            varies=everywhere,
            measurable=everywhere,
        )


def describe(dosages, variance="empirical", covariates=None):
    dosages = np.asarray(dosages, dtype=float)
    called = (~np.isnan(dosages)).sum(axis=0)
    mean = np.nanmean(dosages, axis=0)
    varies = np.nanmax(dosages, axis=0) > np.nanmin(dosages, axis=0)
    allele_count = np.nansum(dosages, axis=0)
    minor_count = np.minimum(allele_count, 2 * called - allele_count)
    rare = (minor_count < MIN_MINOR_ALLELES) & (minor_count / (2 * called) < MIN_MINOR_FREQUENCY)
    variances = {
        "empirical": np.nanvar(dosages, axis=0, ddof=1),
        "hwe": mean * (1 - mean / 2),
    }[variance]

    centred = np.where(np.isnan(dosages) | ~varies, 0, dosages - mean)
    residuals = centred
    if covariates is not None:
        design = np.column_stack([np.ones(len(dosages)), covariates])
        residuals = centred - design @ np.linalg.lstsq(design, centred, rcond=None)[0]
        variances = variances * (len(design) - 1) / (len(design) - np.linalg.matrix_rank(design))
    remaining = (residuals**2).sum(axis=0) / np.where(varies, (centred**2).sum(axis=0), 1)
    spread = remaining > MIN_REMAINING_SHARE

    correlation = np.zeros((len(mean), len(mean)))
    if spread.any():
        correlation[np.ix_(spread, spread)] = np.corrcoef(residuals[:, spread], rowvar=False)
    sd = np.where(spread, np.sqrt(variances * remaining), 0)
    return Population(sd, correlation, varies, measurable=varies & ~rare)


def covariance_matrix(gives_d, gives_r):
    """Σ = D R D, with the correlations that `gives_r` cannot measure taken from `gives_d`."""
    both_measurable = np.outer(gives_r.measurable, gives_r.measurable)
    correlation = np.where(both_measurable, gives_r.correlation, gives_d.correlation)
    d = np.diag(gives_d.sd)
    return d @ correlation @ d


def metrics(sigma, weights, effects):
    squared_error = (weights - effects) @ sigma @ (weights - effects)
    genetic_variance = effects @ sigma @ effects
    score_variance = weights @ sigma @ weights
    covariance = weights @ sigma @ effects
    slope = covariance / score_variance if score_variance > 0 else np.nan
    explained = slope * covariance
    return {
        "error": squared_error,
        "rmse": np.sqrt(squared_error) if squared_error >= 0 else np.nan,
        "genetic_variance": genetic_variance,
        "score_variance": score_variance,
        "covariance": covariance,
        "explained": explained,
        "slope": slope,
        "r2": explained / genetic_variance if genetic_variance > 0 else np.nan,
    }


def attribute(counterfactuals, factors, method):
    orders = {"shapley": list(permutations(factors)), "sequential": [factors]}[method]
    terms = dict.fromkeys(factors, 0.0)
    for order in orders:
        state = [SOURCE] * 3
        for factor in order:
            before = counterfactuals[tuple(state)]
            for place in SWITCHES[factor]:
                state[place] = TARGET
            terms[factor] += (counterfactuals[tuple(state)] - before) / len(orders)
    return terms


def on_scale(populations, weights, effects, scale, per_sd):
    """Return populations, weights and effects on `scale`, and which variants they keep."""
    weights = np.asarray(weights, dtype=float)
    effects = [np.asarray(beta, dtype=float) for beta in effects]
    if scale == "raw" and not per_sd:
        return populations, weights, effects, np.ones(len(weights), dtype=bool)
    if scale != "standardized":
        raise ValueError(f"scale={scale!r} with per_sd={per_sd} has no meaning")
    if not per_sd:
        weights = weights * populations[0].sd
        effects = [beta * own.sd for beta, own in zip(effects, populations, strict=True)]
    kept = np.all([population.varies for population in populations], axis=0)
    populations = [population.standardized(kept) for population in populations]
    return populations, weights[kept], [beta[kept] for beta in effects], kept


def decompose(
    source,
    target,
    weights,
    source_effects,
    target_effects,
    *,
    blocks=None,
    metric="error",
    method="shapley",
    factors=("frequency", "ld", "effects"),
    variance="empirical",
    scale="raw",
    per_sd=False,
    covariates=None,
):
    """Return source, target, gap, each factor, between_blocks and the counterfactuals.

    The totals are whole-sample values. The counterfactuals are within blocks, and keyed by the
    populations (0 source, 1 target) that give D, R and the effects. If one of them has no value,
    `frequency` and `ld` are NaN and the gap is split between `covariance` and `effects`.
    """
    populations = [
        describe(dosages, variance, own_covariates)
        for dosages, own_covariates in zip(
            (source, target), (None, None) if covariates is None else covariates, strict=True
        )
    ]
    populations, weights, effects, kept = on_scale(
        populations, weights, (source_effects, target_effects), scale, per_sd
    )
    labels = np.zeros(kept.sum()) if blocks is None else np.asarray(blocks)[kept]
    same_block = labels[:, None] == labels[None, :]

    def value(d, r, e, pairs=1):
        sigma = covariance_matrix(populations[d], populations[r]) * pairs
        return metrics(sigma, weights, effects[e])[metric]

    counterfactuals = {key: value(*key, same_block) for key in product((SOURCE, TARGET), repeat=3)}
    result = {"source": value(SOURCE, SOURCE, SOURCE), "target": value(TARGET, TARGET, TARGET)}
    result["gap"] = result["target"] - result["source"]
    if np.isnan(list(counterfactuals.values())).any():
        result |= {factor: np.nan for factor in factors if factor != "effects"}
        factors = dict.fromkeys(name if name == "effects" else "covariance" for name in factors)
    result |= attribute(counterfactuals, tuple(factors), method)
    within_blocks = counterfactuals[(TARGET,) * 3] - counterfactuals[(SOURCE,) * 3]
    result["between_blocks"] = result["gap"] - within_blocks
    result["counterfactuals"] = counterfactuals
    return result


def error(
    target, weights, effects, *, variance="empirical", scale="raw", per_sd=False, covariates=None
):
    """Return the eight whole-sample metrics. `covariates` is one [samples, k] array.

    The standardized scale takes the target as the source too.
    """
    (population,), weights, (effects,), _ = on_scale(
        [describe(target, variance, covariates)], weights, [effects], scale, per_sd
    )
    return metrics(covariance_matrix(population, population), weights, effects)
