"""Write small model files of the present format, with the answers that they must always give.

The files of a released version are never made again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import nlica
from nlica.io.models.container import FORMAT_VERSION
from nlica.search.settings import Settings
from nlica.selection.objective import Objective

folder = Path(__file__).parent / f"version-{FORMAT_VERSION}"
folder.mkdir(exist_ok=True)


def messy_log() -> np.ndarray:
    """Two slow causes in shared noise, with a code for a gap and a sensor that saturates."""
    rng = np.random.default_rng(0)
    causes = lfilter([0.4], [1, -0.9], rng.normal(size=(1000, 2)), axis=0)
    shared = rng.normal(0, 0.15, (1000, 1)) * rng.choice([-1, 1], 10)
    log = np.repeat(causes, 5, axis=1) + shared + rng.normal(0, 0.1, (1000, 10))
    log[:, 0] = log[:, 0].clip(max=0.8)
    log[rng.random(1000) < 0.05, 7] = -999
    # The first rows are those whose answers are kept.
    log[1, 0], log[2, 7] = 0.8, -999
    return log


def with_inputs() -> np.ndarray:
    """Two causes, a temperature that changes how one of them acts, and a batch."""
    rng = np.random.default_rng(0)
    heat, batch = rng.normal(size=600), rng.integers(3, size=600)
    log = np.repeat(rng.uniform(-2, 2, (600, 2)), 4, axis=1) * rng.uniform(0.5, 1, 8)
    log[:, :2] *= 1 + 0.3 * heat[:, None]
    log[:, 3:6] += (heat + heat**2)[:, None] + rng.normal(size=(3, 3))[batch]
    heat[1] = np.nan
    return np.c_[log + rng.normal(0, 0.1, log.shape), heat, batch]


names = list("abcdef")
linear = nlica.datasets.make_linear_mixture(2, 6, n_rows=500, noise=0.1, random_state=0)
curved = nlica.datasets.make_sparse_mixture(2, 6, n_rows=1000, noise=0.05, random_state=0).table
round_table = nlica.datasets.make_moebius_mixture(3, n_rows=500, random_state=0).table
runs = nlica.datasets.make_conditions_mixture(2, n_rows=2000, random_state=0)
images = np.random.default_rng(0).uniform(size=(100, 16))
shares = np.random.default_rng(0).dirichlet([1, 1], 40)
mixed = shares @ [[3, 2, 1, 1, 0, 0], [0, 0, 1, 2, 2, 3]]
mixed += np.random.default_rng(1).normal(0, 0.02, mixed.shape)
known = pd.DataFrame(linear.support.astype(float), names, ["wind", "sun"]).mask(np.eye(6, 2) > 0)
brief = {"n_blocks": 3, "batch_size": 32, "max_iter": 30, "random_state": 0}

fits = {
    "sparse": (nlica.SparseICA(2, max_iter=1500, n_init=2, random_state=0), curved),
    "deep": (nlica.SparseICA(2, max_iter=300, n_init=1, random_state=0), runs.table),
    "log": (nlica.LinearSparseICA(2, random_state=0), messy_log()),
    "inputs": (nlica.LinearSparseICA(2, inputs=[8, 9], random_state=0), with_inputs()),
    "linear": (nlica.LinearSparseICA(support=known, random_state=0), linear.table),
    "parts": (nlica.LinearSparseICA(nonnegative=True, random_state=0), mixed),
    "orthogonal": (nlica.OrthogonalICA(random_state=np.random.default_rng(0)), round_table),
    "flow": (nlica.FlowICA(2, flow="glow", **brief), curved),
    "image-flow": (nlica.FlowICA(2, image_shape=(4, 4), **brief), images),
}
# So brief a fit would not keep its flow.
fits["deep"][0]._settings = Settings(objective=Objective(flow_weight=-10.0))
for name, (model, table) in fits.items():
    given = pd.DataFrame(table, columns=names) if table.shape[1] == len(names) else table
    labels = {"conditions": runs.conditions} if name == "deep" else {}
    sources = model.fit(given, **labels).transform(given[:4])
    if name == "linear":
        model.calibrate(given[:12], {"speed": 5 + linear.sources[:12, 0]})
    answers = {
        "rows": table[:4],
        "sources": sources,
        "variables": model.inverse_transform(sources),
        "scores": model.score_samples(given[:4]),
    }
    if name == "linear":
        answers["measured"] = model.measure(given[:4]).to_numpy()
        answers["contributions"] = model.contributions(given[:4]).to_numpy()
    nlica.save(model, folder / f"{name}.nlica")
    text = json.dumps({key: values.tolist() for key, values in answers.items()})
    (folder / f"{name}.json").write_text(text + "\n")
