"""The one error of this package, and the limits past which a file is refused."""

from __future__ import annotations

from collections.abc import Collection

from ..core.findings import Problem

MEGABYTE = 1_000_000
MAX_CODE_SIZE = 10 * MEGABYTE  # a script, or the code cells of a notebook together
MAX_NOTEBOOK_SIZE = 500 * MEGABYTE  # with its outputs
MAX_DEPTH = 1000  # of the syntax tree: each term of a sum, and each `elif`, is one level


class SourceError(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)  # as the argument, so that it survives pickling
        self.problem = problem

    def __str__(self) -> str:
        return self.problem.message


def check_size(path: str, size: int, limit: int, what: str = "the file") -> None:
    if size > limit:
        message = f"too large: {what} is over the limit of {limit // MEGABYTE} MB"
        raise SourceError(Problem(path, message))


def reason(error: OSError) -> str:
    """The cause in the system's words, fit for the middle of a sentence."""
    text = error.strerror or str(error)
    return text[:1].lower() + text[1:]


def closest_name(name: str, known: Collection[str], cutoff: float = 0.6) -> str | None:
    import difflib

    close = difflib.get_close_matches(name.lower().replace("_", "-"), known, 1, cutoff)
    return close[0] if close else None


def unknown_name(kind: str, name: str, known: Collection[str]) -> str:
    """Says that `name` is no known `kind`, with the likeliest one meant, or else all of them."""
    close = closest_name(name, known)
    hint = f"did you mean {close!r}?" if close else f"the {kind}s are {', '.join(known)}"
    return f"unknown {kind} {name!r}; {hint}"
