"""Scoring anyone's model, as a site would meet it."""
