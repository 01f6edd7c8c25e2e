"""What the interpreter knows of libraries: the builtins, the standard library and torch."""
