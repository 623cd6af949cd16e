"""What a fitted model is used for: alarms, and quantities in their own units."""
