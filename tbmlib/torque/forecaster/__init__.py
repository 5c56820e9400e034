"""Our forecaster."""
