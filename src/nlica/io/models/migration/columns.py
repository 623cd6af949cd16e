"""Format versions 1 and 2 held a number for every pair of variables."""

from nlica.io.models.migration.records import new_record
from nlica.io.models.values import Arrays, Node
from nlica.preparation.outliers import strongest_echoes
from nlica.preparation.sparse_matrix import SparseMatrix


def thin_columns(fitted: Node, arrays: Arrays) -> None:
    if "columns" not in fitted:
        return
    columns = fitted["columns"]["fields"]
    matrix = SparseMatrix.of(arrays[columns["expansion"]["name"]])
    columns["expansion"] = new_record(
        "sparse_matrix", arrays, rows=matrix.rows, columns=matrix.columns, values=matrix.values
    )
    shape = {"type": "tuple", "fields": {"items": list(matrix.shape)}}
    columns["expansion"]["fields"]["shape"] = shape
    bounds, echoes = (arrays[columns["screen"]["fields"][x]["name"]] for x in ("bounds", "echoes"))
    witnesses, echoes = strongest_echoes(echoes)
    columns["screen"] = new_record(
        "screen", arrays, bounds=bounds, witnesses=witnesses, echoes=echoes
    )
