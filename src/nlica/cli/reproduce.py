"""`nlica reproduce`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter, validators

from nlica.cli.cache import enable_compilation_cache
from nlica.cli.model import Count, use_scheduler

if TYPE_CHECKING:
    import pandas as pd

    from nlica.experiments.runs import Outcome
    from nlica.experiments.trials import Effort

_WHERE = Group(validator=validators.MutuallyExclusive())
Sizes = Annotated[
    tuple[int, ...],
    Parameter(validator=validators.Number(gte=2), consume_multiple=True, show_default=False),
]
Methods = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]


def reproduce(
    *experiment: str,
    out: Path,
    quick: bool = False,
    sizes: Sizes = (),
    seeds: Count = None,
    methods: Methods = (),
    steps: Count = None,
    jobs: Annotated[Count, Parameter(group=_WHERE)] = None,
    scheduler: Annotated[str | None, Parameter(group=_WHERE)] = None,
    force: bool = False,
) -> None:
    """Rerun the paper's experiments. The same command again resumes where it stopped.

    Args:
        experiment: All by default, or any of ss, ss-cycle, ii, vp, base, penalties,
            linear, linear-tall, unit-determinant, rotation, polar and triangles.
        out: The folder for results.csv, summary.csv and the figures.
        quick: Few rows, steps and seeds: it shows that everything runs, not how well.
        sizes: The numbers of sources; by default 4 6 8 10, or 3 with --quick.
        seeds: How many seeds, from 0; by default 10, or 2 with --quick.
        methods: Run only these methods, named as in results.csv.
        steps: Train the flows and SparseICA for this many steps.
        jobs: How many runs at once; by default one for each core.
        scheduler: Send the runs to the Dask cluster at this address, tcp://HOST:PORT.
        force: Discard the earlier runs in that folder.
    """
    enable_compilation_cache()
    from nlica.experiments import catalogue
    from nlica.experiments.reproduction import Reproduction

    experiments = catalogue.find_experiments(experiment)
    sizes = sizes or (catalogue.QUICK_SIZES if quick else catalogue.SIZES)
    seeds = seeds or (catalogue.QUICK_SEEDS if quick else catalogue.SEEDS)
    runs = catalogue.plan(experiments, sizes, seeds, methods)

    with use_scheduler(scheduler):  # first, as `force` discards the earlier runs
        reproduction = Reproduction(out, experiments, _effort(quick, steps), force=force)
        pending = reproduction.pending(runs)
        n_stored = len(runs) - len(pending)
        print(f"{len(runs)} runs, of which {n_stored} are already done.", file=sys.stderr)
        for count, outcome in enumerate(reproduction.perform(pending, jobs or -1), n_stored + 1):
            print(f"[{count}/{len(runs)}] {_describe(outcome)}", file=sys.stderr)

    _print_summary(reproduction.report())
    print(f"The results are in {out}")


def _effort(quick: bool, steps: int | None) -> "Effort":
    from nlica.experiments.trials import FULL, QUICK

    effort = QUICK if quick else FULL
    if steps is None:
        return effort
    return replace(effort, flow_steps=steps, image_flow_steps=steps, sparse_steps=steps)


def _describe(outcome: "Outcome") -> str:
    if outcome.failure is not None:
        return f"{outcome.run}: diverged. {outcome.failure}"
    warned = ", with a warning" if outcome.warnings else ""
    return f"{outcome.run}: MCC {outcome.spearman:.3f} in {outcome.seconds:.1f} s{warned}"


def _print_summary(summary: "pd.DataFrame") -> None:
    for (experiment, n_sources), rows in summary.groupby(["experiment", "n_sources"], sort=False):
        print(f"{experiment}, {n_sources} sources: median MCC (least to most)")
        for row in rows.itertuples():
            scores = f"{row.median:.3f} ({row.min:.3f} to {row.max:.3f})"
            scores = "no result" if row.diverged == row.seeds else scores
            diverged = f"; {row.diverged} of {row.seeds} diverged" if row.diverged else ""
            print(f"  {row.method:<27}{scores}{diverged}")
        print()
