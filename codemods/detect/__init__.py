"""From a trace to its faults. The families are `reuse`, `leaks` and `severed`."""
