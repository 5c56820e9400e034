"""Readers for the files that sites save."""
