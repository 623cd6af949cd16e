"""Parts that add up."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, nnls

import nlica
from nlica.cli import main
from nlica.errors import InputError
from nlica.search.parts.cones import Side, _shortfall
from nlica.search.parts.subspace import Cloud, subspace_of

AXIS = np.linspace(0, 1, 60)


def bands(centres, width):
    return np.exp(-(((AXIS - np.array(centres)[:, None]) / width) ** 2) / 2)


NARROW = bands([0.15, 0.5, 0.85], 0.05) + 0.6 * bands([0.4, 0.7, 0.3], 0.04)
BROAD = bands([0.35, 0.5, 0.65], 0.2) + 0.2


def spectra(amounts, components, noise=0.003):
    table = amounts @ components
    return table + np.random.default_rng(1).normal(0, noise, table.shape)


def fitted(table, **settings):
    return nlica.LinearSparseICA(nonnegative=True, n_init=1, random_state=0, **settings).fit(table)


def matches(truth, found):
    return np.corrcoef(truth, found)[: len(truth), len(truth) :]


@pytest.fixture(scope="module")
def shares():
    """No row is nearly pure, so only the silent bands can tell."""
    amounts = np.random.default_rng(0).dirichlet([5, 5, 5], 40)
    table = spectra(amounts, NARROW)
    model = fitted(table)
    return model, table, amounts, matches(NARROW, model.components_).argmax(axis=1)


def test_shares_are_counted_and_come_in_their_own_units(shares):
    model, table, amounts, order = shares
    assert model.diagnostics_.verdicts == ["reliable"] * 3
    assert model.diagnostics_.evidence == [["sparsity"]] * 3
    assert model.components_.min() >= 0
    np.testing.assert_allclose(model.components_[order], NARROW, atol=0.04)
    np.testing.assert_allclose(model.transform(table)[:, order], amounts, atol=0.02)
    np.testing.assert_allclose(np.median(model.noise_variance_), 0.003**2, rtol=0.4)


def test_amounts_have_a_true_zero(shares):
    model, table, amounts, order = shares
    some = np.array([[0, 0, 0], [2, 0, 0.5]])
    np.testing.assert_allclose(model.inverse_transform(some), some @ model.components_, atol=1e-5)
    without = model.remove_sources(table, [order[0]])
    np.testing.assert_allclose(without, amounts[:, 1:] @ NARROW[1:], atol=0.03)


def test_a_negative_amount_is_solved_for_and_not_clipped(shares):
    model = shares[0]
    row = np.array([-0.01, 0.5, 0.5]) @ model.components_
    weights = model.noise_variance_**-0.5
    expected = nnls((model.components_ * weights).T, row * weights)[0]
    assert abs(expected - [0, 0.5, 0.5]).max() > 1e-3
    np.testing.assert_allclose(model.transform([row])[0], expected, atol=4e-4)


def test_a_foreign_band_alarms_and_new_mixtures_do_not(shares):
    amounts = np.random.default_rng(5).dirichlet([5, 5, 5], 100)
    rows = amounts @ NARROW + np.random.default_rng(6).normal(0, 0.003, (100, len(AXIS)))
    assert shares[0].row_diagnostics(rows)["alarm"].mean() < 0.1
    assert shares[0].row_diagnostics(rows + 0.05 * bands([0.6], 0.02))["alarm"].all()


def test_a_saved_model_gives_the_same_amounts(shares, tmp_path):
    model, table, *_ = shares
    nlica.save(model, tmp_path / "parts.nlica")
    loaded = nlica.load(tmp_path / "parts.nlica")
    np.testing.assert_array_equal(loaded.transform(table), model.transform(table))
    np.testing.assert_array_equal(loaded.components_, model.components_)
    with pytest.raises(InputError, match="cannot be updated"):
        loaded.update(table)


def test_overlapping_bands_are_resolved_by_rows_that_lack_a_part():
    amounts = np.random.default_rng(0).exponential(size=(120, 3))
    model = fitted(table := spectra(amounts, BROAD))
    assert model.diagnostics_.evidence == [["shape"]] * 3
    assert matches(BROAD, model.components_).max(axis=1).min() > 0.99
    assert matches(amounts.T, model.transform(table).T).max(axis=1).min() > 0.99


def test_with_no_zeros_at_all_the_verdict_is_ambiguous():
    model = fitted(spectra(np.random.default_rng(0).dirichlet([20, 20], 30), BROAD[::2]))
    assert model.diagnostics_.groups == [["s1", "s2"]]
    assert "several resolutions fit alike" in model.diagnostics_.reasons[0]


def test_twenty_rows_with_gaps_and_a_support():
    rng = np.random.default_rng(0)
    table = spectra(rng.uniform(0.3, 1, (20, 3)), NARROW)
    gappy = np.where(rng.random(table.shape) < 0.15, np.nan, table)
    support = pd.DataFrame(np.where(NARROW.T < 1e-4, 0, np.nan), columns=["a", "b", "c"])
    model = fitted(gappy, support=support)
    assert matches(NARROW, model.components_).diagonal().min() > 0.99
    assert not model.components_[NARROW < 1e-4].any()
    np.testing.assert_allclose(model.impute(gappy), table, atol=0.03)


def test_a_table_without_noise():
    amounts = np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    model = fitted(amounts @ NARROW)
    assert model.n_components_ == 3
    assert matches(NARROW, model.components_).max(axis=1).min() > 0.99


def test_a_variable_that_all_parts_share_alike_keeps_its_noise():
    amounts = np.random.default_rng(0).dirichlet([1, 1], 200)
    table = spectra(amounts, np.array([[3, 2, 1, 1, 0, 0], [0, 0, 1, 2, 2, 3]]), 0.02)
    model = fitted(table)
    np.testing.assert_allclose(np.sqrt(model.noise_variance_), 0.02, rtol=0.3)
    np.testing.assert_allclose(model.transform(table).sum(axis=1), 1, atol=0.03)


@pytest.mark.parametrize("shift", [0.6, 30])
def test_a_negative_column_is_refused_by_name(shares, shift):
    table = pd.DataFrame(shares[1]).add_prefix("band ")
    table["band 9"] -= shift
    with pytest.raises(InputError, match="'band 9' is clearly negative"):
        fitted(table)


@pytest.mark.parametrize("seed", range(6))
def test_the_count_holds_under_uneven_noise_and_gaps(seed):
    rng, count = np.random.default_rng(seed), 1 + seed
    table = rng.random((50, count)) @ rng.exponential(size=(count, 80))
    table += rng.normal(size=table.shape) * rng.uniform(0.003, 0.03, 80)
    table[rng.random(table.shape) < 0.1 * (seed % 2)] = np.nan
    assert len(subspace_of(table / np.nanstd(table, axis=0), None, 16).singular_values) == count


def test_the_shortfall_has_its_gradient():
    rng = np.random.default_rng(0)
    side = Side(Cloud(3 * rng.normal(size=(30, 3)), 1 + rng.random(30)), rng.random((30, 3)) < 0.2)
    faces = rng.normal(size=(3, 3))
    expected = approx_fprime(faces.ravel(), lambda x: _shortfall(side, x.reshape(3, 3), 0.1)[0])
    np.testing.assert_allclose(_shortfall(side, faces, 0.1)[1].ravel(), expected, atol=1e-4)


def test_every_way_to_the_sources_gives_amounts(shares, tmp_path):
    model, table, amounts, order = shares
    np.testing.assert_array_equal(model.smooth(table), model.transform(table))
    errors = model.row_diagnostics(table).filter(like="_se").to_numpy()
    np.testing.assert_allclose(errors, 0.003 / np.linalg.norm(NARROW, axis=1).mean(), rtol=0.5)
    pd.DataFrame(table).add_prefix("band ").to_csv(file := tmp_path / "table.csv", index=False)
    main(["fit", str(file), "--nonnegative", "--out", str(tmp_path / "out")])
    written = pd.read_csv(tmp_path / "out/sources.csv").to_numpy()
    np.testing.assert_allclose(written[:, order], amounts, atol=0.02)


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_precise_shares_of_two_parts_are_not_taken_for_copies(noise):
    """Any two of their bands lie on one line, which does not pass through zero."""
    amounts = np.random.default_rng(0).dirichlet([1, 1], 20)
    model = fitted(table := spectra(amounts, NARROW[:2], noise))
    order = matches(NARROW[:2], model.components_).argmax(axis=1)
    assert model.components_.min() >= 0
    np.testing.assert_allclose(model.components_[order], NARROW[:2], atol=0.01)
    np.testing.assert_allclose(model.transform(table)[:, order], amounts, atol=0.01)


def test_too_low_a_count_is_warned_of(shares):
    assert "more than noise" in str(fitted(shares[1], n_components=2).diagnostics_)
    assert "more than noise" not in str(shares[0].diagnostics_)
