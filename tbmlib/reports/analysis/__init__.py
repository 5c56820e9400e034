"""From readings to tables. Nothing here words a sentence, draws, or writes a file."""
