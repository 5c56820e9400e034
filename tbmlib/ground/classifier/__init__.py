"""Our ground classifier."""
