"""The search's schedules and thresholds, in one record."""

from dataclasses import dataclass, field

from nlica.selection.objective import Objective

Span = tuple[float, float]  # a first and a last value

FAST, SLOWING = (1.5e-2, 5e-3), (1e-2, 3e-4)
TIGHT = 10.0  # the greatest precision of a hidden unit's weights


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
class Settings:
    """One set of defaults for every table. Weights and gains are in nats a row."""

    objective: Objective = field(default_factory=Objective)

    # The rows.
    most_rows: int = 16_384
    start_rows: tuple[int, int] = (1500, 4096)  # the fewest to halve for, and the most
    rough_rows: float = 140.0  # with n rows, a network's noise starts at (this / n)² or more
    roughest_noise: float = 0.3
    linear_refits: int = 4

    # The count.
    most_latents: int = 64
    most_residual_factors: int = 12  # each slows the search for every row's sources
    tied_counts: float = 0.25  # what the luck of training can put between two counts
    true_loss: float = 1.0  # spare sources that soak up an overfitted noise cost less to lose
    prune: Stage = Stage(1 / 20, FAST, (0.2, 0.2))  # what hides below this noise acts linearly

    # How many times more dependent a blend must be, for a kind of evidence to decide a rotation.
    decisive_context: float = 10.0
    decisive_shape: float = 2.5
    most_total_correlation: float = 0.2  # nats a source, past which neither counts

    # A correlation must buy so many exact zeros more than it has numbers, each of which may cost
    # this much of the objective. Among noisy variables, its gain must be this unlikely by luck.
    least_spare_zeros: int = 2
    zero_worth: float = 0.1
    correlation_chance: float = 0.05

    # Whether to try a nonlinear model.
    least_nonlinear_rows: int = 100
    least_curvature: float = 0.01
    most_searched_variables: int = 128

    # The starts. Two are enough if their sources' rank correlations are this near to 1.
    disagreement: Span = (0.02, 0.06)  # on average, and at worst
    tied_starts: float = 0.1  # by which the usual way must beat the normal scores
    spare_variables: float = 1.5  # for each source, below which the rows lie on no surface
    entry_weights: Span = (0.008, 0.1)  # the least and the most that training charges for an entry
    autoencoder: Stage = Stage(1 / 2, (2e-2, 2e-3), (0.05, 0.05))
    autoencoder_entry_weight: float = 0.03  # a strong or early penalty makes sources collapse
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

    # The best start. It had not converged if a step of the polish gains this much a variable.
    polish: Stage = Stage(1 / 3, (5e-3, 1e-4), (0.02, 0.003), (0.05, 0.05))
    stream: Stage = Stage(1, (2e-3, 2e-5), (0.003, 0.003), (0.05, 0.05))  # if rows are left
    polish_entry_weight: float = 50.0  # nats over all the rows
    unconverged_gain: float = 2e-4

    flow_rates: Span = (6e-3, 1e-4)

    def least_noise(self, n_rows: int) -> float:
        """A network can learn a few rows by heart, and would then be far too sure of new ones."""
        return min((self.rough_rows / n_rows) ** 2, self.roughest_noise)

    def decay(self, n_rows: int) -> float:
        """A normal prior on the hidden units. With few rows it is tighter, for a simple curve."""
        return max(TIGHT * self.least_noise(n_rows) / self.roughest_noise, 1) / n_rows
