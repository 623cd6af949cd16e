"""Every twin that is named can be built: a rotation, and no mere reordering, that is as sparse."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nlica import check_support
from nlica.identifiability.twins import find_twins


def cycle(n):
    return np.eye(n, dtype=bool) | np.roll(np.eye(n, dtype=bool), 1, axis=1)


def n_entries(mixing):
    return (np.abs(mixing) > 1e-7).sum()


def twin_of_a_cycle(mixing):
    """Each variable's variance fixes its second weight from its first, and so on round the cycle.

    Going round again and again leads to one of two solutions, and going the other way to the other.
    """
    n, covariance = len(mixing), mixing @ mixing.T
    twins = []
    for way in (1, -1):
        twin, arriving = np.zeros((n, n)), 0.0
        for step in range(500 * n):
            here, there = way * step % n, way * (step + 1) % n
            twin[here, here] = np.sqrt(covariance[here, here] - arriving**2)
            twin[there, here] = arriving = covariance[here, there] / twin[here, here]
        twins.append(twin)
    return max(twins, key=lambda twin: distance_from_reordering(mixing, twin))


def distance_from_reordering(mixing, twin):
    return 1 - np.abs(np.linalg.solve(mixing, twin)).max(axis=0).min()


@pytest.mark.parametrize("n", [4, 5, 9])
def test_a_cycle_has_a_twin(n):
    check = check_support(cycle(n))
    assert check.intersection
    assert check.no_twin.witness == {"twins": {tuple(f"s{k + 1}" for k in range(n)): "cycle"}}
    assert "form a cycle" in str(check)

    mixing = cycle(n) * np.random.default_rng(n).uniform(0.4, 0.7, (n, n)) + 0.4 * np.eye(n)
    twin = twin_of_a_cycle(mixing)
    np.testing.assert_allclose(twin @ twin.T, mixing @ mixing.T, atol=1e-9)
    assert n_entries(twin) == n_entries(mixing)
    assert distance_from_reordering(mixing, twin) > 0.1


def test_a_cycle_of_three_is_no_sparser_than_a_triangle():
    condition = check_support(cycle(3)).no_twin
    assert list(condition.witness["twins"].values()) == ["triangle"]
    assert "however curved" in condition.explanation


def test_the_advice_removes_a_cycles_twin():
    assert check_support(np.vstack([cycle(5), np.eye(5)[:1]])).no_twin.holds is None


def test_a_source_that_only_feeds_a_cycle_is_not_named():
    support = np.eye(5, dtype=bool)
    support[:4, :4], support[0, 4] = cycle(4), True
    assert list(check_support(support).no_twin.witness["twins"]) == [("s1", "s2", "s3", "s4")]


@settings(max_examples=150)
@given(arrays(bool, st.tuples(st.integers(2, 7), st.integers(2, 4)), fill=st.nothing()))
def test_a_triangle_is_as_sparse_and_rank_overlap_leaves_no_twin(support):
    check, twins = check_support(support), find_twins(support)
    assert check.no_twin.holds == (False if twins else check.rank_overlap.holds or None)
    mixing = support * np.random.default_rng(0).uniform(1, 2, support.shape)
    for sources, kind, _ in twins if check.full_rank else ():
        block = mixing[support[:, sources].any(axis=1)][:, sources]
        if kind == "triangle":
            assert n_entries(np.linalg.qr(block.T)[1]) <= n_entries(block)
