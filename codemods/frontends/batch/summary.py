"""How a batch ended: as JSON, as a table, and as an exit code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Column, Table
from rich.text import Text

from ...report import wording
from ...report.results import JSON_VERSION
from .store import Record, Store
from .targets import Target

Records = Mapping[Target, Record]
_STYLES = {"clean": "green", "repaired": "green", "failed": "bold red"}


def status_of(record: Record) -> str:
    if record.error:
        return "failed"
    if not record.report["findings"]:
        is_partial = record.report["backwards"]["untraced"] or record.report["errors"]
        return "partial" if is_partial else "clean"
    return "repaired" if record.repairs == len(record.report["findings"]) else "findings"


def _undecided(record: Record) -> int:
    """A record from before there were choices has no such key."""
    return sum(bool(finding.get("choices")) for finding in record.report.get("findings", []))


def exit_code(records: Records) -> int:
    if any(record.error or record.report["errors"] for record in records.values()):
        return 2
    # As with `diff`, a repair that is only in a patch leaves its finding in place.
    findings = (finding for record in records.values() for finding in record.report["findings"])
    return 0 if all(finding["fix"] and finding["fix"]["applied"] for finding in findings) else 1


def batch_json(records: Records, store: Store) -> dict[str, Any]:
    repositories = [
        {
            "repository": target.name,
            "status": status_of(record),
            "error": record.error,
            "commit": record.commit,
            "git_dir": record.git_dir,
            "repairs": record.repairs,
            "choices": _undecided(record),
            "patch": store.patch_path(target) if record.repairs else None,
            "branch": record.plan["branch"] if record.branch_commit else None,
            "branch_commit": record.branch_commit,
            "resumed": record.resumed,
            **{key: record.report.get(key, []) for key in ("findings", "notices", "errors")},
            "backwards": record.report.get("backwards"),
        }
        for target, record in records.items()
    ]
    return {"version": JSON_VERSION, "repositories": repositories}


def batch_table(records: Records) -> Table:
    table = Table(
        Column("repository", overflow="fold"),
        "status",
        *(Column(name, justify="right") for name in ("files", "findings", "repairs", "errors")),
        Column("traced", justify="right"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for target, record in records.items():
        status, section = status_of(record), record.section
        numbers = section["files"], len(section["findings"]), record.repairs, section["errors"]
        table.add_row(
            Text(wording.printable(target.name)),
            Text(status, _STYLES.get(status, "yellow")),
            *("" if record.error else str(number) for number in numbers),
            "{traced}/{total}".format(**calls) if (calls := record.report.get("backwards")) else "",
        )
    return table


def complaints(records: Records) -> list[str]:
    """What went wrong, was cut short or is left to choose in each repository."""
    lines = []
    for target, record in records.items():
        if record.error:
            lines.append(f"error: {target.name}: {record.error}")
        if undecided := _undecided(record):
            lines.append(f"note: {target.name}: {wording.on_choices(undecided)}")
        for notice in record.report.get("notices", []):
            lines.append(f"note: {target.name}: {notice['path']}: {notice['message']}")
        if untraced := record.report.get("backwards", {}).get("untraced"):
            places = [wording.place(call["path"], call["cell"], call["line"]) for call in untraced]
            advice = "`gradmend check --run` there can watch the real program"
            lines.append(f"note: {target.name}: not traced: {wording.first_few(places)}; {advice}")
        for error in record.report.get("errors", []):
            place = wording.place(error["path"], error["cell"], error["line"])
            lines.append(f"error: {target.name}: {place}: {error['message']}")
    return lines


def batch_summary(records: Records, store: Store) -> str:
    patches = sum(bool(record.repairs) for record in records.values())
    parts = [f"{wording.count(patches, 'patch', 'patches')} in {store.folder}"]
    if branches := sum(bool(record.branch_commit) for record in records.values()):
        parts.append(wording.count(branches, "branch", "branches"))
    if undecided := sum(map(_undecided, records.values())):
        parts.append(f"{wording.count(undecided, 'choice')} left to make")
    if resumed := sum(record.resumed for record in records.values()):
        parts.append(f"{resumed} kept from an earlier run")
    if failed := sum(bool(record.error) for record in records.values()):
        parts.append(f"{failed} failed")
    return f"{wording.count(len(records), 'repository', 'repositories')}: {', '.join(parts)}."
