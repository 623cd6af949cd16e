"""The page that stands in for a report that cannot be drawn."""

import warnings
from collections.abc import Callable
from html import escape


def page_or_excuse(render: Callable[[], str]) -> str:
    """Whatever fails, the results are worth saving, and not beside an earlier run's report."""
    try:
        return render()
    except Exception as error:
        excuse = f"The report could not be drawn, but the other results are whole: {error!r}"
        warnings.warn(excuse, stacklevel=2)
        return (
            f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>nlica</title>\n<p>{escape(excuse)}\n'
        )
