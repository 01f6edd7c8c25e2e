"""Finding, decoding and writing files and notebooks, and resolving imports between them."""
