"""Comparisons on problems whose sources are known. Private: reached through the command line."""
