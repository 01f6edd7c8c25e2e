"""Faults of a backward that reaches a freed, outdated or stale graph."""
