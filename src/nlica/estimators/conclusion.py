"""The second half of a sparse fit: from what the search found to the model and its verdicts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlica.diagnostics.diagnose import diagnose
from nlica.diagnostics.effects import shared_noise_notes
from nlica.diagnostics.record import Diagnostics
from nlica.diagnostics.sentences import Sentence
from nlica.estimators.prepared import Prepared
from nlica.estimators.sources import Wanted
from nlica.inference.posterior import map_estimate
from nlica.jacobian.sparsity import support_of
from nlica.model.latent import LatentModel
from nlica.preparation.inputs.record import share_left
from nlica.preparation.known import contradictions
from nlica.search.search import Found
from nlica.search.settings import Settings
from nlica.uses.baseline import Baseline
from nlica.uses.monitoring.charts import Charted, Charts, stretches_of
from nlica.uses.monitoring.runs import Runs
from nlica.uses.surprise import surprise_of
from nlica.uses.table_model import TableModel


class Conclusion(NamedTuple):
    model: TableModel
    influence: NDArray
    support: NDArray
    diagnostics: Diagnostics


def conclude(prepared: Prepared, found: Found, wanted: Wanted, settings: Settings) -> Conclusion:
    model, latents = found.best.model, found.best.posterior.latents
    columns, split, positions = prepared.columns, prepared.split, prepared.positions
    names = wanted.names or [f"s{k + 1}" for k in range(model.n_sources)]
    jacobians = model.sampled_jacobians(latents)[:, :, : model.n_sources]
    influence = np.sqrt(((columns.expansion @ jacobians) ** 2).mean(axis=0))
    support = support_of(influence)
    texts = prepared.read.notes + shared_noise_notes(model, latents, settings.most_latents)
    notes: list[Sentence] = [[text] for text in texts]
    if wanted.known is not None:
        notes += contradictions(wanted.known, support, prepared.variables)
        support = np.where(np.isnan(wanted.known), support, wanted.known == 1)
    diagnostics = diagnose(found, split.sample, positions, columns, names, support, notes)
    explained = diagnostics.explained * share_left(prepared.read.inputs)
    diagnostics = replace(diagnostics, explained=explained)
    table_model = table_model_of(prepared, model, latents)
    if judged := found.best.judged:  # only it shows how surprising a new row is
        rows, estimates = _inliers(prepared, positions), map_estimate(judged, split.sample.table)
        unseen = Baseline.of(rows, estimates, split.is_held_out, columns, judged)
        baseline = replace(table_model.baseline, held_out=unseen.held_out)
        table_model = replace(table_model, baseline=baseline)
    return Conclusion(table_model, influence, support, diagnostics)


def table_model_of(prepared: Prepared, model: LatentModel, latents: NDArray) -> TableModel:
    """With what it knows of healthy rows. The `latents` are those of the sample's rows."""
    rows, columns = _inliers(prepared, prepared.positions), prepared.columns
    split, sampling, read = prepared.split, prepared.sampling, prepared.read
    baseline = Baseline.of(rows, latents, split.is_held_out, columns, model)
    if sampling.stride > 1:  # strides cannot show how much of the noise averages out
        rows = _inliers(prepared, stretches_of(len(read.table)))
        latents = map_estimate(model, columns.standardise(rows))
    surprise = surprise_of(rows, latents, columns, model, baseline.scales(latents))
    charted = Charted.of(rows, latents[:, : model.n_sources], surprise, columns)
    is_log = split.sample.context.is_ordered or np.isfinite(sampling.step)
    charts = Charts.of(charted, len(read.table), is_log=is_log)
    runs = Runs.of(read.table, read.cells).sparing(columns.given)
    return TableModel(
        read.cells, columns, sampling, model, baseline, charts, runs, inputs=read.inputs
    )


def _inliers(prepared: Prepared, positions: NDArray) -> NDArray:
    """The readings of those rows, with a gap for each outlying cell."""
    rows = prepared.read.readings[positions]
    return np.where(prepared.columns.is_outlying_cell(rows), np.nan, rows)
