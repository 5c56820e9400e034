"""The ground paper."""
