"""Pure functions of Jacobians."""
