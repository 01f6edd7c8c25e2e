"""Calls of modules. The outermost one that is given a fake tries guesses until one fits."""

from __future__ import annotations

import contextlib
import copy
import random
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from ..stage import stage
from .fakes import Fake, settled
from .shapes import Guess, deductions, feed
from .state import state, unwatched, within

_SIDES = (32, 28, 64, 16, 8, 84, 96, 128, 224, 256)
_call = nn.Module.__call__
_fitting: dict[tuple[Any, ...], Guess] = {}  # by the module, and the names of its fakes
sides_named: list[int] = []  # sizes that the program gave to its faked transforms


class FarEnough(BaseException):
    """A guess on trial got as far as a backward."""


def call_module(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    """Takes the place of `nn.Module.__call__`."""
    state.forwards += not state.depth
    state.depth += 1
    try:
        if next(within((args, kwargs), Fake), None) is None:
            return _call(module, *args, **kwargs)
        args, kwargs = settled((args, kwargs))
        names = [fake.name for fake in within((args, kwargs), Fake)]
        if names and state.depth == 1:
            key = (id(module), *names)
            if key not in _fitting:
                _fitting[key] = _search(module, args, kwargs)
            deductions.guess = _fitting[key]
        return _forward(module, args, kwargs)
    finally:
        state.depth -= 1
        if not state.depth:
            deductions.guess = Guess(deductions.guess.side)


def _forward(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if type(module).forward.__module__.startswith("torch.") and not isinstance(
        module, nn.Sequential
    ):
        args, kwargs = feed(module, args, kwargs)
        fakes = list(within((args, kwargs), Fake))
        if fakes and next(within((args, kwargs), torch.Tensor), None) is None:
            result = fakes[0].derived(f" {type(module).__name__}", fakes)
            if "Pad" in type(module).__name__:
                result.margin += sum(vars(module)["padding"][:2])
            result.is_tracked |= next(module.parameters(), None) is not None
            return result
    return _call(module, *args, **kwargs)


def _search(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Guess:
    is_thrifty = not (state.is_meta or stage.plan["second_guess"])
    small = [side for side in reversed(sides_named) if side <= 64 or not is_thrifty]
    state.has_second_guess |= len(small) < len(sides_named)
    known = [guess.side for guess in _fitting.values()][-1:]
    sides = list(dict.fromkeys([*known, *small, *_SIDES[:3], *sides_named, *_SIDES]))
    is_single = not any(fake.is_batch for fake in within((args, kwargs), Fake))
    ranks = (1, 2, 3) if is_single and stage.plan["second_guess"] else (2, 3, 1)
    deductions.asked.clear()
    for rank in ranks:
        last_error = None
        for side in sides:
            error = _try(Guess(side, rank), module, args, kwargs)
            state.has_second_guess |= is_single and "rank" in deductions.asked
            if error is None:
                return Guess(side, rank)
            if "side" not in deductions.asked or error == last_error:
                break
            last_error = error
        if "rank" not in deductions.asked:
            break
    # What comes with the data, such as a first state, may have settled its batch.
    given = within((args, kwargs), torch.Tensor)
    for size in list(dict.fromkeys(size for one in given for size in one.shape[:2]))[:3]:
        for guess in (Guess(sides[0], rows=size), Guess(sides[0], length=size)):
            if _try(guess, module, args, kwargs) is None:
                return guess
    return Guess(sides[0], ranks[0])


def _try(guess: Guess, module: nn.Module, args: Any, kwargs: Any) -> str | None:
    """The error, if there is one."""
    deductions.guess = guess
    with _on_trial(module), contextlib.suppress(FarEnough):
        try:
            _forward(module, args, kwargs)
        except Exception as error:
            return str(error)
    return None


@contextlib.contextmanager
def _on_trial(module: nn.Module) -> Iterator[None]:
    """Leaves the module, the fakes and the random numbers as they were."""
    with unwatched():
        variables = [(part, _copied(vars(part))) for part in module.modules()]
        buffers = [(buffer, buffer.detach().clone()) for buffer in module.buffers()]
    chance = torch.get_rng_state(), random.getstate()
    place = stage.statement, stage.call_site, state.course
    state.is_trying = True
    try:
        with torch.no_grad():
            yield
    finally:
        state.is_trying = False
        stage.statement, stage.call_site, state.course = place
        while deductions.pinned:
            deductions.pinned.pop().tensor = None
        torch.set_rng_state(chance[0])
        random.setstate(chance[1])
        with unwatched():
            for buffer, saved in buffers:
                buffer.data = saved
        for part, held in variables:
            vars(part).clear()
            for name, (value, contents) in held.items():
                vars(part)[name] = value
                if contents is not None:
                    value.clear()
                    (value.update if isinstance(value, dict) else value.extend)(contents)


def _copied(variables: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {
        name: (value, copy.copy(value) if isinstance(value, (list, dict)) else None)
        for name, value in variables.items()
    }
