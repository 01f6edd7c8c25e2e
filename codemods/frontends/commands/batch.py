"""`batch`: `diff` over many git repositories."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from ..job import require_rules
from . import flags, output
from .progress import progress_bar

if TYPE_CHECKING:
    from ..batch.mend import BatchPlan
    from ..batch.store import Store
    from ..batch.summary import Records
    from ..batch.targets import Target

_UNFOLDED = 1000  # in a pipe or a log, each repository keeps to one line


@click.command(short_help="Make a patch, or a branch, for each of many repositories.")
@click.argument("repositories", metavar="[REPO]...", nargs=-1)
@click.option(
    "--from",
    "list_files",
    metavar="FILE",
    multiple=True,
    help="Read more repositories from FILE, one a line.",
)
@click.option(
    "-o",
    "--output",
    "folder",
    metavar="FOLDER",
    default="gradmend-batch",
    show_default=True,
    help="Where the patches, the summary and the state for resuming go.",
)
@click.option("--branch", metavar="NAME", help="Also commit each patch on this new branch.")
@click.option("--trust", is_flag=True, help="Let verification execute the code behind URLs.")
@click.option("--restart", is_flag=True, help="Examine again what an earlier run has finished.")
@flags.selection
@flags.output_format("text", "json", "html")
@flags.verification
def batch(**given: Any) -> int:
    """Examine the commit at HEAD of each REPO, a folder or a git URL, and save its verified
    repairs as a patch.

    This never touches a working tree or an index, never pushes, and runs no hook. Run an
    interrupted batch again, and it goes on where it stopped.
    """
    from ..batch.runner import run_batch
    from ..batch.store import Store
    from ..batch.summary import exit_code

    plan = _plan(given)
    targets = _targets(given, plan)
    store = Store(os.path.abspath(given["folder"]))
    store.prepare()
    if given["restart"]:
        for target in targets:
            store.forget(target)
    with progress_bar(at_once=True) as progress:
        records = run_batch(targets, plan, store, given["jobs"] or os.cpu_count() or 1, progress)
    _show(records, store, given["output_format"])
    return exit_code(records)


def _plan(given: dict[str, Any]) -> BatchPlan:
    from ..batch.git import require_branch_name
    from ..batch.mend import BatchPlan

    require_rules([*given["select"], *given["ignore"]])
    if given["branch"] is not None:
        require_branch_name(given["branch"])
    return BatchPlan(
        branch=given["branch"],
        verify=not given["no_verify"],
        allow_unverified=given["allow_unverified"],
        python=given["python"],
        select=given["select"] or None,
        ignore=given["ignore"],
        exclude=list(given["exclude"]),
    )


def _targets(given: dict[str, Any], plan: BatchPlan) -> list[Target]:
    from ..batch.targets import gather

    targets = gather(given["repositories"], given["list_files"])
    if not targets:
        raise click.UsageError("Name at least one repository, as an argument or with --from.")
    urls = [target.name for target in targets if target.is_url]
    if urls and plan.verify and not given["trust"]:
        raise click.UsageError(
            f"Verification executes statements from {urls[0]}. Pass --trust to allow that, "
            "or --no-verify to execute nothing."
        )
    return targets


def _show(records: Records, store: Store, output_format: str) -> None:
    from ...report.html.page import page
    from ..batch import summary

    document = output.json_text(summary.batch_json(records, store))
    store.save_summary(document)
    if output_format == "json":
        output.write_bytes(sys.stdout, document.encode())
    elif output_format == "html":
        output.write_bytes(sys.stdout, page([r.section for r in records.values()]).encode())
    console = output.console_on(sys.stdout if output_format == "text" else sys.stderr)
    if not console.is_terminal:
        console.width = _UNFOLDED
    console.print(summary.batch_table(records))
    for line in [*summary.complaints(records), summary.batch_summary(records, store)]:
        output.say(line)
