"""`torch.distributions`: what building one does, and what each of its methods then does."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.distributions import Distribution, constraints, transform_to

from .subjects import Arguments, Parameters, Ready, Subject, floats, python_parameters

_METHODS = "sample sample_n rsample log_prob entropy perplexity cdf icdf".split()
_ATTRIBUTES = "mean mode stddev variance".split()
_PACKAGE: dict[str, Any] = vars(torch.distributions)


def distributions() -> Iterator[Subject]:
    for name, cls in _PACKAGE.items():
        if inspect.isclass(cls) and issubclass(cls, Distribution) and _learnt(cls):
            yield from _subjects(f"torch.distributions.{name}", cls)


def _learnt(cls: type[Distribution]) -> dict[str, Any]:
    """The constraints on its parameters. One that wraps other distributions has none."""
    found = inspect.getattr_static(cls, "arg_constraints")
    if isinstance(found, property):
        return dict.fromkeys(("low", "high")) if cls.__name__ == "Uniform" else {}
    return dict(found)


def _subjects(path: str, cls: type[Distribution]) -> Iterator[Subject]:
    made = python_parameters(cls.__init__, skip=1)._replace(flags=frozenset())

    def held(arguments: Arguments) -> list[torch.Tensor]:
        return _tensors_of(made.call(cls, arguments))

    def use(member: str, called: Parameters, arguments: Arguments) -> Any:
        found = getattr(made.call(cls, arguments), member)
        return called.call(found, arguments) if member in _METHODS else found

    building = [partial(_calls, cls, made, "")]
    yield Subject(path, made, lambda _: Ready(held), building, gives_several=True)
    for member in dict.fromkeys([*_METHODS, *_ATTRIBUTES, *_learnt(cls)]):
        is_method = member in _METHODS
        called = python_parameters(getattr(cls, member), skip=1) if is_method else Parameters("")
        yield Subject(
            f"{path}.{member}",
            called,
            partial(lambda call, _: Ready(call), partial(use, member, called)),
            [partial(_calls, cls, made, member)],
            constructor=made,
            is_attribute=not is_method,
        )


def _tensors_of(distribution: Distribution) -> list[torch.Tensor]:
    found = []
    for value in vars(distribution).values():
        if isinstance(value, Distribution):
            found += _tensors_of(value)
        elif isinstance(value, torch.Tensor):
            found.append(value)
    return found


def _calls(cls: type[Distribution], made: Parameters, member: str) -> Iterator[Arguments]:
    """One for each way to give the parameters: `probs` or `logits`, say."""
    parameters = list(inspect.signature(cls).parameters.values())
    learnt = _learnt(cls)
    required = [p.name for p in parameters if p.default is p.empty]
    optional = [p.name for p in parameters if p.default is None and p.name in learnt]
    for names in [[*required, name] for name in optional] or [required]:
        given = {name: _valid(learnt.get(name), k) for k, name in enumerate(names)}
        given |= {"total_count": 3} if "total_count" in given else {}
        given |= {"dim": 3} if "dim" in given else {}
        if member in ("log_prob", "cdf", "icdf"):
            sample = made.call(cls, given).sample()
            given["value"] = torch.full_like(sample, 0.5) if member == "icdf" else sample
        yield given | ({"n": 2} if member == "sample_n" else {})


def _valid(constraint: Any, position: int) -> Any:
    if constraint is None or constraint is constraints.dependent:
        return floats(4, 4) + position
    return 3 if constraint.is_discrete else transform_to(constraint)(floats(4, 4))
