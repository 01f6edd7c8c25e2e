"""The plain data that all parts exchange: spans, faults, edits, findings and evidence."""
