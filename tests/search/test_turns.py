"""Where no evidence holds a nonlinear model's rotation, it lies on the principal axes."""

import numpy as np
import pytest

from nlica.inference.posterior import map_estimate
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample, Split
from nlica.search.run import Run
from nlica.search.settings import Settings
from nlica.search.turns import turned, turned_alike
from nlica.stats.samples import standardised

ANGLE = np.random.default_rng(0).uniform(0, 2 * np.pi, 1600)
RING = standardised(np.c_[np.cos(ANGLE), np.sin(ANGLE)])
SQUARE = standardised(np.random.default_rng(1).uniform(size=(1600, 2)))
DENSE = np.array([[0.9, 0.8, 0.7, 0.6, 0.5, 0.4], [0.4, 0.5, 0.7, 0.8, 0.8, 0.9]]).T
SPARSE = np.array([[1, 1, 0.9, 0.7, 0, 0], [0, 0, 0.4, 0.3, 1, 1]]).T


def run_and_split(latents, loadings, gaps=0.0):
    rng, count = np.random.default_rng(2), len(loadings)
    table = latents @ loadings.T + rng.normal(0, 0.05, (1600, count))
    table[rng.random(table.shape) < gaps] = np.nan
    split = Split(Sample(table.astype(np.float32), np.full(count, 0.01)), np.arange(1600) >= 1400)
    model = LatentModel.linear(loadings, np.full(count, 0.05))
    found = map_estimate(model, split.train.table)
    return Run(model, found, split.train, split.held_out, Settings().objective), split


def test_dependent_sources_of_a_dense_mixing_are_turned_to_its_singular_vectors():
    run, split = run_and_split(RING, DENSE)
    kept, turn = turned(run, split, Settings())
    for one in (kept, turned_alike(run, split.train, turn)):
        slopes = one.model.decoder.slopes / np.linalg.norm(one.model.decoder.slopes, axis=0)
        assert abs(np.linalg.svd(DENSE)[0].T @ slopes).max(axis=0).min() > 0.999


@pytest.mark.parametrize(
    ("latents", "loadings"), [(SQUARE, DENSE), (RING, SPARSE)], ids=["independent", "sparse"]
)
def test_a_rotation_that_evidence_holds_is_kept(latents, loadings):
    run, split = run_and_split(latents, loadings)
    assert turned(run, split, Settings()) == (run, None)


def test_gaps_do_not_make_independent_sources_look_dependent():
    run, split = run_and_split(SQUARE, np.array([[1, 0], [0, 1], [0.8, 0.6]]), gaps=0.4)
    assert turned(run, split, Settings()) == (run, None)
