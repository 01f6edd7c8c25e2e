"""Where a graph can be cut without taking a gradient from anything that needs it."""
