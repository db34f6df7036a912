"""Truth tables, and the files that they come in."""
