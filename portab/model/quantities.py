"""From a score's sums to named estimates with their influences and noise.

Keys are `(entry, a, b)` within blocks, `(entry, p)` for population p as a whole, `(moment, p)` for
measured traits, and the names of the forecast's sums. `("noise", key)` is a key's noise variance.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from portab.arrays import Array, Floats
from portab.ld.forms import Entry, counterfactual_values, own_scores
from portab.model import forecast
from portab.model.questions import make_forms, population_of
from portab.model.spec import Spec
from portab.model.uncertainty import Quantities

Sums = Mapping[str, Array]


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
        parts = [sums[f"forecast_influence.{p}"][number] for p in range(2)]
        influence = {p: each * len(each) for p, each in enumerate(parts) if len(each)}
        quantities.add(name, sums["forecast"][number], influence)
    return quantities


def _add_forms(quantities: Quantities, spec: Spec, sums: Sums) -> None:
    entries, values = _entries(spec), form_values(spec, sums)
    populations = range(spec.populations) if "influence.0" in sums else ()
    products = [_own_products(sums[f"scores.{p}"], entries) for p in populations]
    shape, keys, noise_rows = sums["within"].shape, [], []
    for row, (a, b, number) in enumerate(np.ndindex(shape)):
        name = spec.entries[number]
        solve = {p: sums[f"solve.{p}"][a, b, number] for p in populations if f"solve.{p}" in sums}
        found = {(name, a, b): {p: sums[f"influence.{p}"][a, b, number] for p in populations}}
        if a == b:
            if is_one_block(spec, sums) or entries[number].diagonal or not populations:
                found[name, a] = found[name, a, b]  # type: ignore[index]
            elif "whole_influence.0" in sums:
                found[name, a] = {
                    p: sums[f"whole_influence.{p}"][a, a, number] for p in populations
                }  # type: ignore[index]
            else:
                found[name, a] = {a: products[a][number]}  # type: ignore[index]
        for key, influence in found.items():
            total = {p: influence.get(p, 0) + solve.get(p, 0) for p in {*influence, *solve}}
            quantities.add(key, values[key], total)
            keys.append(key)
            noise_rows.append(row)

    linear, quadratic = (
        sums[name][np.ix_(noise_rows, noise_rows)] if name in sums else np.zeros((len(keys),) * 2)
        for name in ("noise_linear", "noise_quadratic")
    )
    for name in spec.entries:
        kind, _, side = name.partition(":")
        if kind == "direct":
            p = population_of(side, spec.populations)
            place = keys.index((name, p))
            linear[place, place] = values[f"direct_noise:{side}", p, p]
    quantities.add_noise(keys, linear, quadratic)
    for key, variance in zip(keys, np.diag(linear), strict=True):
        quantities.add(("noise", key), variance)
