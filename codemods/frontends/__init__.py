"""The ways in: the command line, batch, settings, and the job that they share."""
