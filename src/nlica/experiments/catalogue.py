"""The paper's experiments: which methods meet which problem."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from nlica.errors import InputError
from nlica.experiments.floors import LINEAR_FLOORS
from nlica.experiments.methods import METHODS
from nlica.experiments.runs import Run

SIZES = (4, 6, 8, 10)
SEEDS = 10
QUICK_SIZES = (3,)
QUICK_SEEDS = 2


@dataclass(frozen=True)
class Experiment:
    """Its `fitted` methods come after the floors that every experiment has."""

    name: str
    title: str
    problem: str
    fitted: tuple[str, ...]
    only_size: int | None = None
    scores_pearson: bool = False

    @property
    def methods(self) -> tuple[str, ...]:
        return (*LINEAR_FLOORS, "random rotation", *self.fitted)

    def runs(self, sizes: Sequence[int], n_seeds: int) -> Iterator[Run]:
        for n_sources in sizes if self.only_size is None else [self.only_size]:
            for method in self.methods:
                yield from (Run(self.problem, method, n_sources, seed) for seed in range(n_seeds))

    def includes(self, run: Run) -> bool:
        return run.problem == self.problem and run.method in self.methods


_SPARSE = ("GLOW", "GLOW + L1", "GLOW + support")
_BOTH = (*_SPARSE, "GLOW + conformal", "SparseICA")
_ORTHOGONAL = ("GLOW", "GLOW + conformal", "GLOW + orthogonal", "OrthogonalICA")
_LINEAR = (*_SPARSE, "LinearSparseICA")
_VOLUME_PRESERVING = ("GIN", "GIN + L1", "GIN + support", "SparseICA")

_ALL = (
    Experiment("ss", "SS: structural sparsity", "ss", (*_SPARSE, "SparseICA")),
    Experiment("ss-cycle", "SS on a nearly linear cycle", "ss-cycle", (*_SPARSE, "SparseICA")),
    Experiment("ii", "II: independent influences", "ii", _ORTHOGONAL),
    Experiment("vp", "VP: a random volume-preserving flow", "vp", _BOTH),
    Experiment("base", "Base: a random flow", "base", _BOTH),
    Experiment(
        "penalties",
        "The sparsity penalties on SS",
        "ss",
        (*_SPARSE, "GLOW + MCP", "GLOW + SCAD", "SparseICA"),
    ),
    Experiment("linear", "Proposition 1: linear, square", "linear", _LINEAR),
    Experiment("linear-tall", "Theorem 2: linear, more variables", "linear-tall", _LINEAR),
    Experiment(
        "unit-determinant",
        "Corollary 1: sparse, with unit determinant",
        "unit-determinant",
        _VOLUME_PRESERVING,
        scores_pearson=True,
    ),
    Experiment(
        "rotation", "Theorem 3: undoing a rotation", "rotation", (*_SPARSE, "sparsest_rotation")
    ),
    Experiment("polar", "Proposition 2: polar coordinates", "polar", _ORTHOGONAL, only_size=2),
    Experiment(
        "triangles", "Triangles", "triangles", ("GIN", "GIN + L1", "SparseICA"), only_size=4
    ),
)
EXPERIMENTS = {experiment.name: experiment for experiment in _ALL}


def find_experiments(names: Sequence[str]) -> list[Experiment]:
    """Those named, in the catalogue's order; no names stands for all."""
    for name in names:
        if name.lower() not in EXPERIMENTS:
            raise InputError(f"There is no experiment {name!r}: try {', '.join(EXPERIMENTS)}.")
    wanted = {name.lower() for name in names} or EXPERIMENTS
    return [experiment for name, experiment in EXPERIMENTS.items() if name in wanted]


def plan(
    experiments: Iterable[Experiment],
    sizes: Sequence[int],
    n_seeds: int,
    methods: Sequence[str] = (),
) -> list[Run]:
    """Each run once, with those that share compiled code together, and the images last."""
    runs = {run for experiment in experiments for run in experiment.runs(sizes, n_seeds)}
    offered = [method for method in METHODS if any(run.method == method for run in runs)]
    for method in methods:
        if method not in offered:
            raise InputError(f"No method {method!r} takes part: try {', '.join(offered)}.")
    return sorted((run for run in runs if run.method in (methods or offered)), key=_order)


def _order(run: Run) -> tuple:
    method = list(METHODS).index(run.method)
    return run.problem == "triangles", run.n_sources, method, run.problem, run.seed
