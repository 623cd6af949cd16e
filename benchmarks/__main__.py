"""Run the methods side by side, store each run, and print the tables."""

import json
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import cyclopts
import pandas as pd

from benchmarks.methods import METHODS
from benchmarks.problems import PROBLEMS, Problem, labelled, measured, sparse
from benchmarks.runs import measure, measure_cost
from benchmarks.tables import tables

Names = Annotated[tuple[str, ...], cyclopts.Parameter(consume_multiple=True)]


def main(
    *problems: str,
    methods: Names = tuple(METHODS),
    seeds: int = 3,
    cold: bool = False,
    store: Path = Path("benchmark-runs.jsonl"),
) -> None:
    """Measure what the store lacks, then print all that it holds.

    Args:
        problems: Names from problems.py; SOURCESxVARIABLES or SOURCESxVARIABLESxROWS; folders
            with data.csv and sources.csv; or .npz files. With none, the store is printed.
        methods: Names from methods.py.
        seeds: How many, from 0.
        cold: Give each run a fresh process, and measure its memory and the speed of transform.
        store: A file with a line for each run.
    """
    if unknown := set(methods) - set(METHODS):
        sys.exit(f"There is no method {min(unknown)!r}: try {', '.join(METHODS)}.")
    makers = {Path(name).name: _maker(name) for name in problems}
    runs = [json.loads(line) for line in store.read_text().splitlines()] if store.exists() else []
    for name, method, seed in product(makers, methods, range(seeds)):
        key = {"problem": name, "method": method, "seed": seed, "is_cold": cold}
        if any(key.items() <= run.items() for run in runs):
            continue
        runs.append(key | (_in_fresh_process if cold else measure)(makers[name], method, seed))
        print(name, method, seed, runs[-1]["mcc"], f"{runs[-1]['seconds']:.1f} s", file=sys.stderr)
        with store.open("a") as lines:
            print(json.dumps(runs[-1]), file=lines)
    for title, table in tables(pd.DataFrame(runs)).items() if runs else ():
        print(f"\n{title}\n{table.round(3).to_string(na_rep='')}")


def _maker(name: str) -> Callable[[int], Problem]:
    if name in PROBLEMS:
        return PROBLEMS[name]
    if Path(name).is_dir():
        return partial(measured, folder=Path(name))
    if name.endswith(".npz"):
        return partial(labelled, file=Path(name))
    sizes = name.split("x")
    if len(sizes) not in (2, 3) or not all(map(str.isdecimal, sizes)):
        sys.exit(f"There is no problem {name!r}: try {', '.join(PROBLEMS)}.")
    names = ("n_sources", "n_variables", "n_rows")
    return partial(sparse, **dict(zip(names, map(int, sizes), strict=False)))


def _in_fresh_process(*run: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure_cost, *run).result()


if __name__ == "__main__":
    cyclopts.run(main)
