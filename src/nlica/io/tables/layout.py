"""Find the block of numbers. The rows just above it are its heading, and one gives the names."""

from collections.abc import Collection, Iterable
from itertools import takewhile

from nlica.errors import InputError
from nlica.io.tables.cells import is_missing
from nlica.io.tables.grid import NO_NAMES, Grid, Row
from nlica.io.tables.names import best_names, column_names, holds_numeric_names, joined, mismatch
from nlica.io.tables.shape import Look, Shape
from nlica.io.tables.summaries import skipped, summaries

MOST_SETTINGS = 50  # rows of bare numbers in a preamble


class Layout:
    names: list[str]  # blank where the heading leaves a column unnamed
    sample: list[Row]  # the head's rows of values

    def __init__(self, grid: Grid, missing: Collection[str], header: int, first: int) -> None:
        """`header` and `first` are the rows that the user gave, or 0."""
        rows = grid.head(header or 1)
        if first:
            rows = [row for row in rows if row.number < first] + grid.head(first)
        body = [row for row in rows if row.number >= max(first, header + 1)]
        if not body:
            raise InputError(f"it ends above row {first or header + 1}" if rows else "it is empty")
        if header and (grid.names or rows[0].number != header):
            raise InputError(f"row {header} holds no names, so check --header-row")
        self.names, self.notes = list(grid.names), list(grid.notes)
        self.headings: list[list[str]] = []
        self.shape = None if grid.names else Shape(body, missing)
        if self.shape:
            body = rows[self._read_heading(self.shape, rows, header, first) :]
        if not first:
            self.notes += skipped(top := summaries(body, is_top=True), "as summaries")
            body = body[len(top) :]
        self.sample = [row for row in body if row.cells not in self.headings and self.admits(row)]
        if not self.sample:
            raise InputError("it has column names but no rows")

    def admits(self, row: Row) -> bool:
        """Whether a row of the body is no comment. One of the wrong length is refused."""
        if not self.shape or (len(row.cells) == self.shape.width and row.cells[0][:1] != "#"):
            return True
        if (look := self.shape.look(row)).is_comment:
            why = f"as a comment, like any other that starts with {row.cells[0][0] + ' '!r}"
            self.notes += [] if any(why in note for note in self.notes) else skipped([row], why)
        elif not look.fits:
            count = len(row.cells) if len(row.cells) < self.shape.least else "more"
            raise InputError(
                f"the table has {len(self.names)} columns but row {row.number}, which starts with "
                f"{row.cells[0][:40]!r}, has {count}, so mend it or start below it with --first-row"
            )
        return not look.is_comment

    def _read_heading(self, shape: Shape, rows: list[Row], header: int, first: int) -> int:
        """Take the names, and count the rows above the values."""
        looks = list(map(shape.look, rows))
        below = [look for look in looks if look.number > header and not look.is_comment]
        most = max((len(look.numbers) for look in below if look.fits), default=0)
        rich = [x for x in below if 2 * len(x.numbers) > most and len(x.cells) >= shape.least - 1]
        full = [look for look in rich if look.fits] or looks[-1:]
        start = first or next((look for look in full if not look.is_labelled), full[0]).number
        above = [look for look in looks if look.number < start]
        heading = looks[:1] if header else _heading(above)
        if not (header or first):
            last = heading[-1].number if heading else -1
            top = next((look.number for look in rich if look.number > last), 0)
            lower = [look for look in below if look.number >= top]
            if top > last + 1 and holds_numeric_names(shape, lower):
                heading = lower[:1]
                self.notes.append(f"Took the numbers in row {top} for column names.")
        named = best_names(shape, heading, spacing=looks[-1].number - looks[-2:][0].number)
        if named is None or (first and not header and not named.fits):
            return self._number_columns(shape, looks, above, is_given=bool(first))
        place = looks.index(named)
        gaps = {"", *(cell for look in full for cell in look.data_cells if "-" in cell)}
        earlier = [x for x in looks[:place] if x.numbers[1:] and not (x.is_labelled or x.n_words)]
        if len(earlier) > MOST_SETTINGS and not first:
            raise _another_table(named)

        def is_note(look: Look) -> bool:
            is_rule = not "".join(look.data_cells).strip("-") and set(look.data_cells) - gaps
            is_wordy = look in heading or is_rule or _is_note(shape, look)
            return bool(first or (is_wordy and not look.is_observation))

        # A labelled row of numbers is a setting if a note follows it.
        last_note = max((x.number for x in filter(is_note, above)), default=0)
        settings = [x for x in above if x.is_labelled and x.number < last_note]
        notes = list(takewhile(lambda x: is_note(x) or x in settings, above[place + 1 :]))
        self.notes += skipped(looks[:place], "above the column names")
        self.notes += skipped(notes, "as units or notes")
        names = column_names(shape, named, looks, is_given=bool(header))
        self.names = joined(names, named, heading)
        shape.width = len(self.names)
        counting = [str(k) for k in range(len(shape.numeric))]  # could as well be values
        self.headings = [x.cells for x in (named, *notes) if x.fits and x.data_cells != counting]
        return place + 1 + len(notes)

    def _number_columns(
        self, shape: Shape, looks: list[Look], above: list[Look], *, is_given: bool
    ) -> int:
        def is_setting(look: Look) -> bool:
            """Words and numbers in a short row, such as a station's place."""
            return bool(look.numbers and look.n_words) and 2 * len(look.cells) <= shape.width

        def is_preamble(look: Look) -> bool:
            is_values = len(look.numbers) + look.fits > look.n_words
            return is_given or _is_note(shape, look) or is_setting(look) or not is_values

        above = list(takewhile(is_preamble, above))
        body = looks[len(above) :]
        is_adjacent = above and body and above[-1].number == body[0].number - 1
        if above and above[-1].is_comment:  # as `numpy.savetxt` writes a header
            self.names = above[-1].uncommented()
            if len(set(self.names) - {""}) == len(self.names) == shape.width:
                self.notes += skipped(above[:-1], "above the column names")
                self.notes.append(f"Took the comment in row {above[-1].number} for column names.")
                return len(above)
        elif is_adjacent and not (is_given or is_setting(above[-1])):
            raise mismatch(above[-1], body[0])  # a header that is split wrongly, or a title
        used = [k for k in range(shape.width) if any(any(x.cells[k : k + 1]) for x in body)]
        self.names = [f"x{k - used[0]}" * (used[0] <= k <= used[-1]) for k in range(shape.width)]
        self.notes += [*skipped(above, "above the numbers"), NO_NAMES]
        return len(above)


def refuse_titles(looks: Iterable[Look], labels: Collection[str]) -> None:
    """Beside a blank row or a repeated header, a title starts a block of something else."""
    for look in looks:
        is_word = (title := "".join(look.cells))[:1].isalpha() and not is_missing(title)
        is_observation = look.is_observation or look.numbers or title in labels
        if look.is_title and is_word and not is_observation:
            raise _another_table(look)


def _another_table(look: Look) -> InputError:
    where = f"row {look.number} ({next(filter(None, look.cells))[:40]!r})"
    return InputError(f"another table starts in {where}, so split them or pass --header-row")


def _heading(above: list[Look]) -> list[Look]:
    """The last row of words, and those above it as far as a title or a row of numbers."""
    rows = [look for look in above if not look.is_comment]
    while rows and (rows[-1].is_title or rows[-1].n_words <= len(rows[-1].numbers)):
        rows.pop()
    run = takewhile(lambda x: (x.n_words or x.is_labelled) and not x.is_title, rows[::-1])
    return list(run)[::-1]


def _is_note(shape: Shape, look: Look) -> bool:
    """Whether a row under the names cannot be an observation. A unit may be written as 1."""
    is_lone = look.is_title and not look.fits and (look.cells[0][:1].isalpha() or look.n_words > 0)
    is_wordy = look.n_words > (0 if look.is_labelled else len(look.numbers))
    is_units = (is_lone or is_wordy) and set(look.numbers) <= {"1"}
    return is_units or look.is_comment or (shape.is_dated and look.is_labelled)
