"""Parametric maps between sources and variables."""
