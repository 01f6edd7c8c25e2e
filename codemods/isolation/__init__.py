"""Runs a command so that it leaves no file changed, reaches no host and leaves no process."""
