"""Format versions 1 and 2 had verdicts, but no confidence."""

import numpy as np

from nlica.io.models.values import Arrays, Node

NAME = "diagnostics.confidence"


def add_unknown_confidence(fitted: Node, arrays: Arrays) -> None:
    if "diagnostics" in fitted:
        fields = fitted["diagnostics"]["fields"]
        arrays[NAME] = np.full(len(fields["verdicts"]), np.nan)
        fields["confidence"] = {"type": "array", "name": NAME}
