"""The choice between a curved mixing and a plain one."""

import numpy as np
import pytest

from nlica.model.mixing import Mixing
from nlica.preparation.sample import Sample
from nlica.search.score import Scored, clearly_beats


@pytest.mark.parametrize(("odd_noise", "is_clear"), [(0.1, True), (0.35, False)])
def test_a_win_that_hangs_on_which_blocks_were_held_out_does_not_count(odd_noise, is_clear):
    rng = np.random.default_rng(0)
    noise = np.repeat([0.1] * 11 + [odd_noise], 50)[:, None] * rng.normal(size=(600, 6))
    rows = Sample((rng.normal(size=(600, 1)) + noise).astype(np.float32), np.zeros(6))
    bold, plain = (
        Scored.on(rows, Mixing.linear(np.ones((6, 1)), np.full(6, level))) for level in (0.1, 0.18)
    )
    assert bold.score > plain.score
    assert clearly_beats(bold, plain, rows) == is_clear
