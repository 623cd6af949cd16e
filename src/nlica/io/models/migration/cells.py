"""Format versions 1 and 2 took every number for a measurement."""

import numpy as np

from nlica.io.models.migration.records import new_record
from nlica.io.models.values import Arrays, Node


def add_plain_cells(fitted: Node, arrays: Arrays) -> None:
    if "columns" not in fitted:
        return
    n_variables = arrays[fitted["columns"]["fields"]["centre"]["name"]].size
    counts = {"codes": 0, "marks": 2, "bounds": 2, "circles": 3}
    rules = {name: np.full((count, n_variables), np.nan) for name, count in counts.items()}
    fitted["cells"] = new_record("cells", arrays, patience=np.zeros(n_variables, int), **rules)
