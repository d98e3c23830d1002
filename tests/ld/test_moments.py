"""A table of moments gives back what was put in, however little of it takes memory."""

import numpy as np
from numpy.testing import assert_array_equal

from portab.ld.moments import Moments, MomentTable

KEPT = ("called", "call_rate", "frequency", "variance", "unadjusted_variance", "male_share")


def test_values_that_first_differ_in_a_later_stretch_leave_the_earlier_ones_whole():
    alike = dict(
        zip(KEPT, np.repeat([[50], [1], [0.2], [0.3], [0.3], [0]], 2, axis=1), strict=True)
    )
    unlike = dict(zip(KEPT, np.random.default_rng(0).random((6, 2)), strict=True))
    table = MomentTable(5)
    table.put(np.array([0, 3]), Moments(**alike, filled_sd=np.ones(2)))
    table.put(np.array([4, 1]), Moments(**unlike, filled_sd=np.ones(2)))
    taken = table.take(np.array([0, 3, 4, 1, 2]))
    for name in KEPT:
        unseen = 0 if name == "male_share" else np.nan
        assert_array_equal(getattr(taken, name), [*alike[name], *unlike[name], unseen])
