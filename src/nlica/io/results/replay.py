"""A file through a monitor, oldest row first, whatever the file's order and length."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from nlica.estimators.blocks import blocks_of
from nlica.estimators.mixing import MixingICA
from nlica.io.results.applying import as_fitted, names_of
from nlica.io.results.csv_output import render_csv
from nlica.io.results.monitoring import Block, Log
from nlica.io.results.spool import Spool, spooled
from nlica.preparation.block_clock import BlockClock
from nlica.uses.monitoring.monitor import Monitor

COLUMNS = ["alarm", "blame", "surprise", "kind", "episode"]


def replay(
    model: MixingICA, tables: Iterable[pd.DataFrame], log: Log, scratch: Path
) -> Iterator[bytes]:
    """The pieces of `alarms.csv`, in the file's order. Meanwhile `log` takes in the answers.

    Only the whole file says what its clock is, so its rows wait in the folder `scratch`.
    """
    monitor = Monitor(model.model_, names_of(model), log.false_alarms)

    def judge(block: Block, order: slice) -> bytes:
        in_time = block.ordered(order)
        table = model.check_table(as_fitted(model, in_time.rows))
        watched = monitor.watch(table, in_time.times)
        in_time = in_time._replace(rows=pd.DataFrame(table, in_time.rows.index))  # words as codes
        log.add(in_time, watched)
        alarms = watched.alarms[COLUMNS].iloc[order].set_axis(block.rows.index)
        alarms["surprise"] = alarms["surprise"].clip(upper=1e30).astype(np.float32)
        return render_csv(alarms, header=block.numbers[0] == 1)

    with spooled((rows for table in tables for rows in blocks_of(table)), scratch) as file:
        log.clock = BlockClock.of(lambda: (rows.index for rows in file.read()))
        blocks = _timed(file, log.clock)
        if log.clock is None or log.clock.order.step > 0:
            yield from (judge(block, slice(None)) for block in blocks)
            return
        order = log.clock.order
        with (
            spooled(blocks, scratch) as timed,
            spooled((judge(block, order) for block in timed.read(order)), scratch) as pieces,
        ):
            yield from pieces.read(order)


def _timed(file: Spool[pd.DataFrame], clock: BlockClock | None) -> Iterator[Block]:
    n_before, last_time = 0, np.nan
    for rows in file.read():
        times = None if clock is None else clock.times(rows.index, last_time)
        yield Block(rows, n_before + 1 + np.arange(len(rows)), times)
        n_before, last_time = n_before + len(rows), np.nan if times is None else times[-1]
