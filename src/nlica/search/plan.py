"""The search's schedules and thresholds, in one record."""

from dataclasses import dataclass

Span = tuple[float, float]  # a first and a last value

FAST, SLOWING = (1.5e-2, 5e-3), (1e-2, 3e-4)


@dataclass(frozen=True)
class Stage:
    """A stretch of training, which takes a `share` of `max_iter`.

    The noise is held above `floors`, and the penalty spares entries that are well above `softness`.
    """

    share: float
    rates: Span
    floors: Span
    softness: Span = (0.3, 0.3)


@dataclass(frozen=True)
class Plan:
    """One set of defaults for every table. Prices and gains are in nats a row."""

    # The score.
    entry_price: float = 0.0005
    source_price: float = 0.1
    softness: float = 0.05
    stray_share: float = 1e-3
    bad_luck: float = 0.05  # the share of redrawn held-out blocks on which a curve may lose

    # The rows.
    most_rows: int = 16_384
    held_out_share: float = 0.125
    start_rows: tuple[int, int] = (1500, 4096)  # the fewest to halve for, and the most

    # The count. It stops once `patience` counts in turn have failed to beat the best.
    most_sources: int = 64
    patience: int = 2
    true_loss: float = 1.0  # spare sources that soak up an overfitted noise cost less to lose
    prune: Stage = Stage(1 / 20, FAST, (0.2, 0.2))  # what hides below this noise is a weak source

    # Whether to try a curved mixing.
    least_curved_rows: int = 200
    least_curvature: float = 0.01

    # The starts. Two are enough if their sources' rank correlations are this near to 1.
    disagreement: Span = (0.02, 0.06)  # on average, and at worst
    spare_variables: float = 1.5  # for each source, below which there is no surface to chart
    pressures: Span = (0.008, 0.1)  # the least and the most that training charges for an entry
    chart: Stage = Stage(1 / 2, (2e-2, 2e-3), (0.05, 0.05))
    spare: tuple[Stage, ...] = (
        Stage(1 / 15, FAST, (0.2, 0.15)),
        Stage(1 / 15, FAST, (0.15, 0.1)),
        Stage(1 / 15, FAST, (0.1, 0.1)),
    )
    narrow: tuple[Stage, ...] = (Stage(1 / 15, FAST, (0.15, 0.1)), Stage(1 / 15, FAST, (0.1, 0.04)))
    bend: tuple[Stage, ...] = tuple(
        Stage(1 / 5, FAST, (0.05, 0.05), (0.3 * 0.76**k, 0.23 * 0.76**k)) for k in range(4)
    )
    sharpen: Stage = Stage(1 / 5, FAST, (0.12, 0.04), (0.02, 0.02))
    settle: Stage = Stage(1 / 8, SLOWING, (0.04, 0.02), (0.1, 0.03))
    encoder_shares: Span = (1 / 15, 1 / 2)  # after a stage of a start, and at the end

    # The best start. It had not settled if a step of the polish gains this much for each variable.
    polish: Stage = Stage(1 / 3, (5e-3, 1e-4), (0.02, 0.003), (0.05, 0.05))
    stream: Stage = Stage(1, (2e-3, 2e-5), (0.003, 0.003), (0.05, 0.05))  # if rows are left
    polish_pressure: float = 50.0  # nats over all the rows
    unsettled_gain: float = 2e-4

    # The flow that the rows' order or conditions may call for.
    warp: Stage = Stage(1, (6e-3, 1e-4), (0, 0))
    warp_price: float = 0.05


PLAN = Plan()
