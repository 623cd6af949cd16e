"""The sparse estimators' model, `x = f(s) + noise`, and what a row says of its sources."""
