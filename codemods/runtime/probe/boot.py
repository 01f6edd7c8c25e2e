"""Sets the probe up as Python starts. It imports torch no sooner than the program does."""

from __future__ import annotations

import builtins
import json
import os
import random
import sys

from ..confinement.process import Confinement
from ..recorder.logbook import Logbook
from .hook_syntax import HOOKS
from .inserted_hooks import Hooks
from .records import FOLDER_VARIABLE, ORDERS, Orders
from .serving import Server
from .session import Session


def start() -> None:
    folder = os.environ[FOLDER_VARIABLE]
    try:
        with open(os.path.join(folder, ORDERS), encoding="utf-8") as file:
            orders: Orders = json.load(file)
    except FileNotFoundError:  # the run ended while this process was starting
        os._exit(1)
    logbook, session = Logbook(), Session(folder, orders)
    confinement = Confinement(folder)
    server = Server(orders, logbook.failures, confinement.real_path)
    hooks = Hooks(logbook, server.files, session.stop)
    rank = os.environ.get("RANK", "")
    seed = int(rank) if rank.isdigit() else 0

    def imported(name: str) -> None:
        confinement.imported(name)
        if name == "numpy.random":
            _seed_numpy(seed)
        elif name == "torch" and session.recorded is None:
            sys.modules["torch"].manual_seed(seed)
            if orders["compiles"]:
                _stand_by(server, session)
            else:
                _attach(hooks, logbook, session)

    random.seed(seed)
    setattr(builtins, HOOKS, hooks)
    session.install()
    server.install(imported)
    for name in list(sys.modules):  # a `.pth` file may have imported anything
        imported(name)


def _attach(hooks: Hooks, logbook: Logbook, session: Session) -> None:
    torch = sys.modules["torch"]
    try:
        from .tracker import Tracker
    except ImportError as error:
        raise SystemExit(
            f"gradmend --run needs torch 2.0 or later, and found {torch.__version__} ({error})"
        ) from None
    hooks.tracker = Tracker(logbook, hooks.thread, session.count)
    session.recorded = hooks.tracker.saved


def _stand_by(server: Server, session: Session) -> None:
    from .bystander import Bystander

    bystander = Bystander(server.project_path, session.count)
    bystander.install()
    session.recorded = bystander.saved


def _seed_numpy(seed: int) -> None:
    sys.modules["numpy.random"].seed(seed)
    # Where `default_rng()` gets its entropy.
    generators = sys.modules.get("numpy.random.bit_generator")
    if generators is not None:
        vars(generators)["randbits"] = random.Random(seed).getrandbits
