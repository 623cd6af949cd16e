"""Where in a spectrum each source shows most: its peaks, each as wide as at half its height."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import find_peaks

from nlica.diagnostics.lists import few
from nlica.stats.bands import Axis, off_axis, spectral_axis

LEAST_PROMINENCE = 0.1  # of the source's tallest peak
MOST_BANDS = 5


@dataclass(frozen=True)
class Band:
    """Its `peak` is a variable's place in the table, and its `height` a share of the tallest."""

    name: str
    peak: int
    height: float


def driven_columns(model: Any) -> NDArray:
    """The places of the variables that are no inputs."""
    inputs = getattr(model, "input_names_", []) and model.model_.inputs.columns
    return np.setdiff1d(np.arange(len(model.variable_names_)), inputs)


def curve_axis(model: Any) -> Axis | None:
    """That of a spectrum, of which an input is no point, whatever its label."""
    places = driven_columns(model)
    axis = spectral_axis([model.variable_names_[k] for k in places], model.influence_[places])
    return None if axis is None else replace(axis, variables=places[axis.variables])


def bands_of(model: Any) -> list[list[Band]] | None:
    """Each source's, the tallest first. None if the table is no spectrum."""
    axis = curve_axis(model)
    if axis is None:
        return None
    # The influence, unlike the mean slope, does not cancel where a variable rises and then falls.
    curves = np.sign(model.components_) * model.influence_.T * model.model_.columns.scale
    return [
        peak_bands(curve[axis.variables], is_driven[axis.variables], axis)
        for curve, is_driven in zip(curves, model.support_.T, strict=True)
    ]


def input_bands(model: Any) -> list[list[Band]]:
    """The same for each input, by how far it moves each point, but empty in other tables."""
    axis, inputs = curve_axis(model), model.model_.inputs
    if axis is None or inputs is None:
        return [[] for _ in model.input_names_]
    pairs = zip(inputs.effects[axis.variables].T, inputs.support[axis.variables].T, strict=True)
    return [peak_bands(effects, is_driven, axis) for effects, is_driven in pairs]


def peak_bands(curve: NDArray, is_driven: NDArray, axis: Axis) -> list[Band]:
    """Peaks and troughs alike. A shoulder within a taller band is part of that band."""
    tallest = np.abs(curve[is_driven]).max(initial=0)
    ends = [0, *axis.gaps(), len(curve)]  # a zero at each lets a band lie at an edge
    points, padded = np.insert(np.arange(len(curve)), ends, -1), np.insert(curve, ends, 0)
    spans = []
    for side in (padded.clip(min=0), (-padded).clip(min=0)):
        peaks, shape = find_peaks(side, prominence=LEAST_PROMINENCE * tallest, width=0)
        firsts, lasts = np.floor(shape["left_ips"]) + 1, np.ceil(shape["right_ips"]) - 1
        spans += points[np.c_[peaks, firsts, lasts].astype(int)].tolist()
    bands, is_free = [], is_driven.copy()
    for peak, first, last in sorted(spans, key=lambda span: -abs(curve[span[0]])):
        if is_free[peak]:
            is_free[first : last + 1] = False
            height = float(abs(curve[peak]) / tallest)
            bands.append(Band(axis.band(first, last), int(axis.variables[peak]), height))
    return bands


def worded_drives(drives: list[str], bands: list[str], variables: list[str]) -> str:
    """A few of the variables, or as in "mainly 810–825, 1040–1052 and 3 weaker bands"."""
    names = off_axis(drives, variables) if bands else drives
    others = few([repr(name) if "," in name else name for name in names])
    if not bands:
        return others
    rest = len(bands) - MOST_BANDS
    weaker = f" and {rest:,} weaker band{'s' * (rest > 1)}" * (rest > 0)
    return f"mainly {', '.join(bands[:MOST_BANDS])}{weaker}" + f"; also {others}" * bool(others)
