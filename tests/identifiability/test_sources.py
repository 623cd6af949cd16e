"""The verdict on each source, against a search of every sparsest linear mixing."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space

from nlica import check_support

ZERO = 1e-9


def rank(matrix):
    return np.linalg.matrix_rank(matrix, ZERO) if len(matrix) else 0


def weighted(support):
    return support * np.random.default_rng(0).normal(size=support.shape)


def kept_by_every_sparsest_mixing(mixing):
    """A sparsest mixing's columns have as many zeros as can be, and are a least basis of those.

    It keeps a source if only one column holds any of it. A column is in some least basis if it is
    independent of all sparser ones, and two of one size are in the same if they are so together.
    """
    n_sources = mixing.shape[1]
    kernels = [null_space(np.array(rows), ZERO) for rows in combinations(mixing, n_sources - 1)]
    blends = np.array([kernel[:, 0] for kernel in kernels if kernel.shape[1] == 1])
    sizes = (np.abs(blends @ mixing.T) > ZERO).sum(axis=1)

    def gain(*chosen):
        sparser = blends[sizes < sizes[chosen[0]]]
        return rank(np.vstack([sparser, blends[list(chosen)]])) - rank(sparser)

    usable = [b for b in range(len(blends)) if gain(b)]
    is_lost = np.zeros(n_sources, dtype=bool)
    for a, b in combinations(usable, 2):
        both = (np.abs(blends[[a, b]]) > ZERO).all(axis=0)
        if (both & ~is_lost).any() and (sizes[a] != sizes[b] or gain(a, b) == 2):
            is_lost |= both
    is_true_sparsest = all(
        rank(blends[sizes <= size]) == ((mixing != 0).sum(axis=0) <= size).sum() for size in sizes
    )
    return ~is_lost, is_true_sparsest


def random_supports(count, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        n_sources = rng.integers(2, 6)
        support = rng.random((rng.integers(n_sources, 9), n_sources)) < rng.uniform(0.1, 0.5)
        support[np.arange(len(support)), rng.integers(n_sources, size=len(support))] = True
        yield support


def verdicts(support):
    return list(check_support(pd.DataFrame(support)).sources.values())


def test_an_identified_source_is_one_that_every_sparsest_mixing_keeps():
    seen = set()
    for support in random_supports(50, seed=0):
        if rank(mixing := weighted(support)) < support.shape[1]:
            continue
        kept, is_true_sparsest = kept_by_every_sparsest_mixing(mixing)
        found = verdicts(support)
        identified = np.array([bool(verdict) for verdict in found])
        assert kept[identified].all(), support
        assert not is_true_sparsest or (kept == identified).all(), support
        seen |= {(verdict.holds, is_true_sparsest) for verdict in found}
    assert seen >= set(product([True, None, False], [True, False])) - {(False, True)}


def test_each_named_blend_drives_no_more_variables_than_its_rival():
    for support in random_supports(20, seed=1):
        mixing = weighted(support)
        for source, verdict in enumerate(verdicts(support)):
            for rival in verdict.witness["blends_with"]:
                silent = combinations(range(len(support)), (~support[:, rival]).sum())
                kernels = (
                    null_space(np.vstack([mixing[list(rows)], 0 * mixing[0]])) for rows in silent
                )
                assert any((abs(k[[source, rival]]) > ZERO).any(axis=1).all() for k in kernels)


def test_the_rest_are_grouped_and_the_advice_is_enough():
    for support in random_supports(25, seed=2):
        check = check_support(pd.DataFrame(support))
        rest = [source for source, verdict in check.sources.items() if not verdict]
        assert sorted(sum(check.groups, ())) == rest
        assert not (check.rank_overlap and rest)
        for group in check.groups:
            for source in group:
                verdict = check.sources[source]
                assert set(verdict.witness["blends_with"]) & set(rest) <= set(group)
                if check.full_rank:
                    is_nested = source in check.intersection.witness["nested"]
                    assert verdict.holds is (False if is_nested else None)
                private = np.eye(support.shape[1], dtype=bool)[source]
                wider = np.vstack([support] + [private] * verdict.witness["n_missing"])
                assert verdicts(wider)[source], support


def test_only_the_source_that_lies_inside_another_is_lost():
    plan = pd.DataFrame({"load": [1, 1, 1, 1], "wear": [0, 0, 1, 1]})
    check = check_support(plan)
    assert {name: one.holds for name, one in check.sources.items()} == {"load": True, "wear": False}
    assert check.sources["wear"].witness == {"blends_with": ("load",), "n_missing": 2}
    assert check.groups == [("wear",)]


def test_the_intersection_condition_is_not_enough_without_independence():
    """Any two of a, a + b and b are sources of the third, and as sparse."""
    check = check_support([[1, 0], [1, 1], [0, 1]])
    assert check.intersection
    assert [verdict.holds for verdict in check.sources.values()] == [None, None]
    assert check.groups == [("s1", "s2")]


@pytest.mark.parametrize(
    ("support", "holds"),
    [
        ([[1]], [True]),
        ([[0]], [False]),
        ([[1, 0], [1, 0]], [True, False]),
        (
            [[1, 1, 1, 0, 0, 0], [1, 0, 0, 1, 1, 0], [0, 1, 0, 1, 0, 1], [0, 0, 1, 0, 1, 1]],
            [False] * 6,
        ),
    ],
)
def test_a_source_needs_a_variable_to_itself_in_a_matching(support, holds):
    assert [verdict.holds for verdict in check_support(support).sources.values()] == holds
