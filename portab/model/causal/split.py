"""From the genome's sums to the eight counterfactuals of `explained`, and their errors.

Functions of `values` use plain arithmetic, so that they serve complex steps and arrays alike.
"""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np

from portab.arrays import Floats
from portab.model.attribution import Counterfactual
from portab.model.causal.chromosome import Evidence
from portab.model.causal.inputs import divide
from portab.model.causal.sums import COVARIANCE, IMPLIED, MEASURED, VARIANCE, Sums
from portab.model.uncertainty import Quantities, Values

# The errors, besides the sampling of people, that `add_quantities` gives to `Quantities`.
CAUSES = ("causal gwas", "causal posterior", "causal prior", "causal departure")

_PAIRS = tuple(np.ndindex(2, 2))
_COVARIANCES = [("causal covariance", *pair) for pair in _PAIRS]
_VARIANCES = [("causal variance", *pair) for pair in _PAIRS]
_DEPARTURES = [("causal departure", *pair) for pair in _PAIRS]
_MEASURED = [("causal measured", side) for side in range(2)]
_NOISE = [("causal noise", side) for side in range(2)]

# The standard errors of a posterior that more windows do not remove, as shares of C. The level's
# has a fixed part, and a share of the winner's curse that the posterior takes off.
_LEVEL_ERROR, _CURSE_ERROR = 0.009, 0.055
# In the C with the target's frequencies, and in those with its LD: from a GWAS, and from weights.
_TRANSFER_ERRORS = np.array([0.011, 0.012]), np.array([0.022, 0.04])
_TRANSFERRED = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
# Where selection made much of a score, the posterior rests on the prior and is too sure of itself.
# Its standard errors times the winner's curse, up to a limit, times the first are one more error.
# If rare variants matter more than the prior says, the score transfers less well, by the second.
_SPREAD_ERROR, _RARE_SHIFT, _MOST_CURSE = 5.0, 13.0, 0.3
_FAR_APART = 0.2  # the change in C and V from which those hold in full
# How far the truth may lie from what the weights imply, along the way to `_to_causal` in log C.
_TAGGING_RANGE = {"hits": (-0.8, 1.15), "clumped": (-0.3, 0.7), "dense": (-0.1, 0.25)}
_MOST_TAGGING_FACTOR = 4
_MOST_MISSED = 0.4
_SEQUENCE_SHARE = 0.8


def _mixture(sums: Sums, evidence: Evidence) -> Floats:
    """How much of `covariance` and of `implied` makes up C.

    The weights know what an independent GWAS does not. The more of the measured Cov(g, S) its
    posterior misses, the more they count.
    """
    if not evidence.uses_gwas:
        return np.array([0.0, 1.0])
    totals = sums.values.sum(axis=0)
    own, implied, measured = totals[COVARIANCE][0], totals[IMPLIED][0], totals[MEASURED][0]
    if not evidence.independent or implied <= 0:
        return np.array([1.0, 0.0])
    missed = 1 - (own - sums.omitted[0]) / measured if own * measured > 0 else 1.0
    share = float(np.clip(missed / _MOST_MISSED, 0, 1))
    return np.array([1 - share, share * (own or 1.0) / implied])


def _matrix(sums: Sums, evidence: Evidence) -> Floats:
    """Turns FORMS into C, V and the measured Cov(g, S) of the whole score."""
    matrix, mixture = np.zeros((10, sums.values.shape[1])), _mixture(sums, evidence)
    for share, place in zip(mixture, (COVARIANCE, IMPLIED), strict=True):
        matrix[:4, place] = share * np.eye(4)
    matrix[4:8, VARIANCE] = np.eye(4)
    # Variants that a GWAS omits are taken to do as well, against the posterior, as the others.
    own = sums.values.sum(axis=0)[COVARIANCE if evidence.uses_gwas else IMPLIED][[0, 3]]
    omitted = np.clip(sums.omitted / np.where(own != 0, own, np.inf), -0.9, 0.9)
    matrix[8:, MEASURED] = np.diag(1 / (1 - omitted))
    return matrix


def region_values(sums: Sums, evidence: Evidence) -> dict[Hashable, Floats]:
    """The keys of `add_quantities`, as arrays over `sums.loci` that add up to its values."""
    matrix = _matrix(sums, evidence)
    noise = sums.noise * matrix[8:, MEASURED].diagonal() ** 2
    columns = [*(matrix @ sums.values.T), *noise.T, *np.zeros((4, len(noise)))]
    keys = [*_COVARIANCES, *_VARIANCES, *_MEASURED, *_NOISE, *_DEPARTURES]
    return dict(zip(keys, columns, strict=True))


def add_quantities(quantities: Quantities, sums: Sums, evidence: Evidence) -> None:
    """Add the values that the functions below read, with their influences and `CAUSES`."""
    regions, matrix = region_values(sums, evidence), _matrix(sums, evidence)
    influences = [matrix @ sums.source_influence, matrix @ sums.target_influence]
    for row, (key, by_window) in enumerate(regions.items()):
        own = {side: x[row] for side, x in enumerate(influences) if row < len(x) and x.size}
        quantities.add(key, float(by_window.sum()), own)
    values = quantities.values
    noise = np.maximum([values[key] for key in _NOISE], 0)
    # A squared estimate's noise varies about the mean that is taken off.
    quantities.add_covariance(CAUSES[0], _MEASURED + _NOISE, np.diag([*noise, *(2 * noise**2)]))
    mixture = _mixture(sums, evidence)
    quantities.add_covariance(CAUSES[1], _COVARIANCES, np.tensordot(mixture**2, sums.spread, 1))
    quantities.add_covariance(CAUSES[2], _COVARIANCES, _prior_error(values, sums, evidence))
    quantities.add_covariance(CAUSES[3], _DEPARTURES, _departures(regions, sums))


def _to_causal(values: Values) -> Floats:
    """The change in C if the score's variants were the causal ones, at the same C(S, S)."""
    covariances, variances = (
        np.array([values[key] for key in x]) for x in (_COVARIANCES, _VARIANCES)
    )
    return np.asarray(variances * covariances[0] / (variances[0] or np.inf) - covariances)


def _varies_with_trait(values: Values) -> bool:
    """Whether C(S, S) and V(S, S), which the prior's errors are shares of, are not 0."""
    return bool(values[_COVARIANCES[0]] and values[_VARIANCES[0]])


def _curse(values: Values) -> float:
    """The winner's curse that a posterior takes off, as a share of C(S, S)."""
    return float(abs(values[_MEASURED[0]] / values[_COVARIANCES[0]] - 1))


def _apart(values: Values) -> float:
    """From 0 where the score does as in the source, to 1 between distant populations."""
    change = sum(abs(values[keys[3]] / values[keys[0]] - 1) for keys in (_COVARIANCES, _VARIANCES))
    return float(min(change / _FAR_APART, 1))


def _prior_error(values: Values, sums: Sums, evidence: Evidence) -> Floats:
    covariances = np.array([values[key] for key in _COVARIANCES])
    if not _varies_with_trait(values):
        return np.zeros((4, 4))
    transferred = _apart(values) ** 0.5 * _TRANSFERRED * covariances
    share = _weights_share(sums, evidence)
    sizes = np.array([1 - share, share]) @ _TRANSFER_ERRORS
    errors = sizes[:, None] * transferred
    covariance = errors.T @ errors
    if not evidence.uses_weights:
        level = np.hypot(_LEVEL_ERROR, _CURSE_ERROR * _curse(values)) * covariances
        covariance += np.outer(level, level)
        covariance += (_SPREAD_ERROR * min(_curse(values), _MOST_CURSE)) ** 2 * sums.spread[0]
    # A prior that was fitted on few windows is less sure.
    few = 1 + 20 * evidence.uses_gwas / max(len(sums.loci), 4)
    return np.asarray(few * covariance)


def _weights_share(sums: Sums, evidence: Evidence) -> float:
    """How much of C(S, S) comes from the weights."""
    totals = sums.values.sum(axis=0)
    parts = _mixture(sums, evidence) * [totals[COVARIANCE][0], totals[IMPLIED][0]]
    return float(parts[1] / (parts.sum() or np.inf))


def _departures(regions: dict[Hashable, Floats], sums: Sums) -> Floats:
    """The covariance of the target's own effects with the score, as shares of its Cov(g, S).

    That is 0 in expectation only. Its size shows in how the windows scatter about θ C(T, T).
    """
    expected, measured = regions[_COVARIANCES[3]], regions[_MEASURED[1]]
    if not expected.sum() or sums.exposure[3, 3] <= 0:
        return np.zeros((4, 4))
    shares = expected / expected.sum()
    scatter = 0.25 * shares @ shares  # where nothing shows it, each window departs by a half
    if measured.sum():
        left = measured / measured.sum() - shares
        seen = max(left @ left - regions[_NOISE[1]].sum() / measured.sum() ** 2, 0)
        scatter = (2 * scatter + (len(shares) - 1) * seen) / (len(shares) + 1)
    ratios = np.array([regions[key].sum() for key in _COVARIANCES]) / expected.sum()
    unseen = np.eye(4) - np.outer(ratios, np.eye(4)[3])
    return np.asarray(scatter * unseen @ sums.exposure @ unseen.T / sums.exposure[3, 3])


def extremes(values: Values, sums: Sums, evidence: Evidence) -> list[dict[Hashable, Any]]:
    """`values` under the least and the most favourable tagging that the evidence allows.

    A statistic's interval runs from its least value under these and `values`, less 1.96 standard
    errors, to its greatest plus as many.
    """
    covariances = np.array([values[key] for key in _COVARIANCES])
    if evidence.uses_weights:
        factors = 1 + _to_causal(values) / np.where(covariances != 0, covariances, np.inf)
        factors = np.clip(factors, 1 / _MOST_TAGGING_FACTOR, _MOST_TAGGING_FACTOR)
        step = factors ** _weights_share(sums, evidence)
        cases = [covariances * step**end for end in _TAGGING_RANGE[evidence.kind]]
    elif _varies_with_trait(values):
        cases = [covariances + _with_rarer_effects(values, sums)]
    else:
        cases = []
    return [{**values, **dict(zip(_COVARIANCES, case, strict=True))} for case in cases]


def _with_rarer_effects(values: Values, sums: Sums) -> Floats:
    """The change in C by which the posterior most readily lowers C(T, T) / C(S, S)."""
    gradient = np.array([-values[_COVARIANCES[3]], 0, 0, values[_COVARIANCES[0]]])
    along = sums.spread[0] @ gradient
    size = _RARE_SHIFT * min(_curse(values), _MOST_CURSE) * _apart(values)
    return -size * divide(along, np.sqrt(np.abs(along @ gradient)))


def score_variance(values: Values, side: int) -> Any:
    """Var(S) in the source (0) or the target (1), without chance LD between distant variants."""
    return values["causal variance", side, side]


def posterior_covariance(values: Values) -> Any:
    """Cov(g, S) in the source, if its GWAS trained the score. From weights alone, about Var(S)."""
    return values[_COVARIANCES[0]]


def measured_covariance(values: Values, side: int) -> Any:
    """Cov(g, S) as that side's GWAS measures it. Too large if the GWAS trained the score."""
    return values[_MEASURED[side]]


def measured_explained(values: Values, side: int) -> Any:
    """`explained` from that side's GWAS. A noisy estimate squares to too much, by its variance."""
    squared = values[_MEASURED[side]] ** 2 - values[_NOISE[side]]
    return squared / score_variance(values, side)


def shared_noise(values: Sequence[Values], scores: Sequence[Floats], side: int) -> Values:
    """How one GWAS's errors covary between two scores, given each one's values and people's scores.

    They correlate as the scores do through LD. That is read off the scores' difference, since
    population structure can only add to its variance, and so cannot narrow an interval.
    """
    one, other = (
        own / np.sqrt(score_variance(sums, side)) for own, sums in zip(scores, values, strict=True)
    )
    alike, opposed = (max(1 - np.var(one - sign * other, ddof=1) / 2, 0) for sign in (1, -1))
    noise = np.maximum([own[_NOISE[side]] for own in values], 0)
    covariance = (alike - opposed) * np.sqrt(noise.prod())
    return {_MEASURED[side]: covariance, _NOISE[side]: 2 * covariance**2}


def source_explained(values: Values, evidence: Evidence) -> Any:
    """From the source's GWAS; without one the score is taken to be calibrated, giving Var(S)."""
    if not evidence.has_gwas:
        return score_variance(values, 0)
    if evidence.uses_weights:
        return measured_explained(values, 0)
    return posterior_covariance(values) ** 2 / score_variance(values, 0)


def counterfactuals(values: Values, source: Any, target: Any = None) -> Counterfactual:
    """`explained` with D from a, R from b and the effects from c.

    `source` and `target` are each side's own `explained` or R², in one unit, from any evidence.
    Without `target` the effects are equal, which is the forecast.
    """

    def explained(a: int, b: int, c: int) -> Any:
        side = int(c and target is not None)
        ratio = values["causal covariance", a, b] / values["causal covariance", side, side]
        if side:
            ratio = ratio + values["causal departure", a, b]
        level = (source, target)[side] * score_variance(values, side)
        return level * ratio**2 / values["causal variance", a, b]

    return explained


def effect_slope(values: Values, source: Any, target: Any) -> Any:
    """θ, from each side's Cov(g, S). From an R², that is the root of R² times `score_variance`."""
    return target / values[_COVARIANCES[3]] / (source / values[_COVARIANCES[0]])


def is_sequence(sums: Sums) -> bool:
    """Whether the panel can be expected to hold the causal variants, so `effects` is identified."""
    return bool(sums.density[1] >= _SEQUENCE_SHARE * sums.density[0] > 0)


def training_verdict(sums: Sums, evidence: Evidence) -> Literal["trained", "same answer", "ask"]:
    """Whether a source GWAS, not declared independent, can be taken to have trained the score.

    If nothing shows that it did, that matters only where the posterior's Cov(g, S) and the
    measured one disagree.
    """
    if _predicts_noise(sums.training, evidence.kind == "dense"):
        return "trained"
    if evidence.cut_down:  # there is no posterior, and the measured level is used in either case
        return "same answer"
    totals = sums.values.sum(axis=0)
    measured, listed = totals[MEASURED][0], totals[COVARIANCE][0] - sums.omitted[0]
    allowed = max(0.02 * abs(measured), np.sqrt(max(sums.noise[:, 0].sum(), 0)))
    return "same answer" if abs(measured - listed) <= allowed else "ask"


def _predicts_noise(products: Floats, is_joint: bool) -> bool:
    """Weights that were fitted to a GWAS predict its noise, and no others can.

    Either they leave less of z unexplained than the noise alone would, or joint weights and their
    signs explain much of what R u leaves. `products` are those of (z, w / se, R u, sign u).
    """
    count = products[3, 3]
    scale = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
    correlations = products / np.outer(scale, scale)

    def left_by(*columns: int) -> float:
        with_z = correlations[0, columns]
        slopes = np.linalg.lstsq(correlations[np.ix_(columns, columns)], with_z, 1e-9)[0]
        return float(products[0, 0] * (1 - with_z @ slopes))

    if products[0, 0] - 2 * products[0, 1] + products[1, 1] < 1e-3 * count:
        return True  # the weights are its effects
    if count > 2 and left_by(1) < 0.05 * (count - 1) * min(count / 8, 1) ** 2:
        return True
    if (freedom := count - 3) < 5:
        return False
    below_noise = 0.6 * freedom * np.exp(-2.5 * np.sqrt(2 / freedom))
    beyond_ld = is_joint * 0.85 * np.exp(-14 / freedom) * left_by(2)
    return bool(left_by(1, 2, 3) < max(below_noise, beyond_ld))
