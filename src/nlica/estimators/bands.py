"""Where in a spectrum each source shows most: its peaks, each as wide as at half its height."""

from dataclasses import dataclass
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


def bands_of(model: Any) -> list[list[Band]] | None:
    """Each source's, the tallest first. None if the table is no spectrum."""
    axis = spectral_axis(model.variable_names_, model.influence_)
    if axis is None:
        return None
    # The influence, unlike the mean slope, does not cancel where a variable rises and then falls.
    curves = np.sign(model.components_) * model.influence_.T * model.model_.columns.scale
    return [
        peak_bands(curve[axis.variables], is_driven[axis.variables], axis)
        for curve, is_driven in zip(curves, model.support_.T, strict=True)
    ]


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
