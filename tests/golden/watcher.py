"""Really runs programs under torch, and says what their graphs did. It uses nothing of gradmend.

Standard input lists cases, and a case its programs: each is its files, the path of its context
file, and how autograd is bent for it, if at all. The output lists what was seen of each, in the
same shape. Every case gets its own fork of one torch start.
"""

import contextlib
import gc
import io
import json
import math
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_BACKWARDS = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_CPU_SECONDS = 20  # for one program; a wrong patch can make a loop endless


@dataclass
class Seen:
    error: str = ""
    printed: list = field(default_factory=list)  # the numbers in its output
    weights: list = field(default_factory=list)  # of each optimizer step, one after another
    gradients: list = field(default_factory=list)  # that those steps used
    losses: list = field(default_factory=list)  # the sum of what each backward started from
    alive: list = field(default_factory=list)  # graph nodes at each backward
    has_gradient: bool = False  # whether a backward gave one that is not zero
    most_alive: int = 0  # graph nodes at one time
    most_kept: int = 0  # runs of one line whose graphs were alive together, to no further use
    reached: int = 0  # nodes that its backwards went through
    stale: int = 0  # nodes that a backward went through again after a step
    idle: int = 0  # parameters that were stepped without a gradient
    starved: int = 0  # those that had none at any step


@dataclass
class Life:
    """Of the graph nodes that one call made. Times are counts of torch calls."""

    origin: tuple | None  # the place and the leaf, if it takes one; every graph starts at such
    steps: int  # optimizer steps before it was made
    last_use: int
    nodes: int = 0  # that are alive
    end: int = 0


class Tag:
    """Lives in a node's metadata, and so exactly as long as the node."""

    def __init__(self, watcher, life):
        self.watcher, self.life = watcher, life
        watcher.alive += 1
        life.nodes += 1

    def __del__(self):
        self.watcher.alive -= 1
        self.life.nodes -= 1
        self.life.end = self.watcher.time


class Watcher(TorchFunctionMode):
    def __init__(self, mode):
        super().__init__()
        self.seen, self.lives, self._mode = Seen(), [], mode
        self.alive = self.time = self._steps = 0
        self.fed = {}  # whether each stepped parameter ever had a gradient

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.time += 1
        if function in _BACKWARDS:
            return self._backward(function, args, kwargs or {})
        result = function(*args, **(kwargs or {}))
        if made := [node for node in _nodes_of(result) if "tag" not in node.metadata]:
            self.lives.append(Life(_origin(args), self._steps, self.time))
            for node in dict.fromkeys(made):
                node.metadata["tag"] = Tag(self, self.lives[-1])
        self.seen.most_alive = max(self.seen.most_alive, self.alive)
        return result

    def _backward(self, function, args, kwargs):
        nodes, leaves = _graph_of(args[0])
        self.seen.reached += len(nodes)
        self.seen.alive.append(self.alive)
        self.seen.losses.append(sum(output.sum().item() for output in tree_leaves(args[0])))
        for node in nodes:
            was_reached = "steps" in node.metadata
            self.seen.stale += node.metadata.setdefault("steps", self._steps) != self._steps
            if tag := node.metadata.get("tag"):
                tag.life.last_use = self.time
            if self._mode == "truncated" and (
                was_reached or (tag and tag.life.steps < self._steps)
            ):
                node.register_prehook(_zeros)
        result = function(*args, **(kwargs | {"retain_graph": True} if self._mode else kwargs))
        gradients = result or [leaf.grad for leaf in leaves]
        self.seen.has_gradient |= any(
            g is not None and g.to_dense().any().item() for g in gradients
        )
        return result

    def on_step(self, optimizer, args, kwargs):
        self._steps += 1
        with torch._C.DisableTorchFunction():
            for parameter in (p for group in optimizer.param_groups for p in group["params"]):
                gradient = parameter.grad
                self.seen.idle += gradient is None
                self.fed[parameter] = self.fed.get(parameter) or gradient is not None
                gradient = torch.zeros_like(parameter) if gradient is None else gradient.to_dense()
                self.seen.weights += parameter.flatten().tolist()
                self.seen.gradients += gradient.flatten().tolist()


def _zeros(gradients):
    return tuple(None if one is None else torch.zeros_like(one) for one in gradients)


def _graph_of(outputs):
    """The nodes that a backward from these goes through, and the leaves that it comes to."""
    nodes, leaves, pending = set(), {}, _nodes_of(outputs)
    while pending:
        node = pending.pop()
        if hasattr(node, "variable"):
            leaves[node] = node.variable
        elif node is not None and node not in nodes:
            nodes.add(node)
            pending += [earlier for earlier, _ in node.next_functions]
    return nodes, list(leaves.values())


def _origin(arguments):
    tensors = (t for t in tree_leaves(arguments) if isinstance(t, torch.Tensor))
    leaf = next((t for t in tensors if t.is_leaf and t.requires_grad), None)
    if leaf is None:
        return None
    frame, stack = sys._getframe(), []
    while frame := frame.f_back:
        stack.append((id(frame.f_code), frame.f_lasti))
    return id(leaf), *stack


def _most_kept(lives):
    """Nodes that one backward used, as in an unrolled sequence, count as one run of their line."""
    events = defaultdict(list)
    for life in lives:
        end = math.inf if life.nodes else life.end
        if life.origin and end > life.last_use:
            events[life.origin] += [(life.last_use, 1, life.last_use), (end, -1, life.last_use)]
    most = 0
    for changes in events.values():
        alive = Counter()
        for _, change, run in sorted(changes):
            alive[run] += change
            most = max(most, len(+alive))
    return most


def _nodes_of(value):
    tensors = [value] if isinstance(value, torch.Tensor) else tree_leaves(value)
    return [t.grad_fn for t in tensors if isinstance(t, torch.Tensor) and t.grad_fn]


def _cloning():
    """Under this, a backward uses the values of its forward, whatever was written since."""
    return torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach().clone(), lambda t: t)


def watch(files, context, mode):
    watcher, output = Watcher(mode), io.StringIO()
    folder = Path(tempfile.mkdtemp(dir=".")).absolute()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    sys.path.insert(0, str(folder))
    sys.argv = ["main.py"]
    for seed in (random.seed, numpy.random.seed, torch.manual_seed):
        seed(0)
    names = {"__name__": "__main__"}
    with (
        register_optimizer_step_post_hook(watcher.on_step),
        watcher,
        contextlib.redirect_stdout(output),
        _cloning() if mode else contextlib.nullcontext(),
    ):
        try:
            signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
            if os.path.exists(context):
                exec(Path(context).read_bytes(), names)
            exec(files["main.py"], names)
        except (Exception, SystemExit) as error:
            watcher.seen.error = f"{type(error).__name__}: {error}"
        signal.setitimer(signal.ITIMER_PROF, 0)
    watcher.seen.printed = [float(n) for n in re.findall(r"-?\d+\.\d+", output.getvalue())]
    watcher.seen.most_kept = _most_kept(watcher.lives)
    watcher.seen.starved = sum(not fed for fed in watcher.fed.values())
    return vars(watcher.seen)


def watch_case(programs):
    """The programs of one case share a process, since a fork costs more than a run."""
    seen = []
    for files, context, mode in programs:
        with torch.enable_grad():  # also puts back the mode that a program leaves
            seen.append(watch(files, context, mode))
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(os.getcwd()):
                del sys.modules[name]
    return seen


def main():
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, lambda *_: sys.exit("it does not end"))
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)
    torch.optim.SGD([torch.zeros(1)], lr=1)  # the first optimizer imports much; pay for it once
    gc.freeze()  # or each fork would copy torch's objects as the collector visits them
    cases = json.load(sys.stdin)
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool,
    ):
        json.dump(pool.map(watch_case, cases, chunksize=1), sys.stdout)


if __name__ == "__main__":
    main()
