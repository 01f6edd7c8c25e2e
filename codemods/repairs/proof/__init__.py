"""What the text of the program proves about a value, in code that no run reached too."""
