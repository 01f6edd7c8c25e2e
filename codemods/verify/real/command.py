"""The command as the user typed it, and the environment that puts the probe into it."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from ...core.findings import SetupError
from ...runtime.probe.records import FOLDER_VARIABLE

_STARTUP = Path(__file__).parent.parent.parent / "runtime" / "probe" / "startup"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SHELL_OPERATORS = ("&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1")


class Command:
    """No shell reads it, since `PYTHONPATH=src python ...` would then drop the probe."""

    def __init__(self, text: str, allow_network: bool) -> None:
        self.text, self.allow_network = text, allow_network
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise SetupError(f"--run: cannot read the command: {str(error).lower()}") from None
        self._variables: dict[str, str] = {}
        while words and _ASSIGNMENT.match(words[0]):
            name, _, self._variables[name] = words.pop(0).partition("=")
        if not words:
            raise SetupError("--run: the command names no program")
        if operator := next((word for word in words if word in _SHELL_OPERATORS), None):
            raise SetupError(
                f"--run: `{operator}` needs a shell; put the command in a script, or in sh -c '...'"
            )
        self.words = words

    def environment(self, folder: str, compiles: bool) -> dict[str, str]:
        variables = {"PYTHONHASHSEED": "0", **os.environ, **self._variables}
        paths = [str(_STARTUP), *filter(None, [variables.get("PYTHONPATH")])]
        options = f"{variables.get('PYTEST_ADDOPTS', '')} --assert=plain"
        if not compiles:  # a compiled graph is one node, with no lines in it
            variables["TORCHDYNAMO_DISABLE"] = "1"
        return variables | {
            FOLDER_VARIABLE: folder,
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONUNBUFFERED": "1",
            "PYTEST_ADDOPTS": options.strip(),  # or pytest would compile test files by itself
        }
