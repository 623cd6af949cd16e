"""`nlica check`."""

from pathlib import Path

from nlica.cli.terminal import say


def check(file: Path, /) -> None:
    """Say which support conditions hold, and what to measure where one fails.

    Args:
        file: A CSV file of 0 and 1, like the support.csv of a fit: source names on the first
            line, then a row for each variable, named in the first column.
    """
    from nlica.identifiability.support import check_support
    from nlica.io.supports import read_support

    support = read_support(file)
    say(f"Variables: {len(support)}. Sources: {len(support.columns)}.", "")
    say(*str(check_support(support)).split("\n"))
