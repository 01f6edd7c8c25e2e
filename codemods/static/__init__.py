"""An abstract interpreter that iterations source text into traces, and those into faults."""
