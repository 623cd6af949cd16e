"""The rows of each start and refit. No seed changes them, as none changes the held-out rows.

Each share takes blocks from all along the table. Those of a real table differ by more than noise,
so a fresh draw of them would move the answer.
"""

import numpy as np

from nlica.preparation.sample import Sample


def halves(sample: Sample, count: int) -> list[Sample]:
    """Each pair in turn shares no row."""
    return sample.halves(count, np.random.default_rng(0))


def start_shares(sample: Sample, count: int, least_rows: int) -> list[Sample]:
    """Halves, or three quarters each if a half would have fewer than `least_rows`."""
    if len(sample) >= 2 * least_rows:
        return halves(sample, count)
    rng = np.random.default_rng(0)
    return [sample.split(1 / 4, rng)[1] for _ in range(count)]
