"""Serves rehearsals over the standard streams, each in a fork of this process if it can."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import json
import os
import sys
import warnings
from typing import Any, TextIO

import torch

from .guards import confine
from .instrument import compile_rehearsal
from .messages import Found, Plan
from .perform import rehearse
from .real.compilation import leave_out_compiler

_compile = functools.lru_cache(maxsize=256)(compile_rehearsal)


class _Channel:
    def __init__(self, output: TextIO) -> None:
        self._output = output

    def send(self, **message: Any) -> None:
        # The first line end closes whatever a child that was killed had half written.
        self._output.write(f"\n{json.dumps(message)}\n")
        self._output.flush()

    def receive(self) -> Any:
        line = sys.stdin.buffer.readline()
        if not line:
            os._exit(0)  # the verifier has gone
        return json.loads(line)

    def resolve(self, importer: str, module: str, level: int) -> Found:
        self.send(**{"import": [importer, module, level]})
        found: Found = self.receive()
        return found


def _perform(plan: Plan, channel: _Channel) -> None:
    """Never returns: what the program left behind must not be finalised, or reach another run."""
    status = 1
    try:
        confine(plan["seconds"])
        channel.send(outcome=rehearse(plan, channel.resolve, _compile))
        status = 0
    finally:
        os._exit(status)


def _load(modules: list[str]) -> None:
    """What torch imports on first use is imported here, once for all the runs to come."""
    for name in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def serve(output: TextIO, forks: bool) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # Take the first call's costs here, once. No backward: its threads would not survive a fork.
    torch.sin(torch.ones(3, dtype=torch.float64, requires_grad=True).clone() * 2).sum()
    leave_out_compiler()
    _load(["numpy.random"])
    gc.freeze()
    channel = _Channel(output)
    channel.send(ready=torch.__version__)
    while True:
        request = channel.receive()
        if "rehearse" not in request:
            continue  # an answer to a child that did not live to read it
        plan = request["rehearse"]
        if not forks:
            _perform(plan, channel)
        # Compiled here, the code outlives the child.
        for path, text in [(plan["entry"], plan["text"]), *request["likely"]]:
            with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                _compile(text, path)
        _load(request["loaded"])
        gc.freeze()
        child = os.fork()
        if not child:
            _perform(plan, channel)
        channel.send(ended=os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
