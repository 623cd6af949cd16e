"""`report.html`: a fit's answer in plain words and pictures, in one file."""

from nlica.report.page import render_report

__all__ = ["render_report"]
