"""An abstract interpreter that turns source text into traces, and those into faults."""
