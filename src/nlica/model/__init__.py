"""The model of the sparse estimators, `x = f(s) + noise`, and the distributions it is made of."""
