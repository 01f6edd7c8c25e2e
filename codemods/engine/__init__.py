"""Find, propose, rewrite, verify: the only part that knows the others."""
