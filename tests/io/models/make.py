"""Write small model files of the present format, with the answers that they must always give.

Run it once for each new format version. The files of earlier versions are never made again.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import nlica
from nlica.io.models.container import FORMAT_VERSION
from nlica.search import evidence

folder = Path(__file__).parent / f"version-{FORMAT_VERSION}"
folder.mkdir()

# So brief a fit would not keep its flow.
evidence.PLAN = replace(evidence.PLAN, warp_price=-10.0)

names = list("abcdef")
linear = nlica.datasets.make_linear_mixture(2, 6, n_rows=500, noise=0.1, random_state=0)
curved = nlica.datasets.make_sparse_mixture(2, 6, n_rows=1000, noise=0.05, random_state=0).table
round_table = nlica.datasets.make_moebius_mixture(3, n_rows=500, random_state=0).table
runs = nlica.datasets.make_conditions_mixture(2, n_rows=2000, random_state=0)
images = np.random.default_rng(0).uniform(size=(100, 16))
known = pd.DataFrame(linear.support.astype(float), names, ["wind", "sun"]).mask(np.eye(6, 2) > 0)
brief = {"n_blocks": 3, "batch_size": 32, "max_iter": 30, "random_state": 0}

fits = {
    "sparse": (nlica.SparseICA(2, max_iter=600, n_init=2, random_state=0), curved),
    "deep": (nlica.SparseICA(2, max_iter=300, n_init=1, random_state=0), runs.table),
    "linear": (nlica.LinearSparseICA(support=known, random_state=0), linear.table),
    "orthogonal": (nlica.OrthogonalICA(random_state=np.random.default_rng(0)), round_table),
    "flow": (nlica.FlowICA(2, flow="glow", **brief), curved),
    "image-flow": (nlica.FlowICA(2, image_shape=(4, 4), **brief), images),
}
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
