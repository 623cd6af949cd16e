import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.decomposition import PCA

from nlica import FitError
from nlica.cli import main
from nlica.experiments.catalogue import EXPERIMENTS, find_experiments, plan
from nlica.experiments.methods import METHODS
from nlica.experiments.problems import make_trial
from nlica.experiments.runs import Run, perform
from nlica.experiments.traversal import QUANTILES, traverse
from nlica.experiments.trials import QUICK, Recovery

TINY = replace(QUICK, rows=300, images=60, held_out=100)
PNG = b"\x89PNG"


@pytest.fixture(autouse=True)
def no_compilation_cache(monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")


@pytest.fixture
def reproduce(tmp_path):
    def command(*arguments, methods=("PCA",), jobs=1):
        options = ["--jobs", str(jobs), "--out", str(tmp_path), "--methods", *methods]
        main(["reproduce", *arguments, *options])
        return pd.read_csv(tmp_path / "results.csv")

    return command


@pytest.fixture
def fitted_seeds(monkeypatch):
    """The seeds on which PCA has been fitted."""
    seeds, pca = [], METHODS["PCA"]
    monkeypatch.setitem(METHODS, "PCA", lambda trial: seeds.append(trial.seed) or pca(trial))
    return seeds


def test_results_set_the_estimator_beside_its_floors(reproduce, tmp_path, capsys):
    methods = ["raw columns", "FastICA", "random rotation", "LinearSparseICA"]
    results = reproduce("linear-tall", "--quick", "--sizes", "4", "5", methods=methods)

    assert list(results) == ["experiment", "method", "n_sources", "seed", "mcc", "seconds"]
    assert len(results) == len(results.drop_duplicates(["method", "n_sources", "seed"])) == 16
    scores = results.groupby("method")["mcc"].median()
    assert scores["LinearSparseICA"] > 0.98
    assert scores[["FastICA", "random rotation"]].max() < 0.9
    assert (tmp_path / "linear-tall.png").read_bytes().startswith(PNG)
    assert "linear-tall, 5 sources" in capsys.readouterr().out


def test_an_interrupted_command_resumes(reproduce, fitted_seeds, monkeypatch):
    pca = METHODS["PCA"]

    def interrupted(trial):
        if trial.seed == 2:
            raise KeyboardInterrupt
        return pca(trial)

    with monkeypatch.context() as patch:
        patch.setitem(METHODS, "PCA", interrupted)
        with pytest.raises((KeyboardInterrupt, SystemExit)):
            reproduce("ss", "--quick", "--seeds", "4")
    results = reproduce("ss", "--quick", "--seeds", "4")
    assert fitted_seeds == list(results["seed"]) == [0, 1, 2, 3]


def test_experiments_add_up_in_a_folder_and_share_their_fits(reproduce, fitted_seeds):
    reproduce("ss", "--quick")
    results = reproduce("penalties", "--quick")
    assert list(results["experiment"]) == ["ss", "ss", "penalties", "penalties"]
    assert fitted_seeds == [0, 1]


@pytest.mark.parametrize("other", [[], ["--quick", "--steps", "7"]])
def test_other_settings_are_refused_until_forced(reproduce, tmp_path, capsys, other):
    reproduce("ss", "--quick")
    arguments = ["polar", "--seeds", "1", *other]
    with pytest.raises(SystemExit):
        reproduce(*arguments)
    assert "were made with" in capsys.readouterr().err

    assert list(reproduce(*arguments, "--force")["experiment"]) == ["polar"]
    assert len(list((tmp_path / "runs").iterdir())) == 1
    assert not (tmp_path / "ss.png").exists()


def test_a_foreign_results_file_is_kept(reproduce, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(SystemExit):
        reproduce("ss", "--quick")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_damaged_run_is_named(reproduce, tmp_path, capsys):
    reproduce("ss", "--quick")
    damaged = next((tmp_path / "runs").iterdir())
    damaged.write_text("{")
    with pytest.raises(SystemExit):
        reproduce("ss", "--quick")
    assert f"Cannot read {damaged}" in capsys.readouterr().err


def test_a_run_that_diverges_is_reported_and_the_rest_go_on(reproduce, monkeypatch, capsys):
    def diverge(trial):
        if trial.seed == 0:
            raise FitError("The loss is NaN.")
        return Recovery(np.full_like(trial.test_sources, np.nan))

    monkeypatch.setitem(METHODS, "GLOW", diverge)
    results = reproduce("ss", "--quick", methods=["PCA", "GLOW"])
    assert results.groupby("method")["mcc"].count().to_dict() == {"GLOW": 0, "PCA": 2}
    printed = capsys.readouterr()
    assert "The loss is NaN." in printed.err
    assert "2 of 2 diverged" in printed.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sss"], "no experiment 'sss'"),
        (["ss", "--methods", "GIN"], "No method 'GIN'"),
        (["ss", "--sizes", "1"], "--sizes"),
        (["ss", "--seeds", "0"], "--seeds"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_written(tmp_path, capsys, arguments, message):
    with pytest.raises(SystemExit):
        main(["reproduce", *arguments, "--out", str(tmp_path / "out")])
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_workers_give_the_same_scores(reproduce):
    alone = reproduce("ss", "--quick")
    with parallel_config(backend="loky"):
        together = reproduce("ss", "--quick", "--force", jobs=2)
    assert list(together["mcc"]) == list(alone["mcc"])


def test_only_rank_correlation_forgives_a_monotone_change(reproduce, monkeypatch):
    monkeypatch.setitem(METHODS, "GIN", lambda trial: Recovery(trial.test_sources**3))
    results = reproduce("unit-determinant", "--quick", methods=["GIN"])
    scores = results.groupby("method")["mcc"].max()
    assert scores["GIN"] == 1
    assert scores["GIN (Pearson)"] < 0.9


def test_a_traversal_moves_one_source_at_a_time():
    sources = np.random.default_rng(0).normal(size=(500, 3))
    grid = traverse(lambda values: values, sources)
    np.testing.assert_array_equal(np.ptp(grid, axis=1) > 0, np.eye(3))
    np.testing.assert_allclose(grid[1, :, 1], np.quantile(sources[:, 1], QUANTILES))


def test_traversals_are_drawn_in_the_order_of_the_true_factors(reproduce, tmp_path, monkeypatch):
    def reversed_truth(trial):
        shades = np.broadcast_to(np.arange(4)[:, None, None] / 4, (4, len(QUANTILES), 1024))
        return Recovery(trial.test_sources[:, ::-1], shades)

    monkeypatch.setitem(METHODS, "GIN", reversed_truth)
    reproduce("triangles", "--quick", "--seeds", "1", methods=["GIN"])
    stored = json.loads(next((tmp_path / "runs").iterdir()).read_text())
    assert [row[0][0] for row in stored["traversal"]] == [0.75, 0.5, 0.25, 0]
    assert (tmp_path / "traversals.png").read_bytes().startswith(PNG)


def test_sparse_ica_takes_its_own_number_of_images_and_is_traversed(monkeypatch):
    fitted = []

    def quick_stand_in(n_components, **_settings):
        fitted.append(PCA(n_components))
        return fitted[-1]

    monkeypatch.setattr("nlica.SparseICA", quick_stand_in)
    outcome = perform(Run("triangles", "SparseICA", 4, 0), replace(TINY, sparse_images=40))
    assert fitted[0].n_samples_ == 40
    assert np.shape(outcome.traversal) == (4, len(QUANTILES), 32 * 32)


def test_a_runs_checkpoint_outlasts_an_interruption_but_not_the_run(reproduce, monkeypatch):
    folders = []

    def stopped_once(trial):
        folders.append(trial.checkpoint)
        if not trial.checkpoint.exists():
            trial.checkpoint.mkdir(parents=True)
            raise KeyboardInterrupt
        return Recovery(trial.test_sources)

    monkeypatch.setitem(METHODS, "GIN", stopped_once)
    with pytest.raises((KeyboardInterrupt, SystemExit)):
        reproduce("triangles", "--quick", "--seeds", "1", methods=["GIN"])
    assert list(reproduce("triangles", "--quick", "--seeds", "1", methods=["GIN"])["mcc"]) == [1]
    assert not folders[0].exists()


@pytest.mark.parametrize("experiment", EXPERIMENTS.values(), ids=list(EXPERIMENTS))
def test_every_experiment_scores_rows_that_it_does_not_fit(experiment):
    run = next(experiment.runs([3], 1))
    trial = make_trial(run.problem, run.n_sources, run.seed, TINY)
    assert trial.test_sources.shape == (TINY.held_out, run.n_sources)
    assert len(trial.train) == (TINY.images if trial.image_shape else TINY.rows)
    assert not {row.tobytes() for row in trial.train} & {row.tobytes() for row in trial.test}
    assert set(experiment.methods) <= set(METHODS)


def test_the_sparsest_rotation_undoes_the_random_one():
    before, after = (
        perform(Run("rotation", method, 4, 0), TINY).spearman
        for method in ("random rotation", "sparsest_rotation")
    )
    assert before < 0.9
    assert after > 0.99


def test_runs_that_share_compiled_code_are_adjacent():
    runs = plan(find_experiments(["ss", "vp", "penalties"]), [3, 5], 2)
    programs = [(run.method, run.n_sources) for run in runs]
    assert len(set(runs)) == len(runs)
    assert programs == sorted(programs, key=programs.index)


def test_a_flow_run_keeps_its_warnings_on_record():
    outcome = perform(Run("polar", "GLOW", 2, 0), replace(TINY, flow_steps=2))
    assert outcome.failure is None
    assert any("max_iter=2 " in warning for warning in outcome.warnings)
