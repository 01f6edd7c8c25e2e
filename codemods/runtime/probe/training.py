"""Watches backwards and optimizer steps, whoever calls them."""

from __future__ import annotations

import functools
import gc
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from .flow import Level, Thread
from .graphs import Graphs, Leaf, digest
from .sites import Site
from .values import Values, restore

_TROUBLES = {
    "backward through the graph a second time": "freed",
    "modified by an inplace operation": "outdated",
    "does not require grad and does not have a grad_fn": "no-graph",
}
_TRACE = 1e-20
_SWEEP_AT = (8, 16, 32)  # the steps at which a growing heap of graphs is checked for garbage


def _tensors(given: Any) -> list[torch.Tensor]:
    if isinstance(given, torch.Tensor):
        return [given]
    listed = given.values() if isinstance(given, dict) else given
    if not isinstance(listed, Iterable):
        return []
    return [one for one in listed if isinstance(one, torch.Tensor)]


def _leaves_behind(roots: list[torch.Tensor]) -> list[torch.Tensor]:
    pending: list[Any] = [root.grad_fn for root in roots]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += (parent for parent, _ in node.next_functions)
    return [node.variable for node in seen if type(node).__name__ == "AccumulateGrad"]


def _is_zeroed(leaf: Leaf, grad: torch.Tensor | None) -> bool:
    if grad is None:
        return True
    return (id(grad), grad._version) != leaf.grad_state and not (grad.is_sparse or grad.any())


class Training:
    def __init__(
        self,
        graphs: Graphs,
        values: Values,
        thread: Thread,
        count: Callable[[int], None],
    ) -> None:
        """`count` is told how many steps have been made."""
        self._graphs, self._values, self._journal = graphs, values, graphs.journal
        self._thread, self._count = thread, count
        self.is_in_backward = False
        self.optimizers = 0
        self._numbers: dict[int, int] = {}  # of the optimizers that have stepped, by `id`
        self._steps = 0
        self._graphs_alive = 0

    def install(self) -> None:
        for name in ("backward", "grad"):
            setattr(torch.autograd, name, self._watched(getattr(torch.autograd, name)))
        register_optimizer_step_post_hook(self._after_step)
        initialise = Optimizer.__init__

        @functools.wraps(initialise)
        def counted(optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
            self.optimizers += 1
            self._numbers.pop(id(optimizer), None)
            initialise(optimizer, *args, **kwargs)

        Optimizer.__init__ = counted  # type: ignore[method-assign, assignment]

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        fills_grad = function.__name__ == "backward"
        is_transformed = getattr(torch._C, "_are_functorch_transforms_active", bool)

        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if self.is_in_backward or is_transformed():
                return function(*args, **kwargs)
            bound = signature.bind(*args, **kwargs)
            for name, given in bound.arguments.items():
                if inspect.isgenerator(given):  # it is read twice
                    bound.arguments[name] = tuple(given)
            self.is_in_backward = True
            try:
                result = self._run(function, bound, fills_grad)
            finally:
                self.is_in_backward = False
            if not self.optimizers:
                self._count(self._journal.backwards)
            return result

        return watched

    def _run(self, function: Callable[..., Any], bound: Any, fills_grad: bool) -> Any:
        site, level = self._thread.frame.place()
        facts: dict[str, Any] = {}
        try:
            facts = self._begin(site, level, bound.arguments, fills_grad)
        except Exception as error:
            self._journal.mishap(site, error)
        try:
            result = function(*bound.args, **bound.kwargs)
        except RuntimeError as error:
            trouble = next((name for text, name in _TROUBLES.items() if text in str(error)), None)
            is_ours = trouble and facts and site.span[0]  # there is a line of the project to blame
            facts.update(trouble=trouble if is_ours else "error", error=str(error)[:400])
            if facts["trouble"] == "error":
                raise
            result = self._stand_in(bound.arguments, fills_grad)
        for leaf, tensor in self._graphs.in_use() if fills_grad else ():
            grad = tensor.grad if tensor.is_leaf else None
            leaf.grad_state = None if grad is None else (id(grad), grad._version)
        return result

    def _begin(
        self, site: Site, level: Level | None, arguments: dict[str, Any], fills_grad: bool
    ) -> dict[str, Any]:
        operands = self._thread.frame.operands.get(site, ())
        restore(operands)
        roots = _tensors(arguments["tensors" if fills_grad else "outputs"])
        inputs = None if arguments.get("inputs") is None else _tensors(arguments["inputs"])
        sources = [self._values.find(root, site, level, operands) for root in roots]
        goals = [self._values.find(one, site, level, operands) for one in inputs or ()]
        for goal in filter(None, () if fills_grad else goals):
            self._values.probe(goal)
        in_use = self._graphs.in_use()
        for leaf, tensor in in_use:
            if tensor._version != leaf.version:  # by a library, as in `load_state_dict`
                self._graphs.changed_by_hand(leaf, site, level, checked=True)
        if fills_grad:
            self._note_zeroed(in_use, site, level)
        ends = [(v.row, v.leaf and v.leaf.number) for v in goals if v]
        facts = {
            "roots": [(v.current, v.leaf and v.leaf.number) for v in sources if v],
            "inputs": None if inputs is None else ends,
            "retain_graph": _flag(arguments.get("retain_graph")),
            "create_graph": bool(arguments.get("create_graph")),
            "fills_grad": fills_grad,
            "scalar": fills_grad and all(root.ndim == 0 for root in roots),
            "loss": float(sum(root.detach().sum().item().real for root in roots)),
            "trouble": "",
        }
        self._journal.backwards += 1
        return self._journal.event("backward", site, level, **facts).facts

    def _note_zeroed(
        self, pairs: Iterable[tuple[Leaf, torch.Tensor]], site: Site, level: Level | None
    ) -> None:
        """`zero_grad` has many spellings, so it is known by its effect."""
        zeroed = [leaf for leaf, t in pairs if leaf.grad_state and _is_zeroed(leaf, t.grad)]
        for leaf in zeroed:
            leaf.grad_state = None
        if zeroed:
            self._journal.event("zero", site, level, leaves=[leaf.number for leaf in zeroed])

    def _stand_in(self, arguments: dict[str, Any], fills_grad: bool) -> Any:
        """Gradients for a backward that failed, so that the run can go on.

        Only the steps that follow a backward show who was meant to learn from it.
        """
        inputs = _tensors(arguments.get("inputs"))
        if not fills_grad:
            return tuple(torch.zeros_like(one) for one in inputs)
        for tensor in inputs or _leaves_behind(_tensors(arguments["tensors"])):
            if tensor.is_leaf and (tensor.grad is None or not tensor.grad.is_sparse):
                # Not quite zero, or it would be taken for the work of `zero_grad`.
                trace = torch.full_like(tensor, max(_TRACE, torch.finfo(tensor.dtype).tiny))
                tensor.grad = trace if tensor.grad is None else tensor.grad.detach() + trace
        return None

    def _after_step(self, optimizer: Optimizer, *_: Any) -> None:
        if self.is_in_backward:
            return
        site, level = self._thread.frame.place()
        try:
            self._record_step(optimizer, site, level)
        except Exception as error:
            self._journal.mishap(site, error)
        self._steps += 1
        if self._steps in _SWEEP_AT:
            self._sweep()
        self._count(self._steps)

    def _record_step(self, optimizer: Optimizer, site: Site, level: Level | None) -> None:
        groups = optimizer.param_groups
        parameters = [parameter for group in groups for parameter in group["params"]]
        pairs = [(self._graphs.as_leaf(one, site)[1], one) for one in parameters]
        self._note_zeroed(pairs, site, level)
        for leaf, parameter in pairs:
            leaf.version = parameter._version
        self._journal.event(
            "step",
            site,
            level,
            leaves=[leaf.number for leaf, _ in pairs],
            idle=[leaf.number for leaf, parameter in pairs if parameter.grad is None],
            checked=not any(group.get("fused") for group in groups),
            weights=digest(parameters),
            uses_grad=True,
            optimizer=self._numbers.setdefault(id(optimizer), self._steps + 1),
            name=site.text if site.name == "step" else type(optimizer).__name__,
        )

    def _sweep(self) -> None:
        """Graphs that only a cycle of garbage holds are no pile."""
        alive = self._journal.graphs - len(self._journal.deaths)
        if self._graphs_alive > 0 and alive > 1.5 * self._graphs_alive:
            gc.collect()
        self._graphs_alive = self._journal.graphs - len(self._journal.deaths)


def _flag(given: Any) -> bool | None:
    return None if given is None else bool(given)
