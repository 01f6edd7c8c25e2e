"""Where the command starts, as `gradmend` and as `python -m gradmend`."""

import os
import sys

from .core.search_path import holds_installed_packages


def main() -> None:
    # `python -m` and PYTHONPATH put the user's folders first, where a `signal.py` of theirs
    # would be executed in place of Python's. So this comes before the other imports.
    library = sys.path.index(os.path.dirname(os.__file__))
    sys.path[:library] = filter(holds_installed_packages, sys.path[:library])

    from .frontends import commands

    commands.main()


if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # the current folder, whatever it holds
    main()
