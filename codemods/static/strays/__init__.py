"""How a parameter came to be in no optimizer, which only the heap and the source can tell."""
