#!/usr/bin/env python3
"""Runs gradmend from a checkout, without installing it: `python cli.py check train.py`."""

import importlib.util
import sys
from pathlib import Path


def load_package() -> None:
    """Imports the folder `codemods` under the name that it has once installed."""
    source = Path(__file__).resolve().parent / "codemods" / "__init__.py"
    spec = importlib.util.spec_from_file_location("gradmend", source)
    assert spec is not None and spec.loader is not None
    sys.modules["gradmend"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


# Outside the guard, because a spawned worker imports this file again and needs the package too.
load_package()

if __name__ == "__main__":
    try:
        importlib.import_module("gradmend.__main__").main()
    except ModuleNotFoundError as error:
        print(f"gradmend: {error}: `pip install .` here installs what it needs", file=sys.stderr)
        sys.exit(2)
