"""`report.html`: a fit's answer in plain words and pictures, in one file."""

from nlica.report.excuse import page_or_excuse
from nlica.report.page import render_report

__all__ = ["page_or_excuse", "render_report"]
