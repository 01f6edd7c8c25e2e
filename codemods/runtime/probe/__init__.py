"""Records a real run, inside the user's process. Python 3.9 syntax; the standard library and torch.

The project's modules are compiled with calls to `Hooks` around their expressions. Each call reads
the real autograd graph behind the value, so whatever a library or a custom Function did is seen.
"""
