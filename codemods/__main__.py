"""`python -m gradmend`."""

from .frontends.commands import main

if __name__ == "__main__":
    main()
