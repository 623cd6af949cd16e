"""Training loops, restarts and selection, on standardised arrays."""
