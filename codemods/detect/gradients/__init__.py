"""Faults that the gradient ledger shows."""
