"""gradmend as a libcst codemod: `python -m libcst.tool codemod -x gradmend.codemod.FixCommand`."""

from __future__ import annotations

import argparse
import os

import libcst
from libcst.codemod import CodemodCommand, CodemodContext

from .core.findings import SetupError
from .engine.options import Options
from .frontends.job import Job
from .report import wording

__all__ = ["FixCommand"]


class FixCommand(CodemodCommand):
    DESCRIPTION = "Repairs autograd graph bugs in PyTorch code, and verifies each under torch."

    @staticmethod
    def add_args(arg_parser: argparse.ArgumentParser) -> None:
        arg_parser.add_argument(
            "--no-verify", dest="verify", action="store_false", help="do not run the repairs first"
        )
        arg_parser.add_argument(
            "--allow-unverified", action="store_true", help="also take inconclusive repairs"
        )

    def __init__(
        self, context: CodemodContext, verify: bool = True, allow_unverified: bool = False
    ) -> None:
        super().__init__(context)
        self.verify = verify
        self.allow_unverified = allow_unverified

    def transform_module_impl(self, tree: libcst.Module) -> libcst.Module:
        # libcst runs files in parallel itself, and writes only the one that it hands over.
        options = Options(verify=self.verify, allow_unverified=self.allow_unverified, jobs=1)
        path = os.path.abspath(self.context.filename or "<stdin>")
        outcome, repaired = Job("fix", options).fix_bytes(path, tree.bytes)
        if problems := outcome.report.problems:
            message = "; ".join(f"{outcome.shown(p.path)}: {p.message}" for p in problems)
            raise SetupError(wording.printable(message))
        for finding in outcome.findings:
            if not outcome.applied(finding):
                at = outcome.region(finding.span)
                place = wording.place(at.path, at.cell, at.line)
                self.warn(f"{place}: {finding.rule} is not repaired: {finding.message}")
                if finding.choices:
                    self.warn(f"{place}: {wording.ON_A_CHOICE}")
        for notice in outcome.report.notices:
            self.warn(f"{outcome.shown(notice.path)}: {notice.message}")
        return libcst.parse_module(repaired) if outcome.written else tree

    def warn(self, warning: str) -> None:
        super().warn(wording.printable(warning))
