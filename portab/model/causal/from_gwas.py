"""The posterior of a window's causal effects, given a GWAS.

The effects are a sum of single effects (Wang et al. 2020, JRSS B 82:1273) on a normal background
that is integrated out (Cui et al. 2024, Nature Genetics 56:162). The number of steps is fixed and
nothing is drawn at random, so the result is a smooth function of the data.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from portab.arrays import Floats
from portab.model.causal.directions import Directions, Observation, Observed
from portab.model.causal.inputs import Sample, Singles, as_singles

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_SINGLE_EFFECTS = 10
_SIZES = np.array([8.0, 32.0, 128.0, 512.0, 4096.0])  # a single effect's prior variance, in z²
_FIRST_ODDS = np.array([0.33, 0.17, 0.1, 0.05, 0.02])  # of each size against no effect
_SWEEPS = 4
_PRIOR_ROUNDS = 10
# Factorised single effects fit less well than true ones would, and lose ground to the background.
# So they are fitted beside a rival that is charged only a share of their posterior variance: the
# first with exact LD, the second with a panel of 500, whose errors feed them.
_RIVAL_CHARGE = 0.2, 0.72
_BACKGROUND_CHARGE = 1.6  # that variance is itself too small
# The panel's error in r, times a signal's z, is noise that other single effects would fit. Its
# variance is z²/n; this share counts, of what lies over the level that the charges allow for.
_STRONG_SHARE, _ALLOWED_ERROR = 0.5, 0.15
_BESIDE_ERROR = 0.1  # another GWAS has more noise beside the directions than the panel shows
# The share of the background's and the single effects' degrees of freedom that goes into fitting
# the panel's chance LD. Set so that a second panel of one population loses nothing.
_OVERFITTING = 0.95, 0.5


@dataclass(frozen=True)
class Prior:
    background: float  # every variant's variance, in z², where `shape` is 1
    rival: float  # the smaller background beside which the single effects are fitted
    odds: Floats  # [sizes]: that a single effect is at a given variant, against being absent
    foreign: float = 1.0  # 0 if the GWAS has the panel's own LD, 1 if it has its own


class _Fit:
    """Each single effect's posterior mean, and what the last sweep learnt."""

    def __init__(self, directions: Directions, observed: Observed, foreign: float) -> None:
        self.directions, self.observed = directions, observed
        z = directions.loadings @ observed.along + observed.beside
        ld_error = float(np.max(z**2, initial=0)) / len(directions.people)
        self.noise = 1 + foreign * _STRONG_SHARE * max(ld_error - _ALLOWED_ERROR, 0)  # of `along`
        self._beside_precision = 1 / (self.noise + foreign * _BESIDE_ERROR)
        variants, count = directions.loadings.shape
        self.means = np.zeros((_SINGLE_EFFECTS, variants), np.float32)
        self.fitted = np.zeros((_SINGLE_EFFECTS, count), np.float32)  # means @ loadings
        self.squares = np.zeros(variants, np.float32)  # second moments, summed over the effects
        self.counts = np.zeros(len(_SIZES) + 1)  # effects of each size, and then those absent
        self.precision = np.ones(count, np.float32)  # of `along`, beside the single effects
        self.information = np.zeros(variants, np.float32)

    @property
    def residual(self) -> Singles:
        return np.asarray(self.observed.along - self.fitted.sum(axis=0))

    def scores(self) -> Singles:
        """The slope of the log likelihood in each variant's effect."""
        along = self.directions.loadings @ (self.precision * self.residual)
        beside = self.observed.beside - self.directions.remainder * self.means.sum(axis=0)
        return np.asarray(along + self._beside_precision * beside)

    def set_background(self, variance: float) -> None:
        self.precision = (1 / (self.noise + variance * self.directions.strengths)).astype(
            np.float32
        )

    def update(self, prior: Prior, sweeps: int = 1) -> "_Fit":
        loadings, shape = self.directions.loadings, self.directions.shape
        self.set_background(prior.rival)
        beside = self._beside_precision * self.directions.remainder
        self.information = np.square(loadings) @ self.precision + beside
        before = _SIZES.astype(np.float32)[:, None] * shape
        after = before / (1 + before * self.information)
        log_odds = np.log(prior.odds).astype(np.float32)[:, None]
        log_odds = (
            log_odds - np.log1p(before * self.information) / 2 - 60 * (shape == 0).astype("f")
        )
        for sweep in range(sweeps):
            self.squares[:], self.counts[:] = 0, 0
            for mean, fitted in zip(self.means, self.fitted, strict=True):
                mean[:], fitted[:] = 0, 0
                scores = self.scores()
                chances = after * (scores * scores / 2) + log_odds
                top = max(float(chances.max()), 0.0)
                np.exp(np.maximum(chances - top, -40, out=chances), out=chances)
                by_size = chances.sum(axis=1, dtype=np.float64) if sweep == sweeps - 1 else None
                total = float(chances.sum()) + float(np.exp(-top))
                chances *= after
                variance = chances.sum(axis=0) / total
                mean[:] = variance * scores
                fitted[:] = mean @ loadings
                if by_size is not None:
                    self.counts += np.append(by_size, np.exp(-top)) / total
                    self.squares += variance + (chances * after).sum(axis=0) * scores**2 / total
        return self

    def expected_squares(self) -> Floats:
        """The residual in each direction, squared, and its posterior variance."""
        spread = self.squares @ np.square(self.directions.loadings) - (self.fitted**2).sum(axis=0)
        return np.array([self.residual**2, spread], np.float64)


def fit_prior(windows: Sequence[Observation], mapped: Map = map) -> Prior:
    """By EM, from windows that were chosen without regard to their signal."""
    windows = [window for window in windows if len(window[1].along)]
    if not windows:
        return Prior(0.0, 0.0, _FIRST_ODDS / 3000)
    foreign = _foreign(windows)
    fits = [_Fit(*window, foreign) for window in windows]
    variants = np.array([np.count_nonzero(fit.directions.shape) for fit in fits])
    strengths = np.concatenate([fit.directions.strengths for fit in fits])
    # Without a background at first: a large one would hide the single effects, and so stay large.
    prior = Prior(0.0, 0.0, _FIRST_ODDS / variants.mean(), foreign)
    ld_error = foreign * 500 / len(fits[0].directions.people)
    rival_charge = float(np.interp(ld_error, (0, 1), _RIVAL_CHARGE))
    for _ in range(_PRIOR_ROUNDS):
        squares, spread = np.hstack(list(mapped(partial(_step, prior), fits)))
        counts = np.array([fit.counts for fit in fits])
        # One more window, with the first odds, steadies a chromosome that has few.
        odds = (counts[:, :-1].sum(axis=0) + _FIRST_ODDS) / (
            counts[:, -1] @ variants + variants.mean()
        )
        noise = np.repeat(
            [_noise(fit, prior) for fit in fits], [len(fit.precision) for fit in fits]
        )
        background, rival = (
            _background(strengths, squares + share * spread, noise, prior.rival)
            for share in (_BACKGROUND_CHARGE, rival_charge)
        )
        prior = Prior(background, rival, odds, foreign)
    return prior


def _step(prior: Prior, fit: _Fit) -> Floats:
    return fit.update(prior).expected_squares()


def _noise(fit: _Fit, prior: Prior) -> float:
    """The variance of `along`: 1, and the window's signal times the panel's error in LD."""
    directions = fit.directions
    signal = (fit.fitted.sum(axis=0) ** 2).sum() + prior.background * directions.strengths.sum()
    return 1 + prior.foreign * float(signal) / len(directions.people)


def _background(strengths: Floats, squares: Floats, noise: Floats, start: float) -> float:
    """Maximum likelihood, by Fisher's scoring, if squares ~ (noise + background strengths) χ²."""
    background = start
    for _ in range(8):
        weights = strengths / (noise + background * strengths) ** 2
        background = max(float(weights @ (squares - noise) / (weights @ strengths)), 0.0)
    return background


def _foreign(windows: Sequence[Observation]) -> float:
    """A GWAS of other people has more beside the panel's directions than the panel itself has."""
    beside = np.concatenate([observed.beside for _, observed in windows]).astype(np.float64)
    remainder = np.concatenate([own.remainder for own, _ in windows]).astype(np.float64)
    weights = remainder / (remainder + 0.003) ** 2  # close proxies show it best
    # A few variants that say it is foreign decide, where the directions leave nothing beside them.
    ratio = (weights @ beside**2 + 12) / (weights @ remainder + 5)
    return float(np.clip((ratio - 1.2) / 0.6, 0, 1))


class GwasEffects:
    """See `forms.Effects`."""

    def __init__(
        self, source: Sample, directions: Directions, observed: Observed, prior: Prior
    ) -> None:
        self._source, self._directions = source, directions
        self._background = (prior.background * directions.shape).astype(np.float32)
        self._fit = fit = _Fit(directions, observed, prior.foreign).update(prior, _SWEEPS)
        singles = fit.squares @ fit.information - (fit.fitted**2).sum(axis=0) @ fit.precision
        fit.set_background(prior.background)
        effects = fit.means.sum(axis=0) + self._background * fit.scores()
        self._noise = _noise(fit, prior) / fit.noise
        freedom = float((1 - fit.noise * fit.precision).sum()), float(singles)
        # A fit to n people's LD with h·n degrees of freedom is too large by 1 / (1 - h), and seems
        # right in those people alone: it is an inverse Wishart matrix times z.
        share = min(
            prior.foreign * float(np.dot(_OVERFITTING, freedom)) / len(directions.people), 0.5
        )
        self.mean = (1 - share) * effects * directions.per_allele
        self._values = np.zeros(source.size)
        self._values[directions.people] = (effects @ source.standardized)[directions.people]
        per_sd = as_singles(self.mean * source.sd) @ source.standardized
        self.held_out = np.zeros(source.size)
        self.held_out[directions.people] = per_sd[directions.people] * share / (1 - share)

    def errors(self, gradients: Floats) -> tuple[Floats, Floats]:
        fit, loadings = self._fit, self._directions.loadings
        scaled = gradients * self._directions.per_allele
        size = float(np.abs(scaled).max()) or 1.0
        slopes = as_singles(scaled / size)
        # The background moves against a single effect, and takes back this much of its slope.
        net = slopes - (loadings @ ((slopes * self._background) @ loadings * fit.precision).T).T
        moved, singles = net * self._background, net @ fit.means.T
        spread = self._noise * moved @ slopes.T + (net * fit.squares) @ net.T - singles @ singles.T
        stretch = self._source.size / len(self._directions.people)
        influence = -stretch * (moved @ self._source.standardized) * self._values
        return size**2 * (spread + spread.T).astype(np.float64) / 2, size * influence
