"""Gives a fake the shape and dtype that the layer or the operation which meets it will take."""

from __future__ import annotations

import inspect
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import nn

from .fakes import SIZE, Fake, settled
from .state import leave, replaced, state, unwatched, within

_MOST_TRIES = 60
_TAKING_INDICES = """cross_entropy nll_loss gather scatter scatter_ scatter_add
    scatter_add_ index_select index_add index_add_ take_along_dim multi_margin_loss getitem setitem
    __getitem__ __setitem__ eq ne __eq__""".split()
# These broadcast, so they do not settle a shape.
_ELEMENTWISE = """add sub mul div truediv pow rsub rdiv radd rmul rtruediv rpow iadd isub imul
    itruediv lt le gt ge eq ne""".split()
_RECURRENT = (nn.RNNBase, nn.MultiheadAttention)


class Form(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype


class Guess(NamedTuple):
    """What no single layer settles."""

    side: int = 32  # of an image, or the length of a signal
    rank: int = 2  # of what a linear layer takes. It also picks the form of tokens
    rows: int = 0  # in place of the size of a batch
    length: int = SIZE  # of a sequence


class Deductions:
    def __init__(self) -> None:
        self.guess = Guess()
        self.asked: set[str] = set()  # the fields of the guess that have mattered
        self.pinned: list[Fake] = []  # while a guess is on trial


deductions = Deductions()


def data(fake: Fake, form: Form) -> torch.Tensor:
    """Between 0 and 1, which suits a pixel, a probability and a label alike."""
    if fake.is_tracked:
        leave("a part of the model")
    state.has_guessed = True
    with unwatched():
        if state.is_meta:
            return torch.empty(form.shape, dtype=form.dtype, device="meta")
        numbers = torch.rand(form.shape, generator=torch.Generator().manual_seed(fake.seed))
        return (numbers if form.dtype.is_floating_point else numbers.round()).to(form.dtype)


def pin(fake: Fake, tensor: torch.Tensor) -> torch.Tensor:
    fake.tensor = tensor
    if state.is_trying:
        deductions.pinned.append(fake)
    return tensor


def _asked(field: str) -> int:
    deductions.asked.add(field)
    value: int = getattr(deductions.guess, field)
    return value


def _rows(fake: Fake) -> int:
    return deductions.guess.rows or fake.length


def _tokens(batch: int) -> Form:
    return Form(
        {1: (batch, 1), 2: (batch, deductions.guess.length), 3: (batch,)}[_asked("rank")],
        torch.long,
    )


def _input_of(layer: Any, fake: Fake) -> Form | None:
    """What one of torch's own layers takes, where it says."""
    weight = next(layer.parameters(recurse=False), None)
    dtype = torch.get_default_dtype() if weight is None else weight.dtype
    batch = _rows(fake)
    if isinstance(layer, (nn.Embedding, nn.EmbeddingBag)):
        return _tokens(batch)
    if isinstance(layer, nn.modules.conv._ConvNd):
        sides = (_asked("side") + fake.margin,) * len(layer.kernel_size)
        return Form((batch, layer.in_channels, *sides), dtype)
    if isinstance(layer, (nn.BatchNorm2d, nn.InstanceNorm2d)):
        return Form((batch, layer.num_features, _asked("side"), _asked("side")), dtype)
    sizes = ("in_features", "input_size", "embed_dim", "num_features", "normalized_shape")
    size = next((vars(layer)[name] for name in sizes if name in vars(layer)), None)
    if size is None:
        return None
    if isinstance(layer, _RECURRENT):
        leading: tuple[int, ...] = (
            (batch, deductions.guess.length)
            if layer.batch_first
            else (deductions.guess.length, batch)
        )
    else:
        leading = {1: (), 2: (batch,), 3: (batch, deductions.guess.length)}[_asked("rank")]
    return Form((*leading, *(size if isinstance(size, tuple) else [size])), dtype)


def _forms(name: str, like: torch.Tensor, batch: int) -> Iterator[Form | int]:
    """What may go with the tensor `like`, likeliest first."""
    shape = tuple(like.shape)
    dtype = like.dtype if like.is_floating_point() else torch.get_default_dtype()
    labels = [shape[:1] + shape[2:], (*shape[:1], 1), shape[:-1], (*shape[:-1], 1), shape]
    indices = [Form(one, torch.long) for one in labels]
    if name == "embedding":
        yield _tokens(batch)
    if name in _TAKING_INDICES:
        yield from indices[::-1] if name.strip("_") in _ELEMENTWISE else indices
    if name.startswith(("linear", "conv")):
        sides = (_asked("side"),) * (len(shape) - 2) if len(shape) > 2 else ()
        yield Form((batch, *shape[1:2], *sides), dtype)
    yield Form(shape, like.dtype)
    yield from (Form(shape, dtype), Form(shape, torch.bool), *indices)
    for other in (shape[:1], shape[-1:] * 2, (batch, *shape[:1]), shape[:-2] + shape[:-3:-1]):
        yield Form(other, dtype)
    yield from (Form(shape[:1], torch.bool), SIZE, 1)


def meet(function: Callable[..., Any], args: Any, kwargs: Any, like: torch.Tensor) -> Any:
    """Calls an operation that has both tensors and fakes, with the first data that it accepts."""
    name = getattr(function, "__name__", "")
    fakes = list({id(fake): fake for fake in within((args, kwargs), Fake)}.values())
    if any(fake.is_tracked for fake in fakes):
        leave("a part of the model")
    forms = list(dict.fromkeys(_forms(name, like, _rows(fakes[0]))))
    alike = ((form,) * len(fakes) for form in forms)
    mixed = itertools.product(forms, repeat=len(fakes)) if 1 < len(fakes) < 4 else ()
    is_elementwise = name.strip("_") in _ELEMENTWISE
    errors, misfits = [], len(state.misfits)
    for chosen in itertools.islice(itertools.chain(alike, mixed), _MOST_TRIES):
        values = {id(f): _value(f, chosen[k], is_elementwise) for k, f in enumerate(fakes)}
        given = replaced((args, kwargs), Fake, lambda fake, values=values: values[id(fake)])
        try:
            result = function(*given[0], **given[1])
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            errors.append(str(error))
            continue
        del state.misfits[misfits:]
        for fake in () if is_elementwise else fakes:
            if isinstance(values[id(fake)], torch.Tensor):
                pin(fake, values[id(fake)])
        return result
    raise RuntimeError(errors[0])


def _value(fake: Fake, form: Form | int, is_elementwise: bool) -> Any:
    if fake.is_number:
        return fake.number if is_elementwise else operator.index(fake)
    if isinstance(form, int):
        return operator.index(fake) if form == SIZE else form
    return data(fake, form)


def feed(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The arguments for one of torch's own layers."""
    for fake in args[:3] if isinstance(layer, nn.MultiheadAttention) else args[:1]:
        is_open = isinstance(fake, Fake) and fake.tensor is None
        if is_open and (form := _input_of(layer, fake)):
            pin(fake, data(fake, form))
    signature = inspect.signature(layer.forward)
    bound = signature.bind(*settled(args), **settled(kwargs))
    for name, value in bound.arguments.items():
        fakes = list(within([value], Fake))
        if fakes and signature.parameters[name].default is None:  # a first state, or a mask
            if any(fake.is_tracked for fake in fakes):
                leave("a part of the model")
            bound.arguments[name] = None
    return bound.args, bound.kwargs
