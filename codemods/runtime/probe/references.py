"""Source text by which the running function can name the tensors that have a graph."""

from __future__ import annotations

import itertools
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple

import torch

from ..recorder.nodes import Graphs
from .kinds import KINDS, MAPPING, NETWORK, OBJECT, SEQUENCE, TENSOR, attributes

_DEEPEST = 4
_MOST_VISITS = 600
_MOST_PARTS = 64
_OPTIMIZED = 1  # the flag of a function's code, as opposed to a module's
_COMPOUND = (SEQUENCE, MAPPING, NETWORK, OBJECT)
_BOOKKEEPING = frozenset(vars(torch.nn.Module()))


class Reference(NamedTuple):
    expression: str
    shape: str  # as in `Holder.shape`
    rows: list[int]
    slot: tuple[int, str] | None  # the object and attribute, where it is one


# An expression, its value, and the key under which that value knows this way to it.
_Named = tuple[str, Any, Any]


def in_frame(graphs: Graphs, frame: FrameType, scope: int) -> list[Reference]:
    names = frame.f_locals
    roots: list[_Named] = [(name, value, (scope, name)) for name, value in names.items()]
    if frame.f_code.co_flags & _OPTIMIZED:
        # A global cannot be assigned here, but its attributes can.
        roots += [
            (name, frame.f_globals[name], name)
            for name in frame.f_code.co_names
            if KINDS[type(frame.f_globals.get(name))] in (MAPPING, NETWORK, OBJECT)
            and name not in names
        ]
        # Before 3.13 this is a copy that the frame keeps, and with it every local's graph.
        if sys.version_info < (3, 13) and "locals" not in frame.f_code.co_names:
            names.clear()
    return references(graphs, (root for root in roots if not root[0].startswith("__")))


def references(graphs: Graphs, roots: Iterable[_Named]) -> list[Reference]:
    """Shortest expressions first."""
    found: list[Reference] = []
    pending = deque((*root, 0) for root in roots)
    opened: set[int] = set()
    while pending and len(opened) < _MOST_VISITS:
        expression, thing, key, depth = pending.popleft()
        kind = KINDS[type(thing)]
        shape = _shape(thing) if kind in (TENSOR, SEQUENCE) else None
        if shape:
            rows = list(_rows(graphs, thing, key))
            is_slot = depth > 0 and key[1] is not None
            if rows:
                found.append(Reference(expression, shape, rows, key if is_slot else None))
        elif kind in _COMPOUND and depth < _DEEPEST and id(thing) not in opened:
            opened.add(id(thing))
            for suffix, part, name in itertools.islice(_parts(thing, kind), _MOST_PARTS):
                if KINDS[type(part)] in (TENSOR, *_COMPOUND):
                    pending.append((expression + suffix, part, (id(thing), name), depth + 1))
    return found


def _shape(thing: Any, depth: int = _DEEPEST) -> str | None:
    """None for what one expression cannot detach."""
    cls = type(thing)
    if KINDS[cls] == TENSOR:
        return "tensor"
    if cls not in (list, tuple) or not depth or len(thing) > _MOST_PARTS:
        return None
    shapes = {_shape(item, depth - 1) for item in thing}
    return f"{cls.__name__}:{shapes.pop()}" if len(shapes) == 1 and None not in shapes else None


def _rows(graphs: Graphs, thing: Any, key: Any) -> Iterator[int]:
    if KINDS[type(thing)] != TENSOR:
        for item in thing:
            yield from _rows(graphs, item, (id(thing), None))
        return
    value = graphs.known(thing) if thing.requires_grad else None
    if value is not None and value.is_live and value.row is not None:
        yield value.aliases.get(key) or value.row


def _parts(thing: Any, kind: int) -> Iterator[tuple[str, Any, str | None]]:
    if kind == MAPPING:
        for key, part in itertools.islice(dict.items(thing), _MOST_PARTS):
            if type(key) is str:
                yield f'["{key}"]' if key.isidentifier() else f"[{key!r}]", part, None
    elif type(thing) is list and len(thing) <= _MOST_PARTS:
        yield from ((f"[{index}]", part, None) for index, part in enumerate(thing))
    elif kind == NETWORK:
        own = attributes(thing)
        for name, part in (*own.items(), *own.get("_buffers", {}).items()):
            if name not in _BOOKKEEPING:
                yield f".{name}", part, name
        for name, part in own.get("_modules", {}).items():
            if name.isdigit() or name.isidentifier():
                yield f"[{name}]" if name.isdigit() else f".{name}", part, None
    elif kind == OBJECT and not type(thing).__module__.startswith("torch."):
        yield from ((f".{name}", part, name) for name, part in attributes(thing).items())
