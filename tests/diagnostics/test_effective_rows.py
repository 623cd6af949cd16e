"""A verdict rests on the rows that are evidence: few of a wandering series, none that is blank."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import nlica
from nlica.stats.samples import standardised

ROWS = 1500
GROUPS = np.repeat(np.eye(3), 3, axis=1)


def diagnosed(table, n_components="auto"):
    return nlica.LinearSparseICA(n_components, n_init=1, random_state=0).fit(table).diagnostics_


def sensed(sources, rng, mixing=GROUPS):
    values = standardised(sources) @ mixing
    return values + rng.normal(0, 0.1, values.shape)


def walks(rng, count):
    return standardised(rng.normal(size=(ROWS, count)).cumsum(axis=0))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("n_counters", [1, 2])
def test_counters_are_no_cause(rng, n_counters):
    counters = rng.poisson(3, (ROWS, n_counters)).cumsum(axis=0)
    found = diagnosed(np.c_[sensed(rng.normal(size=(ROWS, 3)), rng), counters], 4)
    counting = found.explained[-1].argmax()
    assert found.verdicts == ["unreliable" if k == counting else "reliable" for k in range(4)]


def test_a_cause_by_which_the_table_is_sorted_is_still_one(rng):
    table = sensed(rng.normal(size=(ROWS, 3)), rng)
    assert diagnosed(table[table[:, 0].argsort()], 3).verdicts == ["reliable"] * 3


@pytest.mark.parametrize(("n_components", "noise"), [(1, 0), (1, 0.1), (3, 0.1)])
def test_unrelated_walks_have_no_source(rng, n_components, noise):
    table = walks(rng, 9) + rng.normal(0, noise, (ROWS, 9))
    assert diagnosed(table, n_components).verdicts == ["unreliable"] * n_components


@pytest.mark.parametrize("cause", ["walk", "season", "walk behind drifting sensors"])
def test_a_slow_cause_is_reliable(rng, cause):
    values = np.sin(np.linspace(0, 9, ROWS))[:, None] if cause == "season" else walks(rng, 1)
    table = sensed(values, rng, np.ones((1, 9))) + 0.2 * walks(rng, 9) * ("drifting" in cause)
    assert diagnosed(table, 1).verdicts == ["reliable"]


def two_rigs(first, second):
    is_seen = block_diag(np.ones(first.shape), np.ones(second.shape))
    return np.where(is_seen, block_diag(first, second), np.nan)


def test_rigs_that_are_never_seen_together_are_independent(rng):
    rigs = [sensed(rng.normal(size=(700, 2)), rng, GROUPS[:2, :6]) for _ in range(2)]
    found = diagnosed(two_rigs(*rigs), 4)
    assert (found.verdicts, found.warnings) == (["reliable"] * 4, [])
    assert found.standard_errors.max() < 0.15


def test_dependence_within_one_of_them_is_still_found(rng):
    linked = rng.normal(size=(1000, 2)) * rng.choice([0.2, 2], (1000, 1))
    rigs = [sensed(s, rng, GROUPS[:2, :6]) for s in (linked, rng.normal(size=(1000, 2)))]
    found = diagnosed(two_rigs(*rigs), 4)
    is_linked = found.explained[:6].max(axis=0) > 0.1
    first, second = np.array(found.names)[is_linked]
    assert f"among the sources ({first} and {second})" in found.warnings[0]


def test_blank_rows_give_gaussian_sources_no_shape(rng):
    rigs = [sensed(rng.normal(size=(700, 2)), rng, rng.normal(size=(2, 6))) for _ in range(2)]
    found = diagnosed(two_rigs(*rigs), 4)
    assert "ambiguous" in found.verdicts
    assert not any("shape" in kinds for kinds in found.evidence)
