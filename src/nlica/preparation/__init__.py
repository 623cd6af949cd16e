"""From a user's table, with its units and its mess, to the rows that a fit sees."""
