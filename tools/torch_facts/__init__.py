"""Finds out what torch does by running it, and writes `codemods/torchspec/table.tsv`."""
