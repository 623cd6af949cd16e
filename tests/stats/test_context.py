import numpy as np
from scipy.signal import lfilter

from nlica.stats.context import Context


def test_the_innovations_of_an_autoregression_are_its_shocks_in_each_conditions_spread():
    labels = np.arange(20_000) // 10_000
    shocks = (1 + labels) * np.random.default_rng(0).normal(size=20_000)
    values = lfilter([1], [1, -0.5, 0, -0.3], shocks + labels)
    context = Context(np.arange(20_000) + labels, labels, is_ordered=True)
    errors, spreads = context.innovations(values[:, None], np.ones(20_000, bool))
    assert np.corrcoef(errors[:, 0], shocks)[0, 1] > 0.998
    np.testing.assert_allclose(spreads[[5000, 15_000], 0], [1, 2], rtol=0.03)


def test_no_row_looks_back_past_a_break():
    context = Context(np.array([0, 1, 2, 4, 5]), np.zeros(5, int), is_ordered=True)
    past = context.past(np.arange(1.0, 6)).T[:, :3]
    assert past.tolist() == [[0, 0, 0], [1, 1, 1], [2, 1, 1], [0, 0, 0], [4, 4, 4]]
