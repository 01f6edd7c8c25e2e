"""Functions, tensor methods, operators and attributes, with the calls that torch tests them by."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from operator import attrgetter
from typing import Any

import torch
from torch._jit_internal import boolean_dispatched
from torch.testing._internal.common_methods_invocations import op_db

from .subjects import Arguments, Parameters, Ready, Subject, floats, python_parameters

# They cannot run on a CPU, and are taken to do as another does.
NEED_A_DEVICE = {
    f"torch.Tensor.{name}": "torch.Tensor.cpu" for name in ("cuda", "xpu", "pin_memory")
}

_MODULES = ("nn.functional", "linalg", "fft", "special")
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
_OPERATORS = {
    **{f"__{side}{name}__": "input other" for name in _BINARY for side in ("", "r", "i")},
    **{f"__{name}__": "input other" for name in "eq ne lt le gt ge".split()},
    **{f"__{name}__": "input" for name in "neg pos abs invert".split()},
    "__getitem__": "input index",
    "__setitem__": "input index value",
}
# The kernels of one backend, which check too little to be tried at random; and what runs autograd.
_NOT_TRIED = ("cudnn", "miopen", "mkldnn", "fbgemm", "quantized_", "native_", "backward", "sym_")
_NUMPY_NAMES = {"dim": "axis", "keepdim": "keepdims"}
_MOST_SAMPLES = 60


def functions() -> Iterator[Subject]:
    for name, thing in sorted(vars(torch).items()):
        is_operation = getattr(thing, "__module__", "") == "torch.functional"
        if is_operation or (callable(thing) and hasattr(torch._C._VariableFunctions, name)):
            yield from _subject("", name, thing)
    for owner in _MODULES:
        for name, thing in sorted(vars(attrgetter(owner)(torch)).items()):
            is_own = getattr(thing, "__module__", "") == f"torch.{owner}"
            if is_own or inspect.isbuiltin(thing) or _is_dispatched(thing):
                yield from _subject(owner, name, thing)
    for name in dir(torch.Tensor):
        yield from _subject("Tensor", name, getattr(torch.Tensor, name))


def _is_dispatched(thing: Any) -> bool:
    return inspect.isfunction(thing) and thing in boolean_dispatched


def _subject(owner: str, name: str, thing: Any) -> Iterator[Subject]:
    is_public = name in _OPERATORS or not name.startswith(("_", *_NOT_TRIED))
    if not is_public or inspect.isclass(thing) or "torch_function" in name:
        return
    path = ".".join(filter(None, ("torch", owner, name)))
    schemas = _schemas(owner, name)
    is_attribute = not callable(thing)
    function = attrgetter(name) if is_attribute else thing
    parameters = Parameters("input") if is_attribute else _parameters(owner, name, thing, schemas)
    groups = [_listed_calls, _own_calls, _calls_of_namesakes]
    yield Subject(
        path,
        parameters,
        lambda _: Ready(partial(parameters.call, function)),
        [partial(_named, parameters, partial(group, owner, name)) for group in groups],
        partial(_named, parameters, _guessed_calls),
        is_attribute=is_attribute,
        is_factory=name == "new" or any("pin_memory=" in str(schema) for schema in schemas),
        gives_several=all(str(s).endswith("[]") for s in schemas) and bool(schemas),
    )


Call = tuple[tuple[Any, ...], dict[str, Any]]


def _named(parameters: Parameters, calls: Callable[[], Iterator[Call]]) -> Iterator[Arguments]:
    return (parameters.named(*call) for call in calls())


def _schemas(owner: str, name: str) -> list[Any]:
    """Of the overloads that take tensors and fill no `out`, the longest first."""
    for spelling in (f"aten::{owner}_{name}", f"aten::{name}"):
        found = [
            schema
            for schema in torch._C._jit_get_schemas_for_operator(spelling)
            if torch._C._dispatch_has_kernel(f"{spelling}.{schema.overload_name}".rstrip("."))
            and not any(argument.is_out for argument in schema.arguments)
            and "name" not in schema.overload_name.lower()
        ]
        if found:
            return sorted(
                found, key=lambda s: (-sum(not a.kwarg_only for a in s.arguments), str(s))
            )
    return []


def _parameters(owner: str, name: str, function: Any, schemas: list[Any]) -> Parameters:
    if name in _OPERATORS:
        return Parameters(_OPERATORS[name])
    if name == "numpy":  # it has neither a schema nor a signature
        return Parameters("input * force", frozenset({"force"}))
    if _is_dispatched(function):
        return python_parameters(boolean_dispatched[function]["if_true"])
    if inspect.isfunction(function):
        return python_parameters(function)
    if not schemas:
        outline = torch.overrides.get_testing_overrides().get(function)
        found = python_parameters(outline) if outline else Parameters("input")
        return found if "*" in found.text else found._replace(text=f"{found.text} *args")
    positions: dict[int, list[str]] = defaultdict(list)
    keywords, flags, seen = [], set(), set()
    for schema in schemas:
        arguments = sorted(schema.arguments, key=lambda a: owner == "Tensor" and a.name != "self")
        for position, argument in enumerate(arguments):
            word = "input" if argument.name == "self" else argument.name
            if word in seen:
                continue
            seen.add(word)
            if str(argument.type) in ("bool", "Optional[bool]"):
                flags.add(word)
            spellings = [word, *filter(None, [_NUMPY_NAMES.get(word)])]
            if argument.kwarg_only:
                keywords.append("|".join(spellings))
            else:
                positions[position] += spellings
    words = ["|".join(names) for _, names in sorted(positions.items())]
    return Parameters(" ".join([*words, *["*"] * bool(keywords), *keywords]), frozenset(flags))


@cache
def _infos() -> dict[str, list[Any]]:
    """torch's `OpInfo`s, by each of their names."""
    found = defaultdict(list)
    for info in op_db:
        for name in (info.name, *(alias.name for alias in info.aliases)):
            found[name].append(info)
    return found


def _calls_in(name: str) -> Iterator[Call]:
    for info in _infos().get(name, ()):
        supported = info.supported_dtypes("cpu")
        for dtype in [d for d in (torch.float32, torch.int64, torch.complex64) if d in supported][
            :1
        ]:
            for sample in islice(info.sample_inputs("cpu", dtype), _MOST_SAMPLES):
                yield (sample.input, *sample.args), sample.kwargs


def _own_calls(owner: str, name: str) -> Iterator[Call]:
    if name not in _OPERATORS:
        prefix = "" if owner in ("", "Tensor") else f"{owner}."
        yield from _calls_in(prefix + name) if prefix + name in _infos() else ()
        yield from _calls_in(prefix + name[:-1]) if name.endswith("_") else ()


def _calls_of_namesakes(owner: str, name: str) -> Iterator[Call]:
    for other in ("", *(f"{module}." for module in _MODULES)):
        yield from () if name in _OPERATORS else _calls_in(other + name.removesuffix("_"))


def _guessed_calls() -> Iterator[Call]:
    x, y, z, row = floats(4, 4), floats(4, 4), floats(4, 4), floats(4)
    index, mask, image = torch.arange(4), x > 0.5, floats(2, 4, 4, 4)
    guesses: list[tuple[Any, ...]] = [
        (x,),
        (x, y),
        (x, 1),
        (x, 0.5),
        (x, 0, 1),
        (x, y, z),
        ([x, y],),
    ]
    guesses += [(index, index), (index,), (x, (4, 4)), (x, index), (x, 0, index), (x, mask, 0.5)]
    guesses += [(x, 0, index, y), (x, 0.5, 0.5), (x, 0.5, True), (x, row), (x, row, row), (4,)]
    guesses += [(image, 0.5, True), (image, 2), (image, image), (image[None], 2), (image[0], 2)]
    guesses += [(x.to(torch.complex64),), (x, (4, 4), (4, 1)), (x, abs)]
    yield from ((args, {}) for args in guesses)


def _listed_calls(owner: str, name: str) -> Iterator[Call]:
    """For what torch's tests call through a wrapper, or with too few kinds of argument."""
    x, y, row = floats(4, 4), floats(4, 4), floats(4)
    index, mask = torch.arange(4), x > 0.5
    listed: dict[str, list[tuple[Any, ...]]] = {
        "__getitem__": [(x, 1), (x, index), (x, slice(1))],
        "__setitem__": [(x, slice(4), y), (x, index, y)],
        "affine_grid": [(floats(1, 2, 3), (1, 1, 4, 4))],
        "cartesian_prod": [(row, row + 1)],
        "chain_matmul": [(x, y)],
        "embedding": [(index, x), (index, x, None, 0.5)] if owner else [(x, index)],
        "einsum": [("ij,jk->ik", x, y)],
        "from_numpy": [(x.numpy(),)],
        "item": [(floats(),)],
        "is_nonzero": [(floats(),)],
        "lp_pool1d": [(floats(2, 4, 4), 2, 2)],
        "lp_pool2d": [(floats(2, 4, 4), 2, 2)],
        "lp_pool3d": [(floats(2, 4, 4, 4), 2, 2)],
        "polygamma": [(x, 1), (1, x)],
        "range": [(0, 3)],
        "resize": [(x, 2, 8)],
        "meshgrid": [(row, row + 1)],
        "to": [(x, torch.float64)],
        "type": [(x, torch.float64)],
        "where": [(x, mask, y)] if owner else [(mask, x, y)],
    }
    yield from ((args, {}) for args in listed.get(name, ()))
