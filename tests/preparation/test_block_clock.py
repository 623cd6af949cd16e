"""A table's clock, read in blocks, is the one that is read from the whole table."""

import numpy as np
import pandas as pd
import pytest

from nlica.preparation.block_clock import BlockClock
from nlica.preparation.sampling import oldest_first, times_of

N_ROWS = 120
HOURS = pd.date_range("2026-02-03", periods=N_ROWS, freq="6h")
COUNT = np.arange(N_ROWS)
SHUFFLED = np.random.default_rng(0).permutation(COUNT)
IDENTIFIERS = {
    "day first": {"time": HOURS.strftime("%d/%m/%Y %H:%M")},
    "month first": {"time": HOURS.strftime("%m/%d/%Y %H:%M")},
    "date and time": {"date": HOURS.strftime("%d.%m.%y"), "time": HOURS.strftime("%H:%M")},
    "summer time": {"time": (HOURS + pd.Timedelta("40D")).tz_localize("Europe/Oslo")},
    "blanks": {"time": np.where(np.isin(COUNT, [0, 1, 2, 49, 50, 119]), "", HOURS.astype(str))},
    "a count beats a clock that halts": {"time": HOURS[COUNT.clip(0, 110)], "row": COUNT},
    "a date beats a count": {"row": COUNT, "time": HOURS},
    "subframes": {"frame": COUNT // 10, "sub frame": COUNT % 10},
    "calendar": {name: getattr(HOURS, name) for name in ("year", "month", "day", "hour")},
    "no order": {"id": SHUFFLED},
    "order at first": {"id": np.r_[COUNT[:60], SHUFFLED[:60]]},
    "words": {"site": ["north"] * N_ROWS},
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("form", IDENTIFIERS)
def test_blocks_give_the_times_of_the_whole(form, step):
    labels = pd.DataFrame(IDENTIFIERS[form]).astype(str)[::step]
    table = labels.set_index(list(labels))
    blocks = [table.index[start:end] for start, end in [(0, 1), (1, 7), (7, 50), (50, None)]]
    clock, expected = BlockClock.of(lambda: blocks), times_of(table)
    assert (
        (clock is None) == (expected is None) == (form in ("no order", "order at first", "words"))
    )
    if clock is not None:
        times = [np.nan]
        for block in blocks:
            times.extend(clock.times(block, times[-1]))
        np.testing.assert_array_equal(times[1:], expected)
        assert clock.order == oldest_first(expected)
