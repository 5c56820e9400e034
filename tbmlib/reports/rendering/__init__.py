"""From tables to a page. Nothing here sees the readings, or works out a figure of its own."""
