"""What a golden case must do when it runs, from nothing that gradmend made."""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from itertools import accumulate, chain
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy
from golden_cases import as_scripts
from harness import PATIENCE, write_files

BENT_AUTOGRAD = ("retained", "truncated")
# A graph lives until its names are bound again: this iteration's, the last one's, and one more
# for a name that only some iterations bind.
MOST_KEPT = 3


class Program(NamedTuple):
    files: dict
    context: str = ""
    mode: str = ""


def program_of(case, files):
    return Program(as_scripts(files), str(case.folder / "context.py"))


def reference_of(case):
    """The program that the case's repair must train like, or None if the case names none."""
    before = program_of(case, case.before)
    if case.symptom == "leak":
        return before
    if case.reference in BENT_AUTOGRAD:
        return before._replace(mode=case.reference)
    if not case.reference or isinstance(case.reference, str):
        return None
    files = before.files
    for old, new in case.reference:
        count = sum(text.count(old) for text in files.values())
        assert count == 1, f"the reference of {case.name} edits {old!r}, which occurs {count} times"
        files = {name: text.replace(old, new) for name, text in files.items()}
    return before._replace(files=files)


def watch(programs):
    """What each program does when it runs, by the same keys. Equal programs run once."""
    texts = {key: json.dumps(program) for key, program in programs.items() if program}
    distinct = {text: programs[key] for key, text in texts.items()}
    cases = defaultdict(list)
    for text, program in distinct.items():
        cases[program.context].append(text)
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("watcher.py")],
        input=json.dumps([[distinct[text] for text in case] for case in cases.values()]),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    seen = dict(zip(chain(*cases.values()), chain(*json.loads(done.stdout)), strict=True))
    return dict.fromkeys(programs) | {k: SimpleNamespace(**seen[text]) for k, text in texts.items()}


def _close(one, other, tolerance):
    return len(one) == len(other) and numpy.allclose(one, other, tolerance, tolerance)


def difference(run, reference):
    """How a run departs from its reference; empty if it does not."""
    if reference is None:
        return "its case.toml names no `reference`; see golden/README.md"
    if run.error or reference.error:
        return run.error or f"the reference raises {reference.error}"
    if not (trains(reference) or reference.printed):
        return "the reference neither trains nor prints, so it shows nothing"
    # Adam hides a gradient's size from the weights. Without an optimizer, losses show the updates.
    compared = {"weights": 1e-5, "gradients": 1e-4} if reference.weights else {"losses": 1e-4}
    for name, tolerance in compared.items():
        if not _close(getattr(run, name), getattr(reference, name), tolerance):
            return f"its {name} differ"
    return "" if _close(run.printed, reference.printed, 2e-3) else "its printed numbers differ"


def replace_after(case, files, run, reference):
    """Stores the files as the case's `after` if their run is like the reference's; says whether."""
    if files == case.before or difference(run, reference) != case.known_difference:
        return False
    shutil.rmtree(case.folder / "after", ignore_errors=True)
    write_files(case.folder / "after", files)
    return True


def trains(run):
    """Whether each stepped parameter got a gradient, or with no optimizer, any tensor did."""
    if not run.weights:
        return run.has_gradient
    return any(run.gradients) and not run.starved and bool(numpy.isfinite(run.weights).all())


def leaks(run):
    """Whether finished graphs accumulate, or one graph grows from backward to backward."""
    new_peaks = len(set(accumulate(run.alive, max))) - 1
    return run.most_kept > MOST_KEPT or new_peaks > max(MOST_KEPT, len(run.alive) / 2)
