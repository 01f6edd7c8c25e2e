"""What to run: which files, from which entry points, down which paths."""
