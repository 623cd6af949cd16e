"""The jump finds the rotation whose support is least, and changes no likelihood."""

from dataclasses import replace

import numpy as np
import pytest

from nlica.flows.construction import untrained_flow
from nlica.flows.rotation_proposal import rotated
from nlica.metrics import mcc


def test_it_undoes_any_linear_blend_of_sparsely_mixed_sources():
    rng = np.random.default_rng(0)
    sources, flow = rng.normal(size=(1000, 3)), untrained_flow("glow", 3, rng, 1)
    flow = replace(flow, matrix=np.float32(rng.normal(size=(3, 3))))
    table = sources * [1, 0.8, 0.9]
    assert mcc(sources, flow(table.T)[0].T) < 0.9
    found = rotated(flow, table, 0.1, rng)(table.T)[0].T
    assert mcc(sources, found) > 0.99
    np.testing.assert_allclose(np.cov(found.T), np.eye(3), atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_it_leaves_alone_a_table_that_cannot_be_whitened(seed):
    rng = np.random.default_rng(seed)
    flow, table = untrained_flow("glow", 4, rng, 1), rng.normal(size=(200, 4))
    assert rotated(flow, table[:4], 0.1, rng) is flow
    assert rotated(flow, table[:, [0, 1, 2, 2]], 0.1, rng) is flow
