"""One simulated problem, split into the rows that are fitted and the rows that are scored."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from numpy.typing import NDArray

from nlica.datasets import Mixture


@dataclass(frozen=True)
class Effort:
    """How much data and training every run gets. Results of different efforts do not compare."""

    rows: int
    images: int
    sparse_images: int  # the first so many, for SparseICA
    held_out: int
    flow_steps: int
    image_flow_steps: int
    image_flow_blocks: int
    sparse_steps: int
    sparse_starts: int


# The paper's rows, images and blocks, and the 80 epochs of GIN's official training.
FULL = Effort(
    rows=10_000,
    images=25_000,
    sparse_images=10_000,
    held_out=2000,
    flow_steps=1500,
    image_flow_steps=20_000,
    image_flow_blocks=10,
    sparse_steps=6000,
    sparse_starts=4,
)
QUICK = Effort(
    rows=2000,
    images=500,
    sparse_images=500,
    held_out=500,
    flow_steps=60,
    image_flow_steps=10,
    image_flow_blocks=3,
    sparse_steps=400,
    sparse_starts=1,
)


@dataclass(frozen=True)
class Trial:
    """What a method is given. Only one that starts from the truth may look into `truth`."""

    truth: Mixture
    effort: Effort
    seed: int
    image_shape: tuple[int, int] | None = None
    checkpoint: Path | None = None

    @property
    def n_sources(self) -> int:
        return self.truth.sources.shape[1]

    @property
    def train(self) -> NDArray:
        return self.truth.table[: -self.effort.held_out]

    @property
    def test(self) -> NDArray:
        return self.truth.table[-self.effort.held_out :]

    @property
    def test_sources(self) -> NDArray:
        return self.truth.sources[-self.effort.held_out :]


class Recovery(NamedTuple):
    """The held-out rows' sources and, for images, a traversal: (source, stop, pixel)."""

    sources: NDArray
    traversal: NDArray | None = None
