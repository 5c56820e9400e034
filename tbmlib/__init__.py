"""Machine learning for tunnel boring machines: the thin layer under the notebooks."""
