"""A fitted model in its table's units, and what it is used for: alarms and calibration."""
