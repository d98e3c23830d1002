"""From a score's sums to named estimates with their influences and noise.

Keys are `(entry, a, b)` within blocks, `(entry, p)` for population p as a whole, `(moment, p)` for
measured traits, and the names of the forecast's sums. `("noise", key)` is a key's noise variance.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from portab.arrays import Array, Floats
from portab.ld.forms import Entry, counterfactual_values, own_scores
from portab.model import borrowed, forecast
from portab.model.questions import SIDES, make_forms, population_of
from portab.model.spec import Spec
from portab.model.uncertainty import Quantities

Sums = Mapping[str, Array]


def _by_population(sums: Sums, name: str) -> dict[int, Array]:
    return {p: sums[f"{name}.{p}"] for p in range(2) if f"{name}.{p}" in sums}


def _entries(spec: Spec) -> Sequence[Entry]:
    names = (
        "weights",
        *(x + side for side in ("source", "target") for x in ("", "gwas_", "noise_")),
    )
    nothing = np.zeros(0)
    return make_forms(
        spec.entries, nothing.astype(int), dict.fromkeys(names, nothing), "raw", 1
    ).entries


def form_values(spec: Spec, sums: Sums) -> dict[Hashable, Any]:
    """The forms, less the bias from noise."""
    entries, size = _entries(spec), spec.populations
    within = sums["within"].copy()
    needs_ld = [not entry.diagonal for entry in entries]
    scores = [sums[f"scores.{p}"] for p in range(size)] if spec.has_individuals else []
    duals = [each / (each.shape[-1] - 1) for each in scores]
    if spec.one_block and scores:  # its chromosomes may have run apart
        within[..., needs_ld] = counterfactual_values(scores, duals, entries)[..., needs_ld]
    whole = np.array([within[p, p] for p in range(size)])
    if not is_one_block(spec, sums):
        for p, each in enumerate(scores):
            products = _own_products(each, entries).sum(axis=1) / (each.shape[-1] - 1)
            whole[p, needs_ld] = products[needs_ld]
    bias = sums.get("bias", np.zeros(within.shape))
    values: dict[Hashable, Any] = {}
    for a, b, number in np.ndindex(within.shape):
        values[spec.entries[number], a, b] = within[a, b, number] - bias[a, b, number]
        if a == b:
            values[spec.entries[number], a] = whole[a, number] - bias[a, a, number]
    return values


def is_one_block(spec: Spec, sums: Sums) -> bool:
    return (spec.one_block and spec.has_individuals) or bool(sums["blocks"] <= 1)


def _own_products(scores: Floats, entries: Sequence[Entry]) -> Floats:
    own = own_scores(scores)
    return np.array([0 * own[0] if x.diagonal else own[x.first] * own[x.second] for x in entries])


def collect(spec: Spec, sums: Sums, traits: Mapping[int, Floats]) -> Quantities:
    """`traits` are by population: centred, and with any covariates regressed out."""
    quantities = Quantities()
    if spec.entries:
        _add_forms(quantities, spec, sums)
    for p, trait in traits.items():
        score = sums[f"observed.{p}"]
        scale = len(trait) / (len(trait) - 1 - spec.covariates[p])
        for name, products in {"yy": trait**2, "ys": trait * score, "ss": score**2}.items():
            quantities.add((name, p), products.mean() * scale, {p: products * scale})
    for number, name in enumerate(forecast.SUM_NAMES) if "forecast" in sums else ():
        parts = {p: x[number] for p, x in _by_population(sums, "forecast_influence").items()}
        influence = {p: each * len(each) for p, each in parts.items() if len(each)}
        quantities.add(name, sums["forecast"][number], influence)
    for p, (total, weight) in _by_population(sums, "trait_variance").items():
        quantities.add(("trait_variance", p), total / weight if total > 0 else np.nan)
    return quantities


def _add_forms(quantities: Quantities, spec: Spec, sums: Sums) -> None:
    entries, values = _entries(spec), form_values(spec, sums)
    within, whole, solve = (
        _by_population(sums, name) for name in ("influence", "whole_influence", "solve")
    )
    products = {p: _own_products(sums[f"scores.{p}"], entries) for p in within}
    noise_rows: dict[Hashable, int] = {}
    for row, place in enumerate(np.ndindex(sums["within"].shape)):
        a, b, number = place
        name = spec.entries[number]
        own = {p: each[place] for p, each in within.items()}
        found: dict[Hashable, dict[int, Floats]] = {(name, a, b): own}
        if a == b and (is_one_block(spec, sums) or entries[number].diagonal or not within):
            found[name, a] = own
        elif a == b:
            found[name, a] = {p: x[place] for p, x in whole.items()} or {a: products[a][number]}
        for key, influence in found.items():
            solved = {p: influence.get(p, 0) + each[place] for p, each in solve.items()}
            quantities.add(key, values[key], influence | solved)
            noise_rows[key] = row
    _add_noise(quantities, spec, sums, noise_rows)
    if "borrowed.sums" in sums:
        mixed = [(name, a, 1 - a) for a in range(2) for name in spec.entries]
        for cause, matrix in zip(("borrowed", "chance"), borrowed.covariances(sums), strict=True):
            quantities.add_covariance(cause, mixed, matrix)


def _add_noise(
    quantities: Quantities, spec: Spec, sums: Sums, rows: Mapping[Hashable, int]
) -> None:
    """`rows` are each form's place in the noise sums; whole-sample ones use their blocks'."""
    keys, places = list(rows), list(rows.values())
    linear, quadratic = (
        sums[name][np.ix_(places, places)] if name in sums else np.zeros((len(keys),) * 2)
        for name in ("noise_linear", "noise_quadratic")
    )
    for side in SIDES:
        if f"direct:{side}" not in spec.entries:
            continue
        p = population_of(side, spec.populations)
        direct = keys.index((f"direct:{side}", p))
        # Over the whole sample, since blocks may cut through the LD that ties the GWAS's errors.
        variance = max(quantities.values[f"direct_noise:{side}", p], 0.0)
        if (f"covariance:{side}", p) in rows:  # the same noise, by way of the solved effects
            twin = keys.index((f"covariance:{side}", p))
            if linear[twin, twin] > 0:
                covariances = linear[twin] * np.sqrt(variance / linear[twin, twin])
                linear[direct], linear[:, direct] = covariances, covariances
        linear[direct, direct] = variance
    for key, variance in zip(keys, np.diag(linear), strict=True):
        quantities.add(("noise", key), variance)
    quantities.add_covariance("linear", keys, linear)
    quantities.add_covariance("quadratic", keys, quadratic)
    # A form's squared noise varies about the mean that is subtracted, even where the form is 0.
    quantities.add_covariance("squared", [("noise", key) for key in keys], 2 * linear**2)
