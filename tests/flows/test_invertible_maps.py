"""One law over every invertible map: it undoes itself, and its log-determinant is autodiff's."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import ortho_group

from nlica.flows.construction import mix, random_flow
from nlica.flows.images import ImageFlow
from nlica.flows.tables import TableFlow
from nlica.jacobian.penalties import conformal_penalty
from nlica.moebius.transformation import Moebius


class MoebiusOfColumns:
    """A Möbius map behind the flows' interface."""

    def __init__(self, n, rng):
        rotation = ortho_group.rvs(n, random_state=rng)
        self.map = Moebius(rng.normal(0, 0.1, n), rotation, rng.normal(size=n))

    def __call__(self, sources):
        return self.map(sources.T).T, self.map.log_determinant(sources.T)

    def inverse(self, variables):
        sources = self.map.inverse(variables.T)
        return sources.T, -self.map.log_determinant(sources)


def shaken(kind, n, rng):
    """A table's flow whose bends and matrix are not as they start."""
    flow = TableFlow.around(random_flow(kind, n, rng), rng)
    bends, matrix = jax.tree.map(
        lambda leaf: leaf + np.float32(rng.normal(0, 0.3, leaf.shape)), (flow.bends, flow.matrix)
    )
    return TableFlow(bends, flow.couplings, matrix)


MAPS = {
    "gin": (5, partial(shaken, "gin")),
    "glow": (3, partial(shaken, "glow")),
    "image": (32, lambda n, rng: ImageFlow.random((4, 8), 3, rng, bend=1.0)),
    "moebius": (4, MoebiusOfColumns),
}


def autodiff(function, points):
    """The Jacobians, (row, output, input), at points, (input, row)."""
    with jax.enable_x64():
        of_one = jax.jacfwd(lambda point: function(point[:, None])[0][:, 0])
        return np.asarray(jax.jit(jax.vmap(of_one))(jnp.asarray(points.T)))


@pytest.mark.parametrize("name", MAPS)
def test_the_inverse_and_the_log_determinant(name):
    (n, build), rng = MAPS[name], np.random.default_rng(0)
    invertible, points = build(n, rng), rng.normal(size=(n, 6))
    mapped, log_determinant = invertible(points)
    restored, inverse_log_determinant = invertible.inverse(mapped)
    jacobians = autodiff(invertible, points)
    nudged = invertible(points + 1e-8)[0]  # NumPy and JAX must run the same map
    np.testing.assert_allclose((nudged - mapped).T / 1e-8, jacobians.sum(axis=2), atol=1e-4)
    assert jacobians.std(axis=0).max() > 0.01, "a linear map would prove little"
    np.testing.assert_allclose(restored, points, atol=1e-9)
    np.testing.assert_allclose(log_determinant, np.linalg.slogdet(jacobians)[1], atol=1e-9)
    np.testing.assert_allclose(inverse_log_determinant, -log_determinant, atol=1e-9)
    assert (abs(log_determinant).max() < 1e-9) == (name in ("gin", "image"))


def test_the_conformal_penalty_is_zero_on_a_moebius_map():
    rng = np.random.default_rng(0)
    jacobians = autodiff(MoebiusOfColumns(4, rng).inverse, rng.normal(size=(4, 20)))
    assert max(map(conformal_penalty, jacobians)) < 1e-9


@pytest.mark.parametrize("kind", ["gin", "glow"])
@pytest.mark.parametrize("n", [2, 3, 8])
def test_a_random_flow_is_nonlinear_and_well_conditioned(kind, n):
    rng = np.random.default_rng(0)
    flow, sources = random_flow(kind, n, rng), rng.normal(0, 1.3, (500, n))
    table = mix(flow, sources)
    design = np.column_stack([sources, np.ones(len(sources))])
    residuals = table - design @ np.linalg.lstsq(design, table)[0]
    assert (residuals.var(axis=0) / table.var(axis=0)).mean() > 0.02
    steps = [mix(flow, sources + 1e-6 * direction) - table for direction in np.eye(n)]
    assert np.median(np.linalg.cond(np.stack(steps, axis=2))) < 20
