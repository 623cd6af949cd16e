"""The `nlica` command. Commands import what is slow only when run, so that `--help` is quick."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from nlica.cli.cache import mends_cache
from nlica.cli.calibrate import calibrate
from nlica.cli.check import check
from nlica.cli.demo import demo
from nlica.cli.fill import fill
from nlica.cli.fit import fit
from nlica.cli.interrupt import prompt_interrupts
from nlica.cli.monitor import monitor
from nlica.cli.remove import remove
from nlica.cli.reproduce import reproduce
from nlica.cli.simulate import simulate
from nlica.cli.terminal import complain
from nlica.cli.transform import transform
from nlica.cli.update import update
from nlica.errors import FitError, InputError


def _shown_default(value: object) -> Any:
    """Help says nothing of a default that only means "not given"."""
    return None if value is None or value is False or value == () else str(value)


app = App(
    name="nlica",
    help="Nonlinear independent component analysis: a table in, its hidden sources out.",
    # Halves the time of `--help`, but keeps line breaks: describe each argument on one line.
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=_shown_default),
    result_action="return_none",
)
app.command(demo)
app.command(fit)
app.command(transform)
app.command(fill)
app.command(remove)
app.command(calibrate)
app.command(monitor)
app.command(update)
app.command(check)
app.command(simulate)
app.command(reproduce)


def run() -> None:
    """The program's entry point."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of some name
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.pop("MPLBACKEND", None)  # no window is opened, and a notebook's may not exist here
    with prompt_interrupts():
        main()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A failure that the user can mend gets one sentence, not a traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        complain(*f"error: {error}".split("\n"))
        sys.exit(2)
    except (InputError, FitError) as error:
        complain(f"error: {error}")
        sys.exit(1)


def _show_warning(message: Warning | str, *_origin: object, **_options: object) -> None:
    if not mends_cache(message):
        complain(f"warning: {message}")
