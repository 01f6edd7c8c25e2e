"""Records backwards, steps and what becomes of `.grad`. Its owner says when; it patches nothing."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import torch

from .logbook import Logbook
from .measures import digest, leaves_behind
from .nodes import Graphs, LeafState, Operands
from .recording import Recording, Trouble
from .sites import NOWHERE, Where

_TROUBLES: dict[str, Trouble] = {
    "backward through the graph a second time": "freed",
    "modified by an inplace operation": "outdated",
    "does not require grad and does not have a grad_fn": "no-graph",
}


def trouble_of(error: RuntimeError) -> Trouble:
    return next((name for text, name in _TROUBLES.items() if text in str(error)), "error")


def _grad_state(tensor: torch.Tensor) -> tuple[int, int] | None:
    grad = tensor.grad if tensor.is_leaf else None
    return None if grad is None else (id(grad), grad._version)


def _is_zeroed(leaf: LeafState, tensor: torch.Tensor) -> bool:
    grad = tensor.grad
    if grad is None:
        return True
    return _grad_state(tensor) != leaf.grad_state and not (
        grad.is_sparse or grad.is_meta or grad.any()
    )


class Recorder:
    def __init__(self, logbook: Logbook) -> None:
        self.logbook, self.graphs = logbook, Graphs(logbook)
        self._threads: set[int] = set()  # that have called a backward

    @contextlib.contextmanager
    def backward(
        self,
        where: Where,
        roots: Sequence[torch.Tensor],
        inputs: Sequence[torch.Tensor] | None,
        *,
        retain_graph: Any,
        create_graph: Any,
        fills_grad: bool,
        operands: Operands = (),
    ) -> Iterator[Callable[[RuntimeError], Trouble]]:
        """Goes around a `backward`, or with `fills_grad=False` an `autograd.grad`.

        It gives a function to call with torch's error, which returns the kind of that error.
        """
        graphs = self.graphs
        sources = [graphs.find(root, *where, operands) for root in roots]
        goals = [graphs.find(one, *where, operands) for one in inputs or ()]
        for goal in filter(None, () if fills_grad else goals):
            graphs.want_gradient(goal)
        in_use = graphs.in_use()
        for leaf, tensor in in_use:
            if tensor._version != leaf.version:  # by a library, as in `load_state_dict`
                graphs.changed_by_hand(leaf, *where, checked=True)
        if fills_grad:
            self._note_zeroed(where, in_use)
        ends = [(past.row, past.leaf and past.leaf.number) for past in goals if past]
        facts = self.logbook.event(
            "backward",
            *where,
            roots=[(past.current, past.leaf and past.leaf.number) for past in sources if past],
            inputs=None if inputs is None else ends,
            retain_graph=None if retain_graph is None else bool(retain_graph),
            create_graph=bool(create_graph),
            fills_grad=fills_grad,
            scalar=fills_grad and all(root.ndim == 0 for root in roots),
            loss=float(sum(root.detach().sum().item().real for root in roots if not root.is_meta)),
            trouble="",
        ).facts
        self._threads.add(threading.get_ident())

        def failed(error: RuntimeError) -> Trouble:
            # With no line of the project to blame, it is none of the faults that are repaired.
            trouble: Trouble = trouble_of(error) if where[0].span[0] else "error"
            facts.update(trouble=trouble, error=str(error)[:400])
            return trouble

        yield failed
        if fills_grad:
            self._note_filled(roots)

    def _note_filled(self, roots: Sequence[torch.Tensor]) -> None:
        # A `.grad` that another thread has zeroed meanwhile is not this backward's work.
        reached = set(map(id, leaves_behind(roots))) if len(self._threads) > 1 else None
        for leaf, tensor in self.graphs.in_use():
            if reached is None or id(tensor) in reached:
                leaf.grad_state = _grad_state(tensor)

    def _note_zeroed(self, where: Where, pairs: Iterable[tuple[LeafState, torch.Tensor]]) -> None:
        """`zero_grad` has many spellings, so it is known by its effect."""
        zeroed = [leaf for leaf, tensor in pairs if leaf.grad_state and _is_zeroed(leaf, tensor)]
        for leaf in zeroed:
            leaf.grad_state = None
        if zeroed:
            self.logbook.event("zero", *where, leaves=[leaf.number for leaf in zeroed])

    def step(
        self, where: Where, parameters: Sequence[torch.Tensor], uses_grad: bool = True, **facts: Any
    ) -> None:
        """Call it once `parameters` have changed, and before their gradients are cleared.

        Without an `optimizer` among the facts, it is an update by hand. `uses_grad` is False for
        one such as a moving average.
        """
        pairs = [(self.graphs.as_leaf(one, where[0])[1], one) for one in parameters]
        self._note_zeroed(where, pairs)
        for leaf, parameter in pairs:
            leaf.version = parameter._version
        self.logbook.event(
            "step",
            *where,
            leaves=[leaf.number for leaf, _ in pairs],
            idle=[leaf.number for leaf, parameter in pairs if parameter.grad is None],
            weights=digest(parameters),
            uses_grad=uses_grad,
            **facts,
        )

    def clip(self, where: Where, parameters: Sequence[torch.Tensor], is_spent: bool) -> None:
        """Call it before their gradients are clipped."""
        pairs = [(self.graphs.as_leaf(one, where[0])[1], one) for one in parameters]
        self._note_zeroed(where, pairs)
        leaves = [leaf.number for leaf, _ in pairs]
        self.logbook.event("clip", *where, leaves=leaves, is_spent=is_spent)

    def scaling(self, undoes: bool) -> None:
        self.logbook.event("scaling", NOWHERE, None, undoes=undoes)

    def share_gradient(self, where: Where, giver: torch.Tensor, taker: torch.Tensor) -> None:
        """Call it after `taker.grad = giver.grad`, as from a worker's model to the shared one."""
        giving, taking = (self.graphs.as_leaf(one, where[0])[1] for one in (giver, taker))
        if giving is not taking:
            self._note_zeroed(where, [(giving, giver)])
            taking.grad_state = _grad_state(taker)
            self.logbook.event("share", *where, giver=giving.number, taker=taking.number)

    def recorded(self) -> dict[str, Any]:
        """A `Recording`, but for the name of the process and how it ended."""
        return {**self.logbook.saved(self.graphs.leaves), "torch": str(torch.__version__)}

    def recording(self) -> Recording:
        """The recording of a process that is the only one, and has run to its end."""
        return cast(Recording, {**self.recorded(), "process": "", "ending": "exit"})
