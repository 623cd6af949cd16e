"""What a row says of its sources under a model, and how likely the row is."""
