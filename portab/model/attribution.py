"""Share the gap between two populations among factors. Values may be numbers or arrays."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

# The metric with D, R and the effects each from the source (0) or the target (1).
Counterfactual = Callable[[int, int, int], Any]

_SWITCHES = {"frequency": (0,), "ld": (1,), "covariance": (0, 1), "effects": (2,)}


def in_order(value: Counterfactual, order: Sequence[str]) -> dict[str, Any]:
    """Each factor's change when the factors are switched to the target one after another."""
    state, terms = [0, 0, 0], {}
    for factor in order:
        before = value(*state)
        for place in _SWITCHES[factor]:
            state[place] = 1
        terms[factor] = value(*state) - before
    return terms


def every_order(value: Counterfactual, factors: Sequence[str]) -> dict[str, dict[str, Any]]:
    return {",".join(order): in_order(value, order) for order in itertools.permutations(factors)}


def attribute(value: Counterfactual, factors: Sequence[str], method: str) -> dict[str, Any]:
    """`sequential` takes the factors in their order; `shapley` averages over all orders."""
    if method == "sequential":
        return in_order(value, factors)
    orders = every_order(value, factors).values()
    return {factor: sum(terms[factor] for terms in orders) / len(orders) for factor in factors}


def two_factors(factors: Sequence[str]) -> list[str]:
    """The same order, with `covariance` in place of `frequency` and `ld`."""
    return list(dict.fromkeys(x if x == "effects" else "covariance" for x in factors))
