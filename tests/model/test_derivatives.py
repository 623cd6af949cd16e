"""Everything that is written out in closed form, against an independent calculation."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nlica.inference import modes
from nlica.inference.inverse import inverse_and_log_determinant
from nlica.inference.modes import Joint
from nlica.model.compiled import compiled, inner_sum, transposed
from nlica.model.decoder import Decoder
from nlica.model.noise import Noise
from nlica.model.shapes import Shapes
from nlica.search import gradient as laplace


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def decoder():
    rng = np.random.default_rng(0)
    bent = Decoder.linear(rng.normal(size=(5, 2))).with_hidden_units(rng)
    return doubled(replace(bent, readout=10 * bent.readout))


def doubled(tree):
    return jax.tree.map(lambda array: jnp.asarray(array, float), tree)


def test_the_decoders_jacobian_is_that_of_automatic_differentiation(decoder):
    sources = jnp.asarray(np.random.default_rng(1).normal(size=(2, 7)))
    of_one_row = jax.jacfwd(lambda row: decoder(row[:, None])[:, 0])
    fitted, jacobian = decoder.linearise(sources)
    np.testing.assert_allclose(jacobian, jax.vmap(of_one_row, 1, 2)(sources), atol=1e-12)
    np.testing.assert_allclose(fitted, decoder(sources), atol=1e-12)


def test_the_decoders_vjp_is_that_of_automatic_differentiation(decoder):
    rng = np.random.default_rng(1)
    sources, *weights = (jnp.asarray(rng.normal(size=x)) for x in [(2, 7), (5, 7), (5, 2, 7)])
    expected = jax.vjp(Decoder.linearise, decoder, sources)[1](tuple(weights))
    found = decoder.linearise_with_vjp(sources)[2](*weights)
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, atol=1e-12), found, expected)


@pytest.mark.parametrize("n", [1, 3, 32])
def test_the_sweep_agrees_with_lapack(n):
    factors = np.random.default_rng(n).normal(size=(4, n, n + 1))
    matrices = np.eye(n) + factors @ factors.swapaxes(1, 2)
    inverses, log_determinants = inverse_and_log_determinant(jnp.asarray(matrices), 1)
    np.testing.assert_allclose(inverses, np.linalg.inv(matrices), atol=1e-10)
    np.testing.assert_allclose(log_determinants, np.linalg.slogdet(matrices)[1])


def test_the_sweep_bears_few_precise_cells_in_single_precision():
    scaled = np.random.default_rng(0).normal(0, 0.2 / 0.003, (8, 10, 32))
    matrices = (np.eye(32) + scaled.mT @ scaled).astype(np.float32)
    inverses, _ = compiled(inverse_and_log_determinant)(matrices, 0.25)
    np.testing.assert_allclose(inverses, np.linalg.inv(matrices.astype(float)), atol=0.02)


@pytest.mark.parametrize("is_shaped", [False, True])
def test_the_likelihoods_gradient_follows_finite_differences(decoder, is_shaped, monkeypatch):
    monkeypatch.setattr(laplace, "LOUDEST_ROW", np.inf)
    monkeypatch.setattr(laplace, "NOISE_WEIGHT", 0)
    rng = np.random.default_rng(1)
    shapes = Shapes.learned(rng.exponential(size=(2000, 2)), np.full(2, 0.3))
    shapes = doubled(shapes if is_shaped else Shapes.normal(2))
    start, noise = jnp.asarray(rng.normal(size=(2, 50))), doubled(Noise.constant(np.full(5, 0.2)))
    table = (decoder(start) + rng.normal(0, 0.1, (5, 50))).at[0, :5].set(np.nan)
    descend = jax.jit(modes._descend.__wrapped__)  # in double precision

    def modes_and_loss(decoder, noise):
        found, (_, log_likelihood) = descend(
            Joint(decoder, noise, shapes), table, start, 0.0, 30, jnp.eye(2)
        )
        return found.latents, -log_likelihood.mean()

    def loss(step, direction):
        moved = jax.tree.map(lambda value, way: value + step * way, (decoder, noise), direction)
        return modes_and_loss(*moved)[1]

    sources, exact = modes_and_loss(decoder, noise)
    found = jax.jit(laplace.loss_and_gradient)(
        Joint(decoder, noise, shapes), table, sources, 0.0, 0.3
    )
    assert float(found[0]) == pytest.approx(float(exact), abs=1e-3)
    gradient = found[1]
    for _ in range(3):
        direction = jax.tree.map(lambda value: rng.normal(size=value.shape), (decoder, noise))
        slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradient, direction)))
        expected = (loss(1e-4, direction) - loss(-1e-4, direction)) / 2e-4
        assert slope == pytest.approx(float(expected), rel=0.03, abs=0.1)


@pytest.mark.parametrize("shape", [(3, 4, 5), (50, 40, 60)])
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_quick_sum_and_transposition_are_numpys(shape, sign):
    array = sign * np.random.default_rng(0).random(shape, np.float32)
    turned, summed = compiled(lambda x: (transposed(x, 2, 0, 1), inner_sum(x)))(array)
    np.testing.assert_array_equal(turned, array.transpose(2, 0, 1))
    np.testing.assert_allclose(summed, array.sum(axis=1), rtol=1e-5)
