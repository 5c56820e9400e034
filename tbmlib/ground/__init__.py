"""Classifying the ground at the face."""
