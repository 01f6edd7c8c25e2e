"""One rehearsal, from a plan to its outcome."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, SimpleNamespace

from . import access
from .control import Control, is_last, unpack
from .importer import Importer
from .messages import DRIVER, Found, Plan, RehearsalResult, Site
from .primitives import Primitives
from .stage import Halt, stage
from .standins.arguments import mapping, spread
from .standins.values import unknown


def _failed(site: Site) -> None:
    error = sys.exc_info()[1]
    if error is not None:
        stage.record_error(site, error)


def rehearse(
    plan: Plan,
    resolve: Callable[[str, str, int], Found],
    compile: Callable[[str, str], CodeType],
) -> RehearsalResult:
    stage.begin(plan)
    stage.call = access.call
    control = Control()
    hooks = SimpleNamespace()
    importer = Importer(hooks, Primitives(control), resolve, compile)
    vars(hooks).update(
        Exception=Exception,
        enter=stage.enter,
        failed=_failed,
        unknown=unknown,
        unpack=unpack,
        is_last=is_last,
        slice=slice,
        call=access.call,
        call_with_stars=access.call_with_stars,
        call_back=access.call_back,
        statement=lambda: stage.statement,
        call_site=lambda: stage.call_site,
        attribute=access.attribute,
        item=access.item,
        target=access.Assignable,
        spread=spread,
        mapping=mapping,
        bases=access.bases,
        context=access.context,
        open_test=control.open_test,
        conjunct=control.conjunct,
        decide=control.decide,
        undecided=control.undecided,
        every=control.every,
        repeat=control.repeat,
        iterate=control.iterate,
        imported=importer.imported,
        defer_import=importer.defer_import,
    )
    halted = ""
    entry = importer.add(plan["entry"], plan["text"], "__main__" if plan["as_main"] else "entry")
    try:
        entry.run()
        entry.execute(plan["driver"], DRIVER)
    except Halt as limit:
        halted = f"it reached the limit of {limit}"
    except Exception as error:
        halted = f"{type(error).__name__}: {error}"
    return {
        "recording": stage.recorder.recording(),
        "ran": list(stage.ran),
        "errors": list(stage.errors.items()),
        "guesses": list(stage.guesses.items()),
        "tests": [(site, was_open, list(ways)) for site, (was_open, ways) in control.tests.items()],
        "halted": halted,
    }
