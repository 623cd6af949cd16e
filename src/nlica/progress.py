"""A progress bar that also carries the order to stop."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import rich.console
import rich.progress


class Progress:
    """Counts training steps across threads. A copy sent to another process counts nothing."""

    def __init__(self, bar: rich.progress.Progress | None = None) -> None:
        self._bar = bar
        self._is_over = False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Progress, ()

    def begin(self, description: str, n_steps: int | None) -> None:
        if self._bar is not None:
            self._bar.reset(self._bar.task_ids[0], description=description, total=n_steps)

    def advance(self, n_steps: int) -> None:
        """Only the main thread sees Ctrl-C, so the others learn of it here."""
        if self._is_over:
            raise InterruptedError("The fit was stopped.")
        if self._bar is not None:
            self._bar.advance(self._bar.task_ids[0], n_steps)

    def stop(self) -> None:
        self._is_over = True


@contextmanager
def track_progress(verbose: bool) -> Iterator[Progress]:
    """Draw a bar on standard error if `verbose`. On leaving, stop any thread that still trains."""
    bar = rich.progress.Progress(
        console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False
    )
    bar.add_task("Preparing", total=None)
    progress = Progress(bar)
    try:
        with bar if verbose else nullcontext():
            yield progress
    finally:
        progress.stop()
