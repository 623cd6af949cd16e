"""Statistics of samples, which every way of fitting may use."""
