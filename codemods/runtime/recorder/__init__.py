"""Writes real autograd graphs, backwards and steps into a `Recording`, for probe and rehearsal."""
