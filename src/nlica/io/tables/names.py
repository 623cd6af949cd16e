"""Which row of a heading names the columns, and how."""

import re
from collections import Counter

import numpy as np

from nlica.errors import InputError
from nlica.io.tables.cells import DATE, is_number, is_quantity, to_number
from nlica.io.tables.shape import Look, Shape

MIN_ROWS, ROWS_COMPARED = 5, 200
YEARS = range(1950, 2050)
LONG_RUN = 8  # so many values are in order by chance once in 20,000 rows
_UNIT_SIGN = re.compile(r"[\[(].*[\])]|[°%‰]\w?|(?=.*[²³/])\S{1,5}")
_UNIT = re.compile(
    r"[kMGmµunhcd]?(?:[mgslLAVWNJKCFSTM]|Pa|Hz|bar|Nm|Wh|Hg|mol)[23]?|[-1t]|\S+ \S+ .*|.*[?{%°].*"
    r"|(?i:deg.*|.*(?:met(?:er|re)|lit(?:er|re)|gram|second|volt|amp|ampere|watt|ohm|pascal)s?"
    r"|(?:minute|hour|day|week|month|year|knot|mile|inche|pixel)s|eur|usd|gbp|lu?x|ntu|[km]ph|bpm"
    r"|sec|min|h|rad|rpm|pp[mb]|psi|ph|db|gal|ft|in|lbf?|counts?|percent|celsius|kelvin|newtons?)"
)  # or a description
_TIME_NAME = re.compile(r"(?i:.*(?:time|date|zeit|datum).*)")
_LONG_WORD = re.compile(r"\w{5,}")


def best_names(shape: Shape, heading: list[Look], spacing: int) -> Look | None:
    """The weightiest sign comes first. A tie goes to the top, if units or descriptions follow."""

    def merit(look: Look) -> tuple:
        data_cells = look.data_cells[shape.numeric[0] == 0 :]  # an index may have no name
        lower = heading[heading.index(look) + 1 :]
        is_bare = not any(is_number(x) or DATE.match(x) or x.endswith(":") for x in look.cells)
        is_timed = is_bare and look.fits and all(data_cells) and _TIME_NAME.fullmatch(look.cells[0])
        # A setting or a comment may have the table's width by chance. Units are seldom long.
        may_be_title = len(look.cells) == 2 or look.cells[0].startswith(("#", "%"))
        tops_long_words = lower and all(map(_LONG_WORD.fullmatch, lower[0].data_cells))
        return (
            bool(is_timed),
            2 * sum(map(bool, data_cells)) >= len(data_cells),  # a row of merged cells names groups
            len(set(data_cells) - {""}),
            look.fits,
            all(data_cells),
            is_bare,
            heading[-1].number - look.number <= spacing * len(lower),
            not any(map(_UNIT_SIGN.fullmatch, data_cells)),
            not (may_be_title and tops_long_words),
        )

    merits = list(map(merit, heading))
    best = [look for look, score in zip(heading, merits, strict=True) if score == max(merits)]
    if best[1:] and not _describes(best[1], best[0]):
        raise InputError(
            f"the names could be in row {best[0].number} or in row {best[1].number}, "
            "so pass --header-row with one of them"
        )
    return best[0] if best else None


def _describes(lower: Look, upper: Look) -> bool:
    """Whether a row adds to the names above it, as force does to ch1, or bar to pressure."""
    names = upper.data_cells
    is_series = all(name[-1:].isdigit() for name in names) or len(set(names)) < len(names)
    has_units = any(_UNIT.fullmatch(x) or _UNIT_SIGN.fullmatch(x) for x in lower.data_cells)
    return is_series or has_units or any(map(str.__eq__, lower.cells, upper.cells))


def column_names(shape: Shape, named: Look, looks: list[Look], *, is_given: bool) -> list[str]:
    """Names beyond the values may mean that one was split, unless another row is as long."""
    names, body = named.cells, [x for x in looks if x.number > named.number and x.numbers]
    if is_given and named.is_comment:
        names = named.uncommented()
    if len(names) == shape.least - 1 and _are_row_names(body):
        names = ["", *names]
    width = max([shape.width, *(k + 1 for k, name in enumerate(names) if name)])
    is_backed = is_given or any(len(x.cells) >= width for x in looks if x is not named)
    if len(names) < shape.least or not is_backed:
        raise mismatch(named, next((x for x in body if x.fits), looks[-1]))
    return (names + [""] * width)[:width]


def joined(names: list[str], named: Look, heading: list[Look]) -> list[str]:
    """Names that repeat, with the heading's other cells. A merged cell above spans its blanks."""
    rows = [_spanned(x.cells) if x.number < named.number else x.cells for x in heading if x.fits]
    longer = [" ".join(row[k] for row in rows if any(row[k : k + 1])) for k in range(len(names))]
    counts, longer_counts = Counter(names), Counter(longer)
    return [
        long if name and counts[name] > 1 == longer_counts[long] else name
        for name, long in zip(names, longer, strict=True)
    ]


def _spanned(cells: list[str]) -> list[str]:
    last = ""
    return [last := cell or last for cell in cells]


def mismatch(named: Look, row: Look) -> InputError:
    return InputError(
        f"row {named.number} names {sum(map(bool, named.cells))} of the columns but row "
        f"{row.number} has {len(row.cells)}, so pass --header-row {named.number} if those are the "
        "names, or else --first-row"
    )


def holds_numeric_names(shape: Shape, looks: list[Look]) -> bool:
    """Such as wavelengths: in order, and unlike the rows below. One sign alone is refused."""
    numbers = np.array([list(map(to_number, x.data_cells)) for x in looks[:ROWS_COMPARED]])
    known = np.isfinite(numbers[0]) & np.isfinite(numbers[1:]).any(axis=0)
    first, rest = numbers[0, known], numbers[1:, known]
    if len(set(first)) < max(len(first), 2):
        return False
    steps = np.diff(numbers[:, known])
    in_order = abs(np.sign(steps).sum(axis=1)) == len(first) - 1
    is_even = np.ptp(steps, axis=1) <= 1e-6 * abs(steps[:, 0])
    counts_columns = np.array_equal(first, np.arange(len(first)))
    unlike = _is_unlike(first, rest) & (len(rest) >= MIN_ROWS or counts_columns)
    is_apart = unlike.mean() > 0.5 and (len(first) > 2 or counts_columns)
    is_years = in_order[0] and np.isin(first, YEARS).all() and np.isin(rest, YEARS).mean() < 0.5
    is_scale = len(first) > 3 and is_even[0] and not is_even.all()
    if in_order[0] and (is_apart or (is_years and is_scale) or _tops_an_index(shape, *looks)):
        return True
    is_only_run = len(first) >= LONG_RUN and in_order[0] and not in_order[1:].any()
    if unlike.all() or is_years or is_scale or is_only_run:
        raise InputError(
            f"row {looks[0].number} could hold either column names or values, "
            f"so pass --header-row {looks[0].number} or --first-row {looks[0].number}"
        )
    return False


def _are_row_names(looks: list[Look]) -> bool:
    """Whether they start with an index, as R and pandas print it."""
    cells = [look.cells[0] for look in looks if not look.is_comment]
    counts = any(cells == [str(k + start) for k in range(len(cells))] for start in (0, 1))
    return counts or (len(set(cells)) == len(cells) and not any(map(is_quantity, cells)))


def _tops_an_index(shape: Shape, top: Look, *below: Look) -> bool:
    """Whether a blank or a word tops a column of dates, or of identifiers such as s1, s2, s3."""
    if len(below) < MIN_ROWS or any(map(str.isdigit, top.cells[0])):
        return False
    is_coded = not top.cells[0] or all(re.search(r"\d", look.cells[0]) for look in below)
    return (is_coded and _are_row_names([*below])) or (shape.is_dated and top.is_labelled)


def _is_unlike(first: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """For each column: far outside its range, or whole where the rest are fractions."""
    low, high = np.nanmin(rest, axis=0), np.nanmax(rest, axis=0)
    is_far = (first < low - 2 * (high - low)) | (first > high + 2 * (high - low))
    is_fractional = (rest % 1 > 0).sum(axis=0) > 0.8 * np.isfinite(rest).sum(axis=0)
    return is_far | (is_fractional & (first % 1 == 0).all())
