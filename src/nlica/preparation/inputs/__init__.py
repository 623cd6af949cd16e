"""Measured causes: what they do to the variables, and how that is taken out."""
