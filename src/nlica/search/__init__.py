"""The search for a sparse mixing."""
