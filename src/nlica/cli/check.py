"""`nlica check`."""

from pathlib import Path

from nlica.cli.terminal import say


def check(file: Path, /) -> None:
    """Say which sources a planned support identifies, and what to measure for the rest.

    Args:
        file: A table of 0 and 1 like support.csv: a named row for each variable, under the sources.
    """
    from nlica.identifiability.support import check_support
    from nlica.io.tables.supports import read_support

    support = read_support(file)
    say(f"Variables: {len(support)}. Sources: {len(support.columns)}.", "")
    say(*str(check_support(support)).split("\n"))
