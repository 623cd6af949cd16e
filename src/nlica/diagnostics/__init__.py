"""What a fit's sources explain, and how far to believe them."""
