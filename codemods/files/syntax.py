"""The running Python's own parser."""

from __future__ import annotations

import ast
import warnings


def parse_quietly(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the user's escapes, which are not our business
        return ast.parse(text)


def is_valid(text: str) -> bool:
    try:
        parse_quietly(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
