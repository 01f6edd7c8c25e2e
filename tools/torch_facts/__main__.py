"""`python -m tools.torch_facts` writes the table. Given names, it only prints their rows."""

from __future__ import annotations

import json
import sys
import textwrap
import warnings
from itertools import chain
from pathlib import Path

import torch

from codemods.torchspec import table

from .distributions import distributions
from .functions import NEED_A_DEVICE, functions
from .layers import layers
from .rows import row_of


def main(wanted: list[str]) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    rows, missing = {}, []
    for subject in chain(functions(), layers(), distributions()):
        if not wanted or subject.name in wanted:
            row = row_of(subject)
            if row is not None:
                rows[subject.name] = json.dumps(row, separators=(",", ":"))
            elif ".distributions." not in subject.name:  # each implements only some members
                missing.append(subject.name)
    if not wanted:
        rows.update((name, rows[like]) for name, like in NEED_A_DEVICE.items())
    lines = [f"{name}\t{row}" for name, row in sorted(rows.items())]
    if wanted:
        print(*lines, sep="\n")
        return
    version = torch.__version__.partition("+")[0]
    notes = [f"Format {table.FORMAT}, from torch {version}. Written by `make torchspec`."]
    notes += textwrap.wrap(f"No call was found for: {' '.join(sorted({*missing} - {*rows}))}", 98)
    text = "".join(f"{line}\n" for line in [*(f"# {note}" for note in notes), *lines])
    Path(table.PATH).write_text(text, encoding="ascii")
    print(f"{len(rows)} rows in {table.PATH}")


main(sys.argv[1:])
