"""Pictures of a fit.

Each function draws on the Matplotlib `ax` given, or on a new figure that suits it, and returns the
axes.
"""

from nlica.plots.conditions import by_condition
from nlica.plots.evidence import count_evidence, stability
from nlica.plots.inputs import input_effect
from nlica.plots.loadings import components
from nlica.plots.mixing import influence, responses
from nlica.plots.rows import recovery, sources

__all__ = [
    "by_condition",
    "components",
    "count_evidence",
    "influence",
    "input_effect",
    "recovery",
    "responses",
    "sources",
    "stability",
]
