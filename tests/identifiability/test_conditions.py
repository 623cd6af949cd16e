import subprocess
import sys
from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nlica import InputError, check_orthogonality, check_span, check_support

SOURCES = np.random.default_rng(0).normal(size=(200, 2)) * [0.3, 0.8]
SHAPES = st.tuples(st.integers(1, 7), st.integers(1, 5))


def subsets(size, smallest):
    return [list(c) for k in range(smallest, size + 1) for c in combinations(range(size), k)]


def generic_rank(support):
    """The term rank without a matching: the rank of random numbers on the support."""
    values = support * np.random.default_rng(0).normal(size=support.shape)
    return np.linalg.matrix_rank(values) if values.size else 0


def margin(columns):
    parents = columns.sum(axis=1)
    return (parents > 0).sum() - generic_rank(columns[parents > 1]) - columns.sum(axis=0).max()


def common_sources(support, rows):
    return set(np.flatnonzero(support[list(rows)].all(axis=0)))


def numbered(support):
    """The verdicts, with positions for names."""
    return check_support(pd.DataFrame(support))


def cycle(size):
    return np.eye(size, dtype=bool) | np.roll(np.eye(size, dtype=bool), 1, axis=1)


def with_private(support, copies):
    return np.vstack([support] + [np.eye(support.shape[1], dtype=bool)] * copies)


def thinned(support):
    """Drop every row that the pairs can spare: each source keeps more than the overlap's rank."""
    for row in reversed(range(len(support))):
        fewer = np.delete(support, row, axis=0).astype(int)
        both, one = fewer.T @ fewer, fewer.T @ (1 - fewer)
        if (one > np.minimum(both, 2))[~np.eye(len(both), dtype=bool)].all():
            support = fewer > 0
    return support


def assert_rank_overlap_is_exact(support):
    condition = numbered(support).rank_overlap
    assert condition.holds == all(margin(support[:, c]) > 0 for c in subsets(support.shape[1], 2))
    if not condition:
        witness = condition.witness
        found = witness["n_driven"] - witness["overlap_rank"] - witness["n_driven_by_source"]
        assert found == margin(support[:, witness["sources"]]) <= 0
    return condition


@settings(max_examples=150)
@given(arrays(bool, SHAPES, fill=st.nothing()))
def test_every_condition_and_witness_agrees_with_brute_force(support):
    n_variables, n_sources = support.shape
    check = numbered(support)

    meets = [common_sources(support, rows) for rows in subsets(n_variables, 1)]
    isolated = {k for k in range(n_sources) if {k} in meets}
    assert check.intersection.holds == (len(isolated) == n_sources)
    assert set(check.intersection.witness["isolated"]) == isolated
    for source, rows in check.intersection.witness["isolated"].items():
        assert common_sources(support, rows) == {source}
    for source, hosts in check.intersection.witness["nested"].items():
        assert (support[:, hosts] >= support[:, [source]]).all()

    pairs = combinations(range(n_sources), 2)
    alike = {(a, b) for a, b in pairs if (support[:, a] != support[:, b]).sum() <= 1}
    assert (check.variability.holds, set(check.variability.witness["alike"])) == (not alike, alike)

    assert check.full_rank.holds == (generic_rank(support) == n_sources)
    if not check.full_rank:
        group = check.full_rank.witness["sources"]
        assert support[:, group].any(axis=1).sum() < len(group)

    assert_rank_overlap_is_exact(support)


def test_rank_overlap_agrees_with_brute_force_where_pairs_do_not_decide():
    rng = np.random.default_rng(0)
    passes = deep_failures = 0
    for _ in range(60):
        size = rng.integers(3, 7)
        shared = [rng.permutation(size) < rng.choice([2, 2, 3]) for _ in range(2 * size)]
        support = thinned(rng.permutation(with_private(np.array(shared), 3)))
        condition = assert_rank_overlap_is_exact(support)
        passes += bool(condition)
        deep_failures += len(condition.witness.get("sources", ())) > 2
    assert min(passes, deep_failures) >= 5


def test_twenty_linked_sources_are_decided_exactly():
    # In a ring with one private variable each, g ≥ 3 sources leave more than the 3 of a member.
    assert check_support(with_private(cycle(20), 1)).rank_overlap.holds is True

    # Source 0 shares a variable with each of the others, and these share 20 more among them.
    rim = sum(np.roll(np.eye(20, dtype=int), k, axis=1) for k in (0, 1, 3, 7))
    rim[:, 0] = 0
    spokes = np.eye(20, dtype=int)
    spokes[:, 0] = 1
    wheel = np.vstack([rim, spokes])
    group = numbered(wheel).rank_overlap.witness["sources"]
    assert len(group) == 20
    assert margin(wheel[:, group]) <= 0


def test_past_the_limit_shortcuts_decide_or_the_answer_is_unknown():
    ring = with_private(cycle(40), 1)
    undecided = check_support(ring).rank_overlap
    assert undecided.holds is None
    assert len(undecided.witness["undecided"]) == 40
    assert check_support(with_private(np.ones((5, 40), dtype=bool), 3)).rank_overlap.holds is True
    small_blocks = np.kron(np.eye(10), with_private(cycle(5), 1))
    assert check_support(small_blocks).rank_overlap.holds is True
    ring[-1] = False
    ring[-2] = False
    assert check_support(ring).rank_overlap.holds is False


def test_a_large_square_support_fails_although_its_pairs_pass():
    square = sum(np.roll(np.eye(57, dtype=int), k, axis=1) for k in (0, 1, 3, 13, 32, 36, 43, 52))
    group = numbered(square).rank_overlap.witness["sources"]
    assert len(group) > 2
    assert margin(square[:, group]) <= 0


def test_the_advice_is_in_the_users_names_and_works():
    support = pd.DataFrame({"load": [1, 1, 1], "wear": [0, 1, 1]}, index=["rpm", "hum", "heat"])
    condition = check_support(support).intersection
    assert not condition
    assert condition.witness == {"isolated": {"load": ("rpm",)}, "nested": {"wear": ("load",)}}
    assert "measure one that depends on wear but not on load" in condition.explanation
    support.loc["grit"] = [0, 1]
    assert check_support(support).intersection


def test_an_array_gets_the_estimators_names():
    isolated = check_support([[0, 1], [1, 0]]).intersection.witness["isolated"]
    assert isolated == {"s1": ("x1",), "s2": ("x0",)}


@pytest.mark.parametrize(
    ("support", "message"),
    [
        ([[1, np.nan]], "'x0' has nan for source 's2'"),
        ([[1], [0.4]], "'x1' has 0.4"),
        ([["1"]], "has '1'"),
        (pd.DataFrame({"a": [True, None]}, dtype="boolean"), "has <NA> for source 'a'"),
        (pd.DataFrame([[1, 0]], columns=["a", "a"]), "2 sources named 'a'"),
        ([1, 0], "shape"),
        ([[1, 0], [1]], "shape"),
        (np.zeros((3, 0)), "shape"),
    ],
)
def test_a_bad_support_is_refused(support, message):
    with pytest.raises(InputError, match=message):
        check_support(support)


def test_checking_a_support_does_not_import_jax():
    code = "import nlica, sys; nlica.check_support([[1]]); sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def polar(s):
    return jnp.exp(s[0]) * jnp.array([jnp.cos(s[1]), jnp.sin(s[1])])


def inversion(s):
    return (s - 4) / jnp.sum((s - 4) ** 2)


def test_span_names_the_variable_that_sees_one_blend_of_its_sources():
    def mixing(s):
        return jnp.array([s[0] ** 3, jnp.tanh(s[0] + 2 * s[1]), s[0] * s[1], 1.0])

    condition = check_span(mixing, SOURCES)
    assert condition.holds is False
    assert condition.witness["rank"] == {"x0": 1, "x1": 1, "x2": 2, "x3": 0}
    assert condition.witness["needed"] == {"x0": 1, "x1": 2, "x2": 2, "x3": 0}
    assert "x1 depends on 2 sources" in condition.explanation


def test_span_takes_jacobians_in_any_units_but_needs_enough_rows():
    jacobians = np.asarray(jax.vmap(jax.jacrev(polar))(SOURCES))
    assert check_span(jacobians * [1e-4, 1] * [[1e-9], [1e9]]).holds is True
    assert check_span(jacobians[:1]).holds is None


@pytest.mark.parametrize(
    ("mixing", "columns", "determinant"),
    [
        (polar, True, True),
        (lambda s: jnp.append(polar(s), s[1]), True, True),
        (inversion, True, False),
        (lambda s: jnp.array([s[0] + s[1] ** 2, s[1]]), False, True),
        (lambda s: jnp.array([s[0] + s[1], s[0] + s[1]]), False, None),
    ],
)
def test_orthogonality_on_maps_with_known_answers(mixing, columns, determinant):
    check = check_orthogonality(mixing, SOURCES)
    assert (check.columns.holds, check.determinant.holds) == (columns, determinant)


def test_orthogonality_measures_the_cosine_and_names_the_coupled_sources():
    check = check_orthogonality([[[1, 1], [0, 1]]])
    assert check.columns.witness["cosine"] == pytest.approx(0.5**0.5)
    assert check.determinant.holds is None

    sources = pd.DataFrame(np.c_[SOURCES, SOURCES[::-1, 0]], columns=["a", "b", "c"])
    check = check_orthogonality(lambda s: jnp.append(inversion(s[:2]), jnp.exp(s[2])), sources)
    assert check.determinant.witness["sources"] == ("a", "b")


@pytest.mark.parametrize("check", [check_span, check_orthogonality])
@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((polar,), {}, "needs a sample"),
        ((polar, SOURCES[0]), {}, "shape"),
        ((jnp.sum, SOURCES), {}, "shape"),
        ((jnp.sqrt, SOURCES), {}, "NaN"),
        ((np.ones((3, 2, 2)), SOURCES), {}, "either"),
        ((polar, SOURCES), {"tolerance": 0}, "tolerance"),
    ],
)
def test_a_bad_map_or_sample_is_refused(check, arguments, options, message):
    with pytest.raises(InputError, match=message):
        check(*arguments, **options)
