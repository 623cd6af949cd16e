"""Clocks that are written as numbers."""

import numpy as np
import pandas as pd
import pytest

from nlica.preparation.clock import clock_of, gaps_in

TICKS = np.delete(np.arange(2000), range(50, 60))
HOURS = pd.Timestamp("2026-02-20") + pd.to_timedelta(TICKS, "h")


def breaks(columns):
    frame = pd.DataFrame(columns).astype(str)
    return np.flatnonzero(gaps_in(clock_of(frame.set_index(list(frame))))).tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"t": [f"{0.004 + k / 100:.5E}" for k in TICKS]},
        {"t": [f"{k / 100:+.5e}".replace(".", ",") for k in TICKS]},
        {"Frame": 1 + TICKS // 20, "Sub Frame": TICKS % 20},
        {"frame": TICKS // 2, "subframe": 1 + TICKS % 2},
        {"Frame": TICKS, "Sub Frame": 0},
        {"Year": HOURS.year, "Month": HOURS.month, "Day": HOURS.day, "Hour": HOURS.hour},
    ],
)
def test_only_a_real_gap_is_a_break(columns):
    assert breaks(columns) == [50]


def test_each_run_starts_with_a_break():
    assert breaks({"run": np.arange(60) // 20, "t": np.arange(60) % 20}) == [20, 40]
