"""Jobs, and the keys that their results are kept under."""
