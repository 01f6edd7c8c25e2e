"""Repairs that bring a parameter to its optimizer, or to its update."""
