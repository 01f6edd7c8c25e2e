"""What the interpreter knows of Python itself: statements, expressions, calls and objects."""
