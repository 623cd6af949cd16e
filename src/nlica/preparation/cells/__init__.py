"""What each cell of a table is: a measurement, a gap or a bound."""
