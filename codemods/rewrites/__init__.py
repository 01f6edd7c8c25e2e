"""Changing code. `changes` has what a repair may ask for; `applying` does it with libcst."""
