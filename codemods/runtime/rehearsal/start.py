"""The worker's script: `python start.py fork|once`, under a Python that need not have gradmend."""

import importlib
import json
import os
import sys
import types


def main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    # Whatever torch or a library prints must not be taken for a message.
    output = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    package = sys.modules["gradmend_runtime"] = types.ModuleType("gradmend_runtime")
    package.__path__ = [os.path.dirname(os.path.dirname(here))]
    try:
        server = importlib.import_module("gradmend_runtime.runtime.rehearsal.server")
    except Exception as error:
        print(json.dumps({"unable": f"{type(error).__name__}: {error}"}), file=output, flush=True)
    else:
        server.serve(output, forks=sys.argv[1] == "fork")


if __name__ == "__main__":
    main()
