"""scikit-learn's contract, and bad input, for every estimator."""

import pickle
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import nlica
from nlica.estimators.mixing import MixingICA
from nlica.search import linear, orientation, search
from nlica.search.settings import Settings

ESTIMATORS = ["SparseICA", "LinearSparseICA", "OrthogonalICA", "FlowICA"]

# Tables of ten rows and fits of a few steps earn warnings, which other tests look at.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    """The checks make hundreds of fits, and look at no verdict and no rotation."""
    monkeypatch.setattr(orientation, "_separated", lambda group, *_: [group])
    monkeypatch.setattr(linear, "with_correlation", lambda candidate, *_: candidate)
    monkeypatch.setattr(MixingICA, "_settings", Settings(linear_refits=1))


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    small = {"n_blocks": 1, "batch_size": 8, "penalty": None} if request.param == "FlowICA" else {}
    return getattr(nlica, request.param)(2, max_iter=16, n_init=1, random_state=0, **small)


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(40, 2)) @ [[1, 0, 1], [0, 2, 1]]
    values += np.random.default_rng(1).normal(0, 0.1, values.shape)
    return pd.DataFrame(values, columns=["flow", "heat", "speed"])


def test_check_estimator(estimator, monkeypatch):
    # A curve would compile anew for each shape of table. The next test covers that path.
    monkeypatch.setattr(search, "curvature", lambda sample: 0)
    estimator_checks.check_estimator(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_dont_overwrite_parameters",
        "check_dict_unchanged",
        "check_estimators_pickle",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_pipeline_consistency",
        "check_transformer_general",
        "check_transformer_preserve_dtypes",
    ],
)
def test_the_checks_of_a_fitted_model_on_the_nonlinear_path(check, monkeypatch):
    # Their tables are too short and too straight for a curve to be tried, let alone kept.
    def keep_the_curve(candidates, _):
        kept.append(candidates[-1])
        return kept[-1]

    kept, settings = [], replace(MixingICA._settings, least_nonlinear_rows=0)
    monkeypatch.setattr(MixingICA, "_settings", settings)
    monkeypatch.setattr(search, "curvature", lambda sample: 1)
    monkeypatch.setattr(search, "best_candidate", keep_the_curve)
    estimator = nlica.SparseICA(2, max_iter=16, n_init=1, random_state=0)
    getattr(estimator_checks, check)("SparseICA", estimator)
    assert not kept[-1].model.is_linear


@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_checks_that_check_estimator_leaves_out(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_a_searched_pipeline_survives_pickling(estimator, table):
    step = type(estimator).__name__.lower()
    grid = {f"{step}__random_state": [0, 1]}
    tuned = GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=2).fit(table)
    assert np.isfinite(tuned.cv_results_["mean_test_score"]).all()
    copy = pickle.loads(pickle.dumps(tuned))
    np.testing.assert_array_equal(copy.transform(table), tuned.transform(table))


@pytest.mark.parametrize("is_double", [False, True])
def test_the_flags_of_jax_are_no_obstacle(estimator, table, is_double):
    with (
        jax.enable_x64(is_double),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        found = estimator.fit(table).transform(table)
        assert np.isfinite(estimator.score(table))
    np.testing.assert_allclose(estimator.fit(table).transform(table), found, atol=1e-3)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table[:0], "empty"),
        (lambda table: table[:9], "too few rows"),
        (lambda table: table[["flow"]], r"more sources \(2\) than variables"),
        (lambda table: table.replace(table.heat[3], np.inf), "'heat' has an infinite .* row 4"),
        (lambda table: table.assign(speed="fast"), "'speed' holds something other than numbers"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(estimator, table, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(spoil(table))


@pytest.mark.parametrize("name", ["n_components", "max_iter", "n_init"])
@pytest.mark.parametrize("value", [0, 2.5, True, "many"])
def test_a_bad_setting_is_refused_by_name(estimator, table, name, value):
    with pytest.raises(ValueError, match=name):
        estimator.set_params(**{name: value}).fit(table)


def test_few_rows_get_a_warning(estimator, table):
    with pytest.warns(UserWarning, match="12 rows are few for 3 variables"):
        estimator.fit(table[:12])
