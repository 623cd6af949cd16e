"""What a GPU would be asked for, read from the programs that JAX lowers."""

import re
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest

import nlica

CURVED = Path(__file__).parents[1] / "io" / "models" / "version-1" / "sparse.nlica"
TABLE = np.random.default_rng(0).normal(size=(64, 16))


def flow(**settings):
    nlica.FlowICA(2, n_blocks=1, max_iter=1, random_state=0, **settings).fit(TABLE)


@pytest.mark.parametrize(
    "run",
    [
        flow,
        lambda: flow(image_shape=(4, 4)),
        lambda: (model := nlica.load(CURVED)).transform(TABLE[:, : model.n_features_in_]),
        lambda: nlica.check_orthogonality(lambda row: TABLE[:2, :2] @ row, TABLE[:, :2]),
    ],
    ids=["flow", "image flow", "posterior", "a user's map"],
)
def test_every_product_asks_for_full_precision(run, tmp_path):
    jax.clear_caches()
    before = jax.config.read("jax_dump_ir_to")
    jax.config.update("jax_dump_ir_to", str(tmp_path))
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            run()
    finally:
        jax.config.update("jax_dump_ir_to", before)
    programs = "".join(path.read_text() for path in tmp_path.glob("*.mlir"))
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", programs)
    assert products
    assert [line for line in products if "HIGHEST" not in line] == []
    assert jax.config.jax_default_matmul_precision is None
