"""`[tool.gradmend]` in the nearest `pyproject.toml`.

Settings come with the code that is scanned, so they never name anything to execute.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.findings import SetupError
from ..files.errors import reason, unknown_name
from ..files.paths import ancestors
from ..files.patterns import Patterns

KEYS = ("select", "ignore", "exclude", "per-file-ignores")
_COMMAND_LINE_ONLY = ("run", "python", "allow-unverified", "no-verify", "trust", "allow-network")


class Settings(NamedTuple):
    path: str | None = None  # the file that they come from
    select: frozenset[str] | None = None  # None stands for every rule
    ignore: frozenset[str] = frozenset()
    exclude: Patterns | None = None
    per_file_ignores: tuple[tuple[Patterns, frozenset[str]], ...] = ()

    def selects(self, rule: str, path: str) -> bool:
        return (self.select is None or rule in self.select) and not self.ignores(rule, path)

    def ignores(self, rule: str, path: str) -> bool:
        return rule in self.ignore or any(
            rule in rules and patterns.match(path) for patterns, rules in self.per_file_ignores
        )


class SettingsFinder:
    def __init__(self, rule_names: Iterable[str]) -> None:
        self._rule_names = list(rule_names)
        self._by_folder: dict[str, Settings] = {}

    def for_path(self, path: str) -> Settings:
        """Those of the nearest file above `path` that has the table, within its git repository."""
        passed, settings = [], Settings()
        for folder in ancestors(os.path.dirname(os.path.abspath(path))):
            passed.append(folder)
            if found := self._by_folder.get(folder) or self._read(folder):
                settings = found
                break
            if os.path.exists(os.path.join(folder, ".git")):
                break
        self._by_folder.update(dict.fromkeys(passed, settings))
        return settings

    def _read(self, folder: str) -> Settings | None:
        path = os.path.join(folder, "pyproject.toml")
        if not os.path.isfile(path):
            return None
        try:
            table = _load_table(path)
            return None if table is None else _settings(table, path, self._rule_names)
        except SetupError as error:
            raise SetupError(f"{path}: {error}") from None


def _load_table(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise SetupError(f"cannot read it: {reason(error)}") from None
    # Without the word it is not ours to judge. Dropping null bytes finds it in UTF-16 too.
    if b"gradmend" not in data.replace(b"\0", b"").lower():
        return None
    import tomllib

    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise SetupError("it is not encoded in UTF-8, as TOML must be") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"not valid TOML: {error}") from None
    for header in ("", "tool.", "tools."):
        table = document.get(header[:-1]) if header else document
        for key in table if isinstance(table, dict) else ():
            if key.lower() == "gradmend" and header + key != "tool.gradmend":
                raise SetupError(f"[{header}{key}] is not read; did you mean [tool.gradmend]?")
    tools = document.get("tool")
    return tools.get("gradmend") if isinstance(tools, dict) else None


def _settings(table: Any, path: str, rule_names: Sequence[str]) -> Settings:
    if not isinstance(table, Mapping):
        raise SetupError("tool.gradmend must be a table, written [tool.gradmend]")
    for key in table:
        if key in _COMMAND_LINE_ONLY:
            raise SetupError(
                f"[tool.gradmend] cannot set {key!r}: give --{key} on the command line"
            )
        if key not in KEYS:
            raise SetupError(f"[tool.gradmend]: {unknown_name('key', key, KEYS)}")

    def rules(key: str, value: Any) -> frozenset[str]:
        for name in _strings(key, value):
            if name not in rule_names:
                raise SetupError(f"{key}: {unknown_name('rule', name, rule_names)}")
        return frozenset(value)

    def patterns(key: str, value: Any) -> Patterns:
        lines = [line[1:] if line.startswith("./") else line for line in _strings(key, value)]
        # As the names of files are decoded, also in a locale that is not UTF-8.
        compiled = Patterns(os.path.dirname(path), [os.fsdecode(line.encode()) for line in lines])
        if compiled.invalid:
            raise SetupError(f"{key}: {compiled.invalid[0]!r} is not a valid pattern")
        return compiled

    per_file = table.get("per-file-ignores", {})
    if not isinstance(per_file, Mapping):
        raise SetupError('per-file-ignores must be a table, such as { "old/" = ["loss-total"] }')
    return Settings(
        path,
        rules("select", table["select"]) if "select" in table else None,
        rules("ignore", table.get("ignore", [])),
        patterns("exclude", table["exclude"]) if "exclude" in table else None,
        tuple(
            (patterns("per-file-ignores", [key]), rules(f'per-file-ignores."{key}"', names))
            for key, names in per_file.items()
        ),
    )


def _strings(key: str, value: Any) -> list[str]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    example = f', such as ["{value}"]' if isinstance(value, str) else ""
    raise SetupError(f"{key} must be a list of strings{example}")
