"""Doubt about LD that a counterfactual borrows, which widens the intervals of the split.

Where a variant is too rare in b for its LD to be measured, the counterfactual with D from a and R
from b takes its correlations from a. A larger sample of b would replace them by its own, which are
mostly small. Influence functions cannot see that, so what was borrowed counts as error.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from portab.arrays import Array, Floats, Mask


def tally(links: Floats, varies: Sequence[Mask], measurable: Sequence[Mask]) -> dict[str, Floats]:
    """`links` [a, entries, variants] are what each variant's LD adds to a's own forms."""
    # [seen in b or not, a, variants]
    kinds = np.array(
        [[varies[a] & ~measurable[1 - a] & (varies[1 - a] == seen) for a in (0, 1)]
         for seen in (True, False)]
    )  # fmt: skip
    borrowed = (links * kinds[:, :, None]).reshape(4 * links.shape[1], -1)
    return {
        "borrowed.counts": kinds.sum(axis=-1),
        "borrowed.sums": borrowed.sum(axis=1),
        "borrowed.products": borrowed @ borrowed.T,
    }


def covariance(sums: Mapping[str, Array]) -> Floats:
    """The mean squared error [a and entry, a and entry] of the two mixed counterfactuals."""
    seen, unseen = sums["borrowed.counts"]
    size = len(sums["borrowed.sums"]) // 2
    # An unseen variant may be truly fixed, and then borrowing is right. The share that is not is
    # judged by how many are seen a few times.
    chance = np.diag(np.repeat(np.minimum(1, seen / np.maximum(unseen, 1)), size // 2))
    mean = np.hstack([np.eye(size), chance]) @ sums["borrowed.sums"]
    loading = np.hstack([np.eye(size), np.sqrt(chance)])
    found: Floats = np.outer(mean, mean) + loading @ sums["borrowed.products"] @ loading.T
    return found
