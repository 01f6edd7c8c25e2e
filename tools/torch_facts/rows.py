"""From many calls of one subject to its row: the options that matter, and the facts under each."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import torch

from codemods.torchspec.table import OWN, Facts, Given, Signature, token

from .measuring import copies, measure, tensors_in
from .subjects import LEFT_OUT, Arguments, Spread, Subject

_TENSOR, _OTHER = Given.TENSOR.value, Given.OTHER.value
_KEPT = object()  # in place of a value: the sample's own tensor
_RATES = ("p", "dropout", "dropout_p")
# Values to try beside those in torch's samples.
_VALUES: dict[str, list[Any]] = {
    "dim": [0],
    "reduction": ["mean", "sum", "none", "batchmean"],
    "rounding_mode": ["floor", "trunc"],
    **{name: [0.0, 0.5] for name in _RATES},
}
_MOST_SAMPLES = 10  # that are varied
_MOST_OTHERS = 12  # that are run as they are
_MOST_NODES = 8


def row_of(subject: Subject) -> dict[str, Any] | None:
    """None if no call works."""
    samples, others = _samples(subject)
    if not samples:
        return None
    values = _values(subject, samples)
    options, numbers = [], []
    for name, choices in values.items():
        changed = [
            (before, after, choice)
            for sample, before in samples
            for choice, value in choices.items()
            if choice != _token(name, sample.get(name)) and value is not _KEPT
            if (after := measure(subject, _with(sample, {name: value}))) is not None
        ]
        if any(_essence(a, name) != _essence(b, name) for a, b, _ in changed):
            options.append(name)
        if _TENSOR in choices and any(choice == _OTHER for *_, choice in changed):
            numbers.append(name)
    if "training" in values and "training" not in options and {*options} & {*_RATES}:
        options.append("training")  # it has no effect where a sample's rate of dropout is 0
    calls = [*others, *(call for one, _ in samples for call in _variations(one, options, values))]
    row = {
        "signature": subject.parameters.text,
        "constructor": subject.constructor.text,
        "attribute": subject.is_attribute,
        "lists": sorted(
            {name for sample, _ in samples for name in sample if _is_list(sample[name])}
        ),
        "numbers": numbers,
        "options": options,
        "cases": _cases(subject, calls, options),
    }
    return {key: value for key, value in row.items() if value}


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(tensors_in(value))


def _token(name: str, value: Any) -> str:
    if tensors_in(value):
        return _TENSOR
    found = token(value)
    return _OTHER if found == "0" and name not in _RATES else found


def _with(sample: Arguments, changes: Arguments) -> Arguments:
    changed = sample | {name: value for name, value in changes.items() if value is not _KEPT}
    return {name: value for name, value in changed.items() if value is not None}


def _samples(subject: Subject) -> tuple[list[tuple[Arguments, Facts]], list[Arguments]]:
    """A few calls that work and between them use each kind of argument; and some others."""
    for group in (*subject.samples, subject.guesses):
        torch.default_generator.manual_seed(0)
        random.seed(0)
        chosen: list[tuple[Arguments, Facts]] = []
        covered: set[tuple[str, str]] = set()
        try:
            samples = sorted(filter(_is_fit, group()), key=_oddness)
        except NotImplementedError:
            continue
        for sample in samples:
            kinds = {(name, _token(name, value)) for name, value in sample.items()}
            is_new = not chosen or (group is not subject.guesses and not kinds <= covered)
            if is_new and len(chosen) < _MOST_SAMPLES and (facts := measure(subject, sample)):
                chosen.append((copies(sample), facts))
                covered |= kinds
        # An odd shape has facts of its own: the sum of a vector over its dimension is a scalar.
        ordinary = [one for one in chosen if not _oddness(one[0])]
        others = [one for one in samples if not _oddness(one) and group is not subject.guesses]
        if chosen:
            return ordinary or chosen, others[:: len(others) // _MOST_OTHERS + 1]
    return [], []


def _is_fit(sample: Arguments) -> bool:
    tensors = tensors_in(list(sample.values()))
    return all(tensor.layout is torch.strided and tensor.numel() for tensor in tensors)


def _oddness(sample: Arguments) -> int:
    tensors = tensors_in(list(sample.values()))
    if not tensors:
        return 0
    first = tensors[0]
    return 2 * (first.ndim == 0) + (first.ndim == 1 or first.numel() == 1)


def _values(subject: Subject, samples: list[tuple[Arguments, Facts]]) -> dict[str, dict[str, Any]]:
    """For each parameter, one value of each kind."""
    flags = subject.parameters.flags | subject.constructor.flags
    signatures = [Signature(one.text) for one in (subject.constructor, subject.parameters)]
    names = [name for signature in signatures for name in signature.names.values()]
    found: dict[str, dict[str, Any]] = {}
    for name in dict.fromkeys([*names, *sorted(flags & {"training"})]):
        seen = [sample[name] for sample, _ in samples if name in sample]
        if name in LEFT_OUT or name == "dtype" or any(isinstance(one, Spread) for one in seen):
            continue
        choices = found[name] = {"": None}
        is_tensor = any(isinstance(one, torch.Tensor) for one in seen)
        listed = [True, False] if name in flags else [*_VALUES.get(name, ()), *seen]
        for value in [*listed, *[0.5] * is_tensor]:
            choices.setdefault(_token(name, value), _KEPT if tensors_in(value) else value)
    return found


def _essence(facts: Facts, name: str) -> Facts:
    """The facts but for those that follow from there being a tensor under this name, or none."""

    def others(names: Iterable[Any]) -> list[Any]:
        return [one for one in names if one not in (name, OWN)]

    saves = {key: (bool(saved), others(saved)) for key, saved in facts.saves.items() if key != name}
    return facts._replace(
        saves={key: [is_saving, *saved] for key, (is_saving, saved) in saves.items()},
        result=_length_aside(facts.result),
        ignores=others(facts.ignores),
        refuses=others(facts.refuses),
        writes=others(facts.writes),
        elementwise=False,
        nodes=(),
    )


def _length_aside(result: Any) -> Any:
    return result[:2] if isinstance(result, list) else result


def _variations(
    sample: Arguments, options: list[str], values: dict[str, dict[str, Any]]
) -> Iterator[Arguments]:
    for choices in product(*(values[name].values() for name in options)):
        yield _with(sample, dict(zip(options, choices, strict=True)))


def _cases(subject: Subject, calls: list[Arguments], options: list[str]) -> list[list[Any]]:
    """Each distinct outcome, followed by the values of the options that give it."""
    seen: dict[tuple[str, ...], list[Facts]] = defaultdict(list)
    for call in calls:
        facts = measure(subject, call)
        if facts is not None:
            seen[tuple(_token(name, call.get(name)) for name in options)].append(facts)
    cases: dict[str, list[Any]] = {}
    for key in sorted(seen, key=lambda key: (sum(map(bool, key)), -key.count(_TENSOR), key)):
        facts = _merged(subject, seen[key])
        usual = Facts()._asdict()
        written = {k: v for k, v in facts._asdict().items() if v and v != usual[k]}
        cases.setdefault(repr(written), [written]).extend([key] if options else [])
    return list(cases.values())


def _merged(subject: Subject, seen: list[Facts]) -> Facts:
    """What any of the calls saves, writes or draws; what all of them share or give."""

    def union(lists: Iterable[Iterable[Any]]) -> list[Any]:
        return sorted({item for items in lists for item in items}, key=str)

    saves = {}
    for name in union(facts.saves for facts in seen):
        saved = union(facts.saves.get(name, ()) for facts in seen)
        saves[name] = [one for one in saved if one != OWN] or saved
    commonest = Counter(repr(facts.result) for facts in seen).most_common(1)[0][0]
    typical = next(facts for facts in seen if repr(facts.result) == commonest)
    several = subject.gives_several and isinstance(typical.result, list)
    return typical._replace(
        saves=saves,
        result=typical.result[0] if several else typical.result,
        several=several,
        views=typical.views if all(facts.views for facts in seen) else "",
        same=all(facts.same for facts in seen),
        writes=union(facts.writes for facts in seen),
        draws=any(facts.draws for facts in seen),
        creates=subject.is_factory and not saves,
        scalar=all(facts.scalar for facts in seen),
        elementwise=all(facts.elementwise for facts in seen),
        ignores=[name for name in union(facts.ignores for facts in seen) if name not in saves],
        refuses=[name for name in union(facts.refuses for facts in seen) if name not in saves],
        nodes=typical.nodes[-_MOST_NODES:],
    )
