"""The scikit-learn estimators: validation, units and fitted attributes."""
