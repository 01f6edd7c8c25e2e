"""Repairs as plain `check` proposes them, held to what real torch makes of them."""

import contextlib
import io
import runpy
import sys

import gradmend
import torch
from harness import write_files

IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
STEP = "    optimizer.zero_grad()\n    loss.backward()\n    optimizer.step()\n"


def mend(folder, files):
    """The findings, and the files as their unverified repairs leave them."""
    write_files(folder, files)
    findings = gradmend.fix(folder, verify=False).findings
    return findings, {name: (folder / name).read_text() for name in files}


def run(path, *libraries):
    """What the script prints, and its variables."""
    torch.manual_seed(0)
    modules, search = set(sys.modules), sys.path[:]
    sys.path[:0] = map(str, (path.parent, *libraries))
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            names = runpy.run_path(str(path), run_name="__main__")
    finally:
        own = tuple(sys.path[: len(libraries) + 1])
        for name in set(sys.modules) - modules:
            if str(getattr(sys.modules[name], "__file__", "")).startswith(own):
                del sys.modules[name]
        sys.path[:] = search
    return printed.getvalue(), names
