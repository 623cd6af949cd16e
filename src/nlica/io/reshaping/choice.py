"""Whether a file is read as a long or a transposed table."""

import pandas as pd

from nlica.errors import InputError
from nlica.io.reshaping.long import widened
from nlica.io.reshaping.transposing import transposed
from nlica.io.tables.grid import NO_NAMES, Grid
from nlica.io.tables.layout import Layout
from nlica.io.tables.options import Options
from nlica.io.tables.reader import TableReader
from nlica.io.tables.roles import meant


def reshaped(grid: Grid, layout: Layout, options: Options) -> pd.DataFrame | None:
    """The table as the options rearrange it, or None if they leave it as it is.

    What a model remembers is passed over for a file that has its variables as columns.
    """
    is_named = NO_NAMES not in layout.notes
    is_wide = is_named and set(options.columns or ()) <= set(layout.names)
    usual = {} if is_wide or options.transpose else options.remembered
    long, every = options.long or usual.get("long"), options.every or usual.get("every")
    if every and not long:
        raise InputError("--every applies to a long table, so pass --long TAG,VALUE too")
    if long and options.transpose:
        raise InputError("--long and --transpose do not go together")

    def read(choice: Options) -> pd.DataFrame:
        choice = choice._replace(missing=options.missing)
        return TableReader(grid, layout, choice, is_whole=True).whole()

    if long:
        meanings = {name: [name] for name in layout.names if name}
        if len(pair := meant(long, meanings)) != 2:
            raise InputError("--long takes two columns: that of the tags, and that of the values")
        usual_ids = [name for name in usual.get("ids", ()) if name in meanings]
        ids, (tag, value) = meant(options.ids or usual_ids, meanings), pair
        columns = list(options.columns or ())  # a model's: a file may hold only one of its batches
        words = [x for k, x in enumerate(columns) if options.levels.get(k) and x in meanings]
        ids = list(dict.fromkeys(ids + words))
        return widened(read(Options(ids=[tag, *ids], columns=[value])), tag, ids, every)
    if options.transpose or usual.get("transpose"):
        return transposed(read(Options()))
    return None
