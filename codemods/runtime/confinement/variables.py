"""How the warden tells a run's processes what protects them, and how they tell what was refused."""

from __future__ import annotations

import contextlib
import json
import os

PROTECTION = "GRADMEND_PROTECTION"  # the user may set it too, to choose one
COPY = "GRADMEND_COPY"  # set where the run is in a throwaway copy
NETWORK = "GRADMEND_NETWORK"  # `guarded` by the system, `unguarded`, or unset if it is allowed
REFUSED = "refused"  # a file in the run's folder, with a JSON string on each line
SHORTCUT = "/tmp/{}.tmp"  # by the folder's name: a link to its `tmp`, where that path is too long
MARK = "gradmend --run refused"


def refusal(folder: str, what: str) -> str:
    """Notes it for the report. The message for the error that the program gets."""
    with contextlib.suppress(OSError), open(os.path.join(folder, REFUSED), "a") as file:
        file.write(json.dumps(what) + "\n")
    return f"{MARK} {what}"
