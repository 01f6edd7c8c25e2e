"""What isolates a run from inside each of its Python processes. Python 3.9 syntax."""
