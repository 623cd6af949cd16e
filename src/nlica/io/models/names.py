"""The names that a model file may use, and all that they can stand for.

The keys belong to the format and never change; the classes and attributes may be renamed freely.
"""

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
from nlica.model.prior import Prior
from nlica.model.shapes import Shapes
from nlica.moebius.fit import MoebiusMixing
from nlica.moebius.transformation import Moebius
from nlica.preparation.cells.record import Cells
from nlica.preparation.columns import Columns
from nlica.preparation.units import Units
from nlica.preparation.wild import Screen
from nlica.uses.baseline import Baseline
from nlica.uses.calibration.quantity import Quantity
from nlica.uses.calibration.surrogate import Surrogate
from nlica.uses.table_model import TableModel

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

RECORDS: dict[str, type] = {
    "table_model": TableModel,
    "cells": Cells,
    "columns": Columns,
    "screen": Screen,
    "units": Units,
    "diagnostics": Diagnostics,
    "baseline": Baseline,
    "quantity": Quantity,
    "surrogate": Surrogate,
    "latent_model": LatentModel,
    "shapes": Shapes,
    "dynamics": Dynamics,
    "flow": Flow,
    "decoder": Decoder,
    "noise": Noise,
    "prior": Prior,
    "encoder": Encoder,
    "moebius_mixing": MoebiusMixing,
    "moebius": Moebius,
    "flow_unmixing": FlowUnmixing,
    "coupling_flow": CouplingFlow,
    "table_flow": TableFlow,
    "bends": Bends,
    "image_flow": ImageFlow,
    "coupling_blocks": Block,
    "subnet": Subnet,
    "layer": Layer,
}

BIT_GENERATORS: dict[str, type[np.random.BitGenerator]] = {
    "MT19937": np.random.MT19937,
    "PCG64": np.random.PCG64,
    "PCG64DXSM": np.random.PCG64DXSM,
    "Philox": np.random.Philox,
    "SFC64": np.random.SFC64,
}
