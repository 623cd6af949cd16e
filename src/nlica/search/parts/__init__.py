"""The search for parts that add up: `x = Σ amount · component + noise`, with neither negative."""
