"""From the description and the arrays of an earlier format version to those of the present one."""

from nlica.io.models.migration.calibration import drop_reference_rows
from nlica.io.models.migration.cells import add_plain_cells
from nlica.io.models.migration.columns import thin_columns
from nlica.io.models.migration.confidence import add_unknown_confidence
from nlica.io.models.migration.latent_model import to_table_model
from nlica.io.models.migration.monitoring import add_blind_monitor
from nlica.io.models.migration.reasons import split_sentences
from nlica.io.models.migration.version_1 import to_version_2
from nlica.io.models.values import Arrays, Node


def migrate(description: Node, arrays: Arrays) -> None:
    """Change both in place."""
    fitted = description["fitted"]
    if description["format_version"] < 2:
        to_version_2(fitted, arrays)
    if description["format_version"] < 3:
        drop_reference_rows(fitted, arrays)
        split_sentences(fitted)
        add_unknown_confidence(fitted, arrays)
        add_plain_cells(fitted, arrays)
        thin_columns(fitted, arrays)
        to_table_model(fitted)
        add_blind_monitor(fitted, arrays)
