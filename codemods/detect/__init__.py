"""The model of autograd: a trace of what a program did, and the faults that can be read off it."""
