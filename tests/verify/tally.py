"""Compare reports with the truth over replicates, and print the results as Markdown."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.support import SHARED

SEED = 1


class Tally:
    """Rows by name, each beside its true value."""

    def __init__(self):
        self._found = defaultdict(list)

    def add(self, name, row, truth):
        cells = (row.estimate, row.se, row.ci_low, row.ci_high, truth)
        self._found[name].append(np.array(cells, float))

    @property
    def names(self):
        return list(self._found)

    def coverage(self, name):
        """A row that is NA counts as a miss."""
        _, _, low, high, truth = np.transpose(self._found[name])
        return np.mean((low <= truth) & (truth <= high))

    def mean_truth(self, name):
        return np.mean(self._found[name], axis=0)[-1]

    def bias(self, name):
        """The mean of estimate less truth, and its simulation error."""
        estimate, *_, truth = np.transpose(self._found[name])
        return np.mean(estimate - truth), np.std(estimate - truth, ddof=1) / np.sqrt(len(truth))


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def show_header(*cells):
    show(*cells)
    show(*["---"] * len(cells))


def has_real_data():
    if not SHARED.is_dir():
        print(f"Real genotypes are skipped: {SHARED} is absent.")
    return SHARED.is_dir()


def run_check(check, seed):
    """`check(folder, seed)` prints a table and yields each target that it misses."""
    with tempfile.TemporaryDirectory() as folder:
        missed = list(check(Path(folder), seed))
    print("", *(f"Missed: {each}" for each in missed), sep="\n")
    return 1 if missed else 0
