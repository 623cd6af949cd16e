"""Quantities in their own units, learned from a few reference measurements."""
