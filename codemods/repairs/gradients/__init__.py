"""Repairs that change which gradient a step gets."""
