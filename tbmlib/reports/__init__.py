"""What happened on a drive, for those who run it."""
