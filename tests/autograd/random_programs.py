"""Seeded random programs, each run by torch and predicted by the model from its source text.

`python tests/autograd/random_programs.py 20000` compares that many, and prints each disagreement.
"""

import random
import sys
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from gradmend.autograd.replay import Replay
from gradmend.files.project import Project
from gradmend.static.search.runs import Start

START = """\
import copy
import torch
from torch import nn
p = nn.Parameter(torch.rand(2, 2))
q = nn.Parameter(torch.rand(2, 2))
r = torch.rand(2, 2, requires_grad=True)
layer = nn.Linear(2, 2)
x = torch.rand(2, 2)
_ = p + q + r
first = torch.optim.SGD([p, q], lr=0.1)
second = torch.optim.SGD([q, r, *layer.parameters()], lr=0.1)
fused = torch.optim.SGD([p, r], lr=0.1, fused=True)
""".splitlines()
LEAVES = ("p", "q", "r")
PARAMETERS = (*LEAVES, "layer.weight")
OPTIMIZERS = ("first", "second", "first", "second", "fused")

OPERATIONS = [
    *(f"{{a}} {operator} {{b}}" for operator in "+-*/"),
    *(f"{{a}}.{method}()" for method in "relu sigmoid tanh exp sin abs log sqrt clone neg".split()),
    *(f"torch.{function}({{a}}, {{b}})" for function in "add mul div maximum".split()),
    *("{a} * 2", "{a} + 1", "{a} / 3", "1 - {a}", "{a} ** 2", "-{a}", "{a}.softmax(-1)"),
    *("{a}.clamp(min=0.5)", "{a}.cumsum(0)", "{a} @ {square}", "layer({a})", "layer({a})"),
    "torch.stack([{square}, {square}]).sum(0)",
    *("nn.functional.gelu({a})", "nn.functional.leaky_relu({a})", "nn.functional.dropout({a})"),
    *("nn.functional.mse_loss({a}, {b}, reduction='none')", "torch.where({a} > 0, {a}, {b})"),
    *("{a} / {a}.norm()", "{a} - {a}.max()", "{square}.max(0)[0]", "{square}[[1, 0]]"),
]
VIEWS = ["{square}.t()", "{square}[0]", "{square}[:, 1]", "{square}.transpose(0, 1)", "{a}[:]"]
CUTS = ["{a}.detach()", "{a}.data", "({a} > 0).float()", "{a}.detach().clone()"]
WRITES = [
    *(f"{{a}} {operator}= {{fitting}}" for operator in "+-*/"),
    *(f"{{a}}.{method}()" for method in "relu_ sigmoid_ exp_ zero_ neg_".split()),
    *("{a}.add_(1)", "{a}.mul_(2)", "{a}.mul_({fitting})", "{a}.clamp_(min=0.5)", "{a} += 1"),
    *("{a}.copy_({fitting})", "{square}[0] = {b}.sum()", "{square}[1:] = {b}.sum()"),
    *("{a}[:] = {b}.sum()", "{a}.data.add_(1)", "{a}.detach().mul_(2)"),
    *("nn.functional.relu({a}, inplace=True)", "nn.LeakyReLU(inplace=True)({a})"),
]
BACKWARDS = [
    "{loss}.backward()",
    "{loss}.backward()",
    "{loss}.backward(retain_graph=True)",
    "{loss}.backward(retain_graph=True)",
    "({loss} + {b}.mean()).backward()",
    "{loss}.backward(inputs=[{leaf}])",
    "torch.autograd.grad({loss}, [{leaf}], allow_unused=True)",
    "torch.autograd.grad({loss}, [{leaf}], allow_unused=True, retain_graph=True)",
    "torch.autograd.grad({loss}, [{tracked}], allow_unused=True)",
]
UPDATES = [
    *["{optimizer}.step()"] * 5,
    "{optimizer}.zero_grad()",
    "{optimizer}.zero_grad(set_to_none=False)",
    "layer.zero_grad()",
    "{leaf}.grad = None",
    "loss = {loss}; {leaf}.requires_grad_(False); loss.backward(); {leaf}.requires_grad_()",
    "layer.load_state_dict(layer.state_dict())",
]
HANDOVERS = [
    "{a}.numpy()",
    "{a}.numpy(force=True)",
    "with torch.no_grad(): {a}.numpy()",
    "copy.deepcopy({a})",
    "torch.optim.SGD([{a}], lr=0.1)",
]
# Each kind of statement, with how often it is drawn.
STATEMENTS = [
    (34, [f"{{new}} = {operation}" for operation in OPERATIONS]),
    (9, [f"{{new}} = {view}" for view in VIEWS]),
    (1, ["{new}, _ = {tracked_square}.unbind()", "{new} = {tracked_square}.chunk(2)[0][0]"]),
    (4, [f"{{new}} = {cut}" for cut in CUTS]),
    (2, [f"with torch.no_grad(): {{new}} = {operation}" for operation in OPERATIONS]),
    (10, WRITES),
    (3, [f"with torch.no_grad(): {write}" for write in WRITES]),
    (16, BACKWARDS),
    (14, UPDATES),
    (1, HANDOVERS),
]
ERRORS = {
    "a second time": "freed",
    "modified by an inplace operation": "spoilt",
    "does not require grad and does not have a grad_fn": "no-graph",
    "leaf Variable that requires grad": "leaf-write",
    "is a view and": "view-write",
    "Can't call numpy()": "numpy",
    "support the deepcopy protocol": "deepcopy",
    "can't optimize a non-leaf": "non-leaf",
}


class Result(NamedTuple):
    error: str | None  # what the last line raises
    # Before that error, or at the end:
    gradients: dict  # for each parameter, the lines of the backwards in its `.grad`, or None
    versions: dict


class RealRun:
    """Writes a program line by line while torch runs it, up to its first error."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.names = list(START), {}
        exec("\n".join(START), self.names)
        self.tensors = [*LEAVES, "x"]
        self.of_data = {"x"}  # the model has no node for what never met a parameter
        self.backwards = {name: [] for name in PARAMETERS}
        for name in PARAMETERS:
            self.value(name).register_post_accumulate_grad_hook(partial(self.received, name))

    def received(self, name, parameter):
        if parameter.requires_grad:  # the hook of a frozen one runs too, with nothing added
            self.backwards[name].append(len(self.lines))

    def value(self, name):
        return eval(name, self.names)

    def pick(self, is_fit=lambda tensor: True, among=None):
        fit = [name for name in among or self.tensors if is_fit(self.names[name])]
        return self.random.choice(fit[-3:] if self.random.random() < 0.6 else fit)

    def statement(self):
        weights, kinds = zip(*STATEMENTS, strict=True)
        kind = self.random.choices(kinds, weights)[0]
        # Most choices that torch refuses at once are drawn again, so that programs get longer.
        is_careful = self.random.random() < 0.9
        tracked = [name for name in self.tensors if name not in self.of_data]
        a = self.pick(lambda t: not (is_careful and kind is WRITES and _is_of_a_leaf(t)))
        square = self.pick(lambda t: t.ndim == 2)
        return self.random.choice(kind).format(
            new=f"t{len(self.lines) + 1}",
            a=a,
            b=self.pick(),
            fitting=self.pick(lambda t: t.ndim <= self.names[a].ndim),
            square=a if self.names[a].ndim == 2 else square,
            tracked_square=self.pick(lambda t: t.ndim == 2 and t.requires_grad),
            tracked=self.pick(lambda t: t.requires_grad and t._base is None),
            loss=self.pick(lambda t: t.requires_grad or not is_careful, tracked) + ".sum()",
            leaf=self.random.choice(LEAVES),
            optimizer=self.random.choice(OPTIMIZERS),
        )

    def state(self, error=None):
        gradients = {
            name: None if self.value(name).grad is None else list(lines)
            for name, lines in self.backwards.items()
        }
        return Result(error, gradients, {name: self.value(name)._version for name in LEAVES})

    def finish(self):
        for _ in range(self.random.randint(6, 30)):
            line, before = self.statement(), self.state()
            self.lines.append(line)
            try:
                exec(line, self.names)
            except (RuntimeError, ValueError) as error:
                kind = next((kind for text, kind in ERRORS.items() if text in str(error)), None)
                if kind is None and "single memory location" in str(error):
                    self.lines.pop()  # it writes to what it reads, which is no matter of autograd
                    return before
                if kind == "view-write" and "run_backward" in traceback.format_exc():
                    kind = "spoilt"  # in other words, where what was saved is a protected view
                return before._replace(error=kind or str(error))
            self.note(line)
        return self.state()

    def note(self, line):
        new = f"t{len(self.lines)}"
        if new in self.names:
            used = set(compile(line, "", "exec").co_names) & {*self.tensors, "layer"}
            self.tensors.append(new)
            if used <= self.of_data:
                self.of_data.add(new)
        for name in self.tensors:
            # Torch takes a view for a leaf until it is read, if its base got a graph only later.
            with suppress(RuntimeError):
                _ = self.names[name].grad_fn
        for name, lines in self.backwards.items():
            grad = self.value(name).grad
            if grad is None or ("set_to_none" in line and self.is_held(name, line)):
                lines.clear()

    def is_held(self, name, line):
        (group,) = self.names[line.partition(".")[0]].param_groups
        return any(parameter is self.value(name) for parameter in group["params"])


def _is_of_a_leaf(tensor):
    base = tensor if tensor._base is None else tensor._base
    return base.is_leaf and base.requires_grad


def replayed(lines):
    project = Project()
    project.add("/program.py", "\n".join(lines).encode())
    return Replay(Start(project, "/program.py", frozenset()).run({}).writer.trace)


def predict(lines):
    """The model's result, and the line of its first error."""
    replay = replayed(lines)
    errors = [(refusal.event, refusal.error) for refusal in replay.refusals]
    errors += [(one.event, one.error) for one in replay.passes if one.error]
    event, error = min(errors, key=lambda pair: pair[0].time, default=(None, None))
    if event:
        replay = replayed(lines[: event.place.span.line - 1])
    gradients, versions = dict.fromkeys(PARAMETERS), dict.fromkeys(LEAVES, 0)
    for weights, gradient in replay.ledger.current.items():
        gradients[_name(weights)] = [one.place.span.line for one in gradient.backwards]
    for weights in {weights for node in replay.trace.nodes for weights in node.weights}:
        if _name(weights) in LEAVES:
            versions[_name(weights)] = replay.versions.version(weights.storage, sys.maxsize - 1)
    return Result(error, gradients, versions), event and event.place.span.line


def _name(weights):
    name = START[weights.made.span.line - 1].partition(" ")[0]
    return name if name in LEAVES else f"{name}.weight"


def compare(seed):
    """What torch raised, and a description of where the model disagrees, if it does."""
    with warnings.catch_warnings(action="ignore"):
        run = RealRun(seed)
        real = run.finish()
    predicted, line = predict(run.lines)
    if predicted == real and line in (None, len(run.lines)):
        return real.error, None
    text = "\n".join(f"{n:3} {code}" for n, code in enumerate(run.lines, 1) if n > len(START))
    return real.error, f"seed {seed}\n{text}\ntorch: {real}\nmodel: {predicted} at line {line}\n"


if __name__ == "__main__":
    outcomes = [compare(seed) for seed in range(*map(int, sys.argv[1:]))]
    disagreements = [disagreement for _, disagreement in outcomes if disagreement]
    print(*disagreements, sep="\n")
    print(dict(Counter(error for error, _ in outcomes)))
    print(f"{len(disagreements)} disagreements in {len(outcomes)} programs")
    sys.exit(bool(disagreements))
