"""Reads the recording of a real run into a trace."""
