"""The rung of real torch: real layers, optimizers and shapes, with only the outside faked."""
