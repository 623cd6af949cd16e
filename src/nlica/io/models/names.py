"""The names that a model file may use, and all that they can stand for.

The keys belong to the format and never change; the classes and attributes may be renamed freely.
"""

from typing import Any

import numpy as np

from nlica.diagnostics.record import Diagnostics
from nlica.estimators.base import BaseICA
from nlica.estimators.flow import FlowICA
from nlica.estimators.linear import LinearSparseICA
from nlica.estimators.orthogonal import OrthogonalICA
from nlica.estimators.sparse import SparseICA
from nlica.flows.images import ImageFlow
from nlica.flows.tables import Bends, TableFlow
from nlica.flows.unmixing import FlowUnmixing
from nlica.model.coupling import Block, CouplingFlow, Layer, Subnet
from nlica.model.decoder import Decoder
from nlica.model.dynamics import Dynamics
from nlica.model.encoder import Encoder
from nlica.model.flow import Flow
from nlica.model.latent import LatentModel
from nlica.model.noise import Noise
from nlica.model.prior import Amounts, Prior
from nlica.model.shapes import Shapes
from nlica.moebius.fit import MoebiusMixing
from nlica.moebius.transformation import Moebius
from nlica.preparation.cells.record import Cells
from nlica.preparation.columns import Columns
from nlica.preparation.inputs.factors import Factors
from nlica.preparation.inputs.input import Input
from nlica.preparation.inputs.record import Inputs
from nlica.preparation.outliers import Screen
from nlica.preparation.sampling import Sampling
from nlica.preparation.sparse_matrix import SparseMatrix
from nlica.preparation.units import Units
from nlica.stats.forecasts import Drift
from nlica.uses.baseline import Baseline
from nlica.uses.calibration.quantity import Quantity
from nlica.uses.calibration.surrogate import Surrogate
from nlica.uses.monitoring.charts import Charts
from nlica.uses.monitoring.runs import Runs
from nlica.uses.table_model import TableModel


class Record:
    """A class, and for the name of each field in a file, the attribute that holds it."""

    def __init__(self, kind: type, /, **attributes: str) -> None:
        self.kind, self.attributes = kind, attributes

    def parts_of(self, value: Any) -> dict[str, Any]:
        return {name: getattr(value, attribute) for name, attribute in self.attributes.items()}

    def built_from(self, parts: dict[str, Any]) -> Any:
        return self.kind(**{self.attributes[name]: part for name, part in parts.items()})


ESTIMATORS: dict[str, type[BaseICA]] = {
    "SparseICA": SparseICA,
    "LinearSparseICA": LinearSparseICA,
    "OrthogonalICA": OrthogonalICA,
    "FlowICA": FlowICA,
}

FITTED_ATTRIBUTES = {
    "n_variables": "n_features_in_",
    "variable_names": "feature_names_in_",
    "column_labels": "column_labels_",
    "n_sources": "n_components_",
    "influence": "influence_",
    "support": "support_",
    "diagnostics": "diagnostics_",
    "dependence": "dependence_",
    "loss_curve": "loss_curve_",
    "n_steps": "n_iter_",
    "units": "_units",
    "model": "model_",
    "mixing": "_mixing",
    "unmixing": "_unmixing",
    "read_options": "read_options_",
    "output": "_sklearn_output_config",
}

RECORDS = {
    "table_model": Record(
        TableModel,
        cells="cells",
        columns="columns",
        sampling="sampling",
        latent_model="latent_model",
        baseline="baseline",
        charts="charts",
        runs="runs",
        quantities="quantities",
        inputs="inputs",
    ),
    "inputs": Record(
        Inputs,
        each="each",
        weights="weights",
        factors="factors",
        reach="reach",
        effects="effects",
        bends="bends",
        explained="explained",
        support="support",
    ),
    "input": Record(
        Input, column="column", levels="levels", knots="knots", means="means", usual="usual"
    ),
    "factors": Record(
        Factors,
        loadings="loadings",
        log_gains="log_gains",
        log_noise_gains="log_noise_gains",
        noise="noise",
    ),
    "cells": Record(
        Cells, codes="codes", marks="marks", bounds="bounds", patience="patience", circles="circles"
    ),
    "columns": Record(
        Columns,
        centre="centre",
        scale="scale",
        screen="screen",
        seen="seen",
        fitted="fitted",
        expansion="expansion",
        given="given",
    ),
    "sampling": Record(Sampling, stride="stride", step="step", end="end"),
    "screen": Record(Screen, bounds="bounds", witnesses="witnesses", echoes="echoes"),
    "sparse_matrix": Record(
        SparseMatrix, rows="rows", columns="columns", values="values", shape="shape"
    ),
    "units": Record(Units, centre="centre", scale="scale"),
    "diagnostics": Record(
        Diagnostics,
        confidence="confidence",
        verdicts="verdicts",
        reason_parts="reason_parts",
        groups="groups",
        stability="stability",
        standard_errors="standard_errors",
        support_frequency="support_frequency",
        explained="explained",
        directions="directions",
        is_linear="is_linear",
        held_out_fit="held_out_fit",
        counts="counts",
        count_fits="count_fits",
        warning_parts="warning_parts",
        note_parts="note_parts",
        pattern_verdicts="pattern_verdicts",
        evidence="evidence",
        is_ordered="is_ordered",
        names="names",
    ),
    "baseline": Record(
        Baseline,
        quantiles="quantiles",
        reach="reach",
        slack="noise_factors",
        latent_drift="latent_drift",
        noise_drift="noise_drift",
        levels="levels",
        held_out="held_out",
        is_assumed="is_assumed",
    ),
    "drift": Record(Drift, wander="wander", rate="rate", trend="trend", error="error"),
    "charts": Record(
        Charts,
        centres="centres",
        deviations="deviations",
        scales="scales",
        drift="drift",
        n_rows="n_rows",
    ),
    "runs": Record(Runs, most_missing="most_missing", most_repeats="most_repeats"),
    "quantity": Record(
        Quantity,
        name="name",
        quantiles="quantiles",
        gap_factors="gap_factors",
        surrogate="surrogate",
        follows="follows",
        error="error",
        table_error="table_error",
        mean="mean",
        spread="spread",
        n_references="n_references",
        n_discounted="n_discounted",
    ),
    "surrogate": Record(
        Surrogate,
        centre="centre",
        views="views",
        radii="radii",
        offset="offset",
        slopes="slopes",
        floor="floor",
        growth="growth",
        weights="weights",
    ),
    "latent_model": Record(
        LatentModel,
        decoder="decoder",
        prior="prior",
        noise="noise",
        encoder="encoder",
        n_shared="n_shared",
    ),
    "shapes": Record(Shapes, log_weights="log_weights", means="means", scales="scales"),
    "dynamics": Record(
        Dynamics,
        deviations="deviations",
        coefficients="coefficients",
        means="means",
        scales="scales",
        innovations="innovations",
    ),
    "flow": Record(Flow, coupling="coupling", centre="centre", matrix="matrix", shapes="shapes"),
    "decoder": Record(
        Decoder,
        offset="offset",
        slopes="slopes",
        weights="weights",
        biases="biases",
        readout="readout",
    ),
    "noise": Record(
        Noise,
        log_level="log_level",
        growth="growth",
        floor="floor",
        bounds="bounds",
        dynamics="dynamics",
    ),
    "prior": Record(
        Prior,
        shapes="shapes",
        flow="flow",
        dynamics="dynamics",
        amounts="amounts",
        correlation="correlation",
    ),
    "amounts": Record(Amounts, zero="zero", unit="unit"),
    "encoder": Record(
        Encoder,
        slopes="slopes",
        offset="offset",
        first="first",
        first_biases="first_biases",
        second="second",
        second_biases="second_biases",
        readout="readout",
    ),
    "moebius_mixing": Record(
        MoebiusMixing,
        centre="centre",
        scale="scale",
        basis="basis",
        leftover_variance="leftover_variance",
        moebius="moebius",
        spreads="source_scales",
    ),
    "moebius": Record(Moebius, curvature="curvature", rotation="rotation", shift="shift"),
    "flow_unmixing": Record(FlowUnmixing, flow="flow", centre="centre", scale="scale", kept="kept"),
    "coupling_flow": Record(CouplingFlow, blocks="blocks"),
    "table_flow": Record(TableFlow, bends="bends", couplings="couplings", matrix="matrix"),
    "bends": Record(Bends, turns="strengths", knees="knees", log_widths="log_widths"),
    "image_flow": Record(
        ImageFlow, fine="fine", coarse="coarse", dense="dense", height="height", width="width"
    ),
    "coupling_blocks": Record(
        Block,
        of_top="of_top",
        of_bottom="of_bottom",
        shuffle="shuffle",
        unshuffle="unshuffle",
        preserves_volume="preserves_volume",
    ),
    "subnet": Record(Subnet, first="first", second="second", last="last", is_smooth="is_smooth"),
    "layer": Record(Layer, weights="weights", biases="biases"),
}
RECORD_NAMES = {record.kind: name for name, record in RECORDS.items()}

BIT_GENERATORS: dict[str, type[np.random.BitGenerator]] = {
    "MT19937": np.random.MT19937,
    "PCG64": np.random.PCG64,
    "PCG64DXSM": np.random.PCG64DXSM,
    "Philox": np.random.Philox,
    "SFC64": np.random.SFC64,
}
