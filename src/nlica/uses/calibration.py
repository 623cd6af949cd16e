"""Quantities in their own units, learned from a few reference measurements.

A quantity may follow one source, several, or something in the table that the sources miss. Each is
a view of a row, and the references decide how much each view counts.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from nlica.arrays import as_pandas, unmasked
from nlica.errors import InputError
from nlica.model.mixing import Mixing
from nlica.stats.samples import rank_correlations, some_of
from nlica.uses.baseline import Baseline
from nlica.uses.processes import Regression

LEAST_REFERENCES, MOST_REFERENCES = 10, 500
LENGTHS = np.array([0.5, 1.5, 5.0, 20.0])  # in standard deviations
LEAKS = (0.0, 0.5)  # how much all the others count beside one source
TABLE_PRIOR, SOURCES_PRIOR, ONE_SOURCE_PRIOR = 1.0, 2.0, 2.0
FOLLOWS, CHANCE = 0.7, 0.05  # a rank correlation, and how often luck may give one
GAP_DRAWS = 16


@dataclass(frozen=True, eq=False)
class Quantity:
    """The errors are cross-validated, and are root mean squares in the quantity's unit.

    Attributes:
        follows: The position of the source whose ranks are nearest to its own, if any is near.
        table_error: Of the same regression on the table alone.
    """

    name: str
    regression: Regression
    follows: int | None
    error: float
    table_error: float

    @classmethod
    def of(cls, name: str, views: NDArray, values: NDArray, n_sources: int) -> "Quantity":
        rows = some_of(np.flatnonzero(~np.isnan(values)), MOST_REFERENCES)
        if len(rows) < LEAST_REFERENCES:
            raise InputError(
                f"{name!r} has references for {len(rows)} row{'s' * (len(rows) != 1)} with "
                f"readings: a calibration needs {LEAST_REFERENCES}."
            )
        if not np.ptp(values[rows]):
            raise InputError(f"The references of {name!r} are all the same: they must differ.")
        views, values = views[rows], values[rows]
        table, together, alone = _scales(views.shape[1] - 2 * n_sources, n_sources)

        def tried(*kinds: tuple[NDArray, float]) -> tuple[Regression, float]:
            scales = [np.vstack([own / length for length in LENGTHS]) for own, _ in kinds]
            counts = np.array([len(own) for own in scales])
            priors = np.repeat([prior for _, prior in kinds] / counts, counts)
            regression, errors = Regression.of(views, values, np.vstack(scales), priors)
            return regression, float(np.sqrt((errors**2).mean()))

        regression, error = tried(
            (table, TABLE_PRIOR), (together, SOURCES_PRIOR), (alone, ONE_SOURCE_PRIOR)
        )
        follows = _followed(views[:, -n_sources:], values)
        return cls(name, regression, follows, error, tried((table, 1.0))[1])


def references_of(references: object, n_rows: int) -> dict[str, NDArray]:
    """Each quantity's values by its name, with NaN for a gap."""
    try:
        frame = pd.DataFrame(as_pandas(unmasked(references)))
    except (ValueError, TypeError) as error:
        raise InputError(f"The references must be a table: {error}") from None
    if isinstance(frame.columns, pd.RangeIndex):
        frame = frame.rename(columns=lambda place: f"q{place + 1}")
    names = list(map(str, frame.columns))
    if len(frame) != n_rows or not names:
        raise InputError(
            f"There are {n_rows:,} rows, but {len(frame) * bool(names):,} of references: "
            "give one for each, with a gap where nothing was measured."
        )
    taken = pd.Index([*names, *(f"{name}_se" for name in names)])
    if taken.has_duplicates:
        raise InputError(f"Two results would be named {taken[taken.duplicated()][0]!r}.")
    return {name: _numbers(name, frame.iloc[:, k]) for k, name in enumerate(names)}


def views_of(rows: NDArray, sources: NDArray, mixing: Mixing, baseline: Baseline) -> NDArray:
    """The standardised rows with their gaps filled, their sources, and those sources' ranks."""
    sources = sources.astype(float)
    if (is_gap := np.isnan(rows)).any():
        rows = np.where(is_gap, mixing.variables(sources), rows)
    return np.c_[rows, sources, baseline.ranks(sources)]


def measured(
    quantities: list[Quantity],
    rows: NDArray,
    sources: NDArray,
    doubts: NDArray,
    mixing: Mixing,
    baseline: Baseline,
) -> NDArray:
    """Each quantity, then each one's standard error.

    `doubts` is the variance that each source has beyond its usual, which a row's gaps account for.
    """
    views = views_of(rows, sources, mixing, baseline)
    means, variances = np.transpose([own.regression(views) for own in quantities], (1, 2, 0))
    gappy, rng = np.flatnonzero(np.isnan(rows).any(axis=1)), np.random.default_rng(0)
    for _ in range(GAP_DRAWS if len(gappy) else 0):
        # Every row gets the same draws, so that its answer does not hang on its neighbours.
        drawn = sources[gappy] + np.sqrt(doubts[gappy]) * rng.normal(size=sources.shape[1])
        fitted = mixing.variables(drawn)
        fitted += mixing.noise(fitted.T).T * rng.normal(size=rows.shape[1])
        views = views_of(
            np.where(np.isnan(rows[gappy]), fitted, rows[gappy]), drawn, mixing, baseline
        )
        others = np.transpose([own.regression(views)[0] for own in quantities])
        variances[gappy] += (others - means[gappy]) ** 2 / GAP_DRAWS
    return np.c_[means, np.sqrt(variances)]


def _scales(n_variables: int, n_sources: int) -> tuple[NDArray, NDArray, NDArray]:
    """The views of the table, of all the sources, and of each. A source has a value and a rank."""

    def of_sources(scales: NDArray) -> NDArray:
        return np.pad(np.kron(np.eye(2), scales), ((0, 0), (n_variables, 0)))

    table = np.pad(np.full((1, n_variables), n_variables**-0.5), ((0, 0), (0, 2 * n_sources)))
    even = np.full((1, n_sources), n_sources**-0.5)
    alone = [of_sources(np.eye(n_sources) + leak * even) for leak in LEAKS]
    return table, of_sources(even), np.vstack(alone)


def _followed(ranks: NDArray, values: NDArray) -> int | None:
    """By rank correlation, since a source is known only up to a monotone change."""
    strengths = np.abs(rank_correlations(ranks, values[:, None]))[:, 0]
    # The best of several sources looks good by chance, among so few rows.
    chance = np.tanh(ndtri(1 - CHANCE / 2 / len(strengths)) / np.sqrt(len(values) - 3))
    return int(strengths.argmax()) if strengths.max() > max(FOLLOWS, chance) else None


def _numbers(name: str, column: pd.Series) -> NDArray:
    try:
        values = column.astype(object).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(f"The references of {name!r} hold something other than numbers.") from None
    if np.isinf(values).any():
        raise InputError(f"{name!r} is infinite in row {np.isinf(values).argmax() + 1}.")
    return values
