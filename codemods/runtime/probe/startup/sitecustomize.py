"""Starts the probe in each Python process of the watched command, which finds it on PYTHONPATH."""

import importlib
import os
import sys
import types


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    is_recent = sys.hexversion >= 0x03090000
    if is_recent and os.environ.get("GRADMEND_PROBE"):
        package = sys.modules["gradmend_runtime"] = types.ModuleType("gradmend_runtime")
        package.__path__ = [os.path.dirname(os.path.dirname(os.path.dirname(here)))]
        importlib.import_module("gradmend_runtime.runtime.probe.boot").start()
    # This file hides any `sitecustomize` of the user's, which must run too.
    own = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own


if __name__ == "sitecustomize":
    _start()
