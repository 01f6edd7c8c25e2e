"""`rule`: list the rules, or explain one."""

from __future__ import annotations

import sys

import click

from ..job import require_rules
from .output import console_on


@click.command(short_help="List the rules, or explain one.")
@click.argument("name", required=False)
def rule(name: str | None) -> None:
    """List the rules, or explain the one called NAME."""
    from ...rules import RULES

    if name is None:
        width = max(map(len, RULES))
        for each in RULES.values():
            click.echo(f"{each.name:{width}}  {each.severity:7}  {each.summary}")
        return
    require_rules([name])
    chosen = RULES[name]
    text = f"# {name} ({chosen.severity})\n\n{chosen.summary}\n\n{chosen.explanation.strip()}"
    if sys.stdout.isatty():
        from rich.markdown import Markdown

        console_on(sys.stdout).print(Markdown(text, code_theme="ansi_dark"))
    else:
        click.echo(text)
