"""A total that is also sent backward: split off this step's loss, or reset the total."""

from __future__ import annotations

import ast

from ..core.faults import Lingering, shared_depth
from ..files.project import Project
from ..rewrites.changes import Change, Code, Copy, Insert, Move, Replace, Substitute, Template, Wrap
from ..rewrites.dataflow import path_of, reads, variable_of
from ..rewrites.parsed_file import CannotRewrite, ParsedFile
from .proof.uses import Uses
from .proposals import Attempts, Proposal, attempt, file_at, in_frame

_TOTAL_WORDS = "total running epoch sum cum cumul cumulative acc accum accumulated".split()
_NOT_A_SUM = "the total is not built by plain additions in the function that calls `backward()`"


class Total:
    """The statements around a total, in the function that adds to it."""

    def __init__(self, project: Project, fault: Lingering) -> None:
        assert fault.backward
        depth = shared_depth(fault.used.stack, fault.backward.stack)
        file = self.file = file_at(project, fault.used.span)
        self.backward = file.node(in_frame(fault.backward, depth))
        self.sending = file.statement(in_frame(fault.backward, depth))
        self.scope = file.function(self.sending)
        first = file.statement(fault.used.span)
        target = _added_to(first)
        if target is None or file.function(first) is not self.scope:
            raise CannotRewrite(_NOT_A_SUM)
        self.target, self.name = target, ast.unparse(target)
        self.first, self.top = file.siblings([first, self.sending])
        block = file.block(self.first)
        stretch = block[block.index(self.first) : block.index(self.top) + 1]
        self.additions = [
            s
            for top in stretch
            for s in ast.walk(top)
            if isinstance(s, ast.stmt) and self.assigns(s) and s.lineno <= self.sending.lineno
        ]
        self.is_direct = self.first is first and self.top is self.sending

    def is_named_by(self, node: ast.expr) -> bool:
        return type(node) is type(self.target) and ast.unparse(node) == self.name

    def assigns(self, node: ast.AST) -> bool:
        targets = [node.target] if isinstance(node, ast.AugAssign) else getattr(node, "targets", [])
        return isinstance(node, ast.stmt) and any(map(self.is_named_by, targets))

    def mentions(self, within: ast.AST) -> list[ast.expr]:
        return [
            node
            for node in ast.walk(within)
            if isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
            and isinstance(node.ctx, ast.Load)
            and self.is_named_by(node)
        ]

    def starts(self) -> list[ast.Assign]:
        """The assignments that give it a value of which it is no part."""
        scope = self.scope if self.name.isidentifier() else self.file.tree
        return sorted(
            (
                s
                for s in ast.walk(scope)
                if isinstance(s, ast.Assign) and self.assigns(s) and not self.mentions(s.value)
            ),
            key=lambda statement: statement.lineno,
        )

    def reports(self) -> list[ast.expr]:
        """Where it is read for another purpose than to add to it or to send it backward."""
        own = (self.sending, *self.additions)
        is_global = any(self.name in getattr(n, "names", ()) for n in ast.walk(self.scope))
        is_local = self.name.isidentifier() and not is_global
        nodes = ast.walk(self.scope if is_local else self.file.tree)
        read = (node for node in nodes if isinstance(node, ast.expr) and self.is_read_by(node))
        return [node for node in read if self.file.statement(node) not in own]

    def is_read_by(self, node: ast.expr) -> bool:
        """An attribute may be read through any name of its object."""
        is_same = getattr(node, "attr", None) == getattr(self.target, "attr", "")
        is_load = isinstance(getattr(node, "ctx", None), ast.Load)
        return is_load and (is_same or self.is_named_by(node))


def _added_to(statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, ast.AugAssign):
        return statement.target
    return statement.targets[0] if isinstance(statement, ast.Assign) else None


def propose(project: Project, fault: Lingering) -> Attempts:
    """For a total that is built in another function than the backward's."""
    if fault.backward:
        yield from attempt(_reset_in_callee, project, fault)
        yield CannotRewrite(_NOT_A_SUM)


def split(project: Project, fault: Lingering) -> Attempts:
    for as_float in (True, False):
        yield from attempt(_proven_split, project, fault, as_float)


def _proven_split(project: Project, fault: Lingering, as_float: bool) -> Proposal:
    total = Total(project, fault)
    proposal = _split(total, as_float)
    if as_float:
        sent = tuple(map(total.file.span, total.mentions(total.backward)))
        additions = [total.file.span(statement) for statement in total.additions]
        Uses(project, fault, additions, fault.reach, gone=sent).allow_cut(as_float=True)
    return proposal


def reset(project: Project, fault: Lingering) -> Attempts:
    yield from attempt(_reset, Total(project, fault))


def _term(total: Total, statement: ast.stmt) -> tuple[ast.expr, Code]:
    """The narrowest node that has the `term` of `total = total + term`, and the term itself."""
    match statement:
        case ast.AugAssign(op=ast.Add(), value=value):
            return value, Copy(total.file, value)
        case ast.AugAssign(op=ast.Sub(), value=value):
            return total.target, Template("-TERM", TERM=Copy(total.file, value))
        case ast.Assign(value=value):
            first = value
            while isinstance(first, ast.BinOp) and isinstance(first.op, ast.Add | ast.Sub):
                if isinstance(first.op, ast.Add) and total.is_named_by(first.left):
                    rest = Copy(total.file, value, [Substitute(total.file, first, first.right)])
                    return first.right if first is value else value, rest
                first = first.left
    raise CannotRewrite(_NOT_A_SUM)


def _split(total: Total, as_float: bool) -> Proposal:
    file, additions, mentions = total.file, total.additions, total.mentions(total.backward)
    if not mentions or total.top is not total.sending:
        raise CannotRewrite(_NOT_A_SUM)
    is_flat = all(statement in file.block(total.first) for statement in additions)
    terms = [_term(total, statement) for statement in additions]
    cut = "VALUE.item()" if as_float else "VALUE.detach()"
    changes: list[Change] = []
    if (
        is_flat
        and len(terms) == 1
        and isinstance(only := terms[0][0], ast.Name)
        and only is not total.target
    ):
        loss = only.id
        changes.append(Wrap(file, only, Template(cut)))
    else:
        loss = _name_for_one_loss(total)
        if not is_flat:
            changes.append(Insert(file, total.first, [Template("LOSS = 0", LOSS=loss)]))
        for statement, (_, term) in zip(additions, terms, strict=True):
            text = "LOSS += TERM" if changes else "LOSS = TERM"
            changes.append(Replace(file, statement, [Template(text, LOSS=loss, TERM=term)]))
        number = Template(cut, VALUE=loss)
        adding = Template("TOTAL += NUMBER", TOTAL=Copy(file, total.target), NUMBER=number)
        changes.append(Insert(file, additions[-1] if is_flat else total.sending, [adding], True))
    changes += [Substitute(file, mention, loss) for mention in mentions]
    description = (
        f"Call `backward()` on this step's loss alone, and keep `{total.name}` for the log."
    )
    return Proposal(description, "split", changes, makes_numbers=as_float)


def _name_for_one_loss(total: Total) -> str:
    last = path_of(total.target).strip('"]').rpartition('"')[2].rpartition(".")[2]
    words = [word for word in last.split("_") if word not in _TOTAL_WORDS and word.isidentifier()]
    short = "_".join(words) or (last if last.isidentifier() else "loss")
    return total.file.fresh_name(short if "loss" in short else f"{short}_loss", f"step_{short}")


def _reset(total: Total) -> Proposal:
    file = total.file
    starts = total.starts()
    earlier = [statement for statement in starts if statement.lineno < total.first.lineno]
    if not starts:
        raise CannotRewrite(f"nothing in sight gives `{total.name}` a value to start from")
    start = (earlier or starts)[-1]
    is_own = file.function(start) is total.scope
    is_in_reach = is_own or set(map(variable_of, reads(start.value))) <= {"torch", "self"}
    if not (_is_zero(start.value) and is_in_reach):
        raise CannotRewrite(f"`{total.name}` does not start from a plain zero to go back to")
    zeroing = _zeroing(file, total.target, start.value)
    description = (
        f"Start `{total.name}` afresh for each backward, which must not include earlier losses."
    )
    flush = file.parent(total.sending)
    if isinstance(total.top, ast.If) and isinstance(flush, ast.If) and _is_occasional(total):
        block = file.block(total.sending)
        last = block[-2] if isinstance(block[-1], ast.Break | ast.Continue) else block[-1]
        return Proposal(description, "reset", [Insert(file, last, [zeroing], after=True)])
    between = [
        n for n in total.mentions(total.scope) if start.lineno < n.lineno < total.first.lineno
    ]
    adds_between = any(
        total.assigns(s) and start.lineno < s.lineno < total.first.lineno
        for s in ast.walk(total.scope)
        if isinstance(s, ast.stmt)
    )
    is_alone = len(start.targets) == 1 and len(file.block(start)) > 1
    may_move = is_own and is_alone and not (between or adds_between)
    line = Move(file, start) if may_move else zeroing
    return Proposal(description, "reset", [Insert(file, total.first, [line])])


def _zeroing(file: ParsedFile, total: ast.expr, zero: ast.expr) -> Template:
    return Template("TOTAL = ZERO", TOTAL=Copy(file, total), ZERO=Copy(file, zero))


def _reset_in_callee(project: Project, fault: Lingering) -> Proposal | None:
    """A method returns its sum as the loss, from an attribute that only `__init__` zeroes."""
    file = file_at(project, fault.used.span)
    adding = file.statement(fault.used.span)
    target, method = _added_to(adding), file.function(adding)
    if not isinstance(target, ast.Attribute) or not isinstance(method, ast.FunctionDef):
        return None
    mentions = (n for n in ast.walk(file.tree) if getattr(n, "attr", "") == target.attr)
    match [file.parent(node) for node in mentions if not file.encloses(method, node)]:
        case [ast.Assign(value=zero)] if _is_zero(zero) and not reads(zero):
            name = path_of(target)
            first = next(s for s in method.body if name in reads(s))
            change = Insert(file, first, [_zeroing(file, target, zero)])
            description = (
                f"Start `{name}` afresh for each backward, which must not include earlier losses."
            )
            return Proposal(description, "reset", [change])
    return None


def _is_occasional(total: Total) -> bool:
    """The total grows in every turn, and is sent backward only in some."""
    return not isinstance(total.first, ast.For | ast.While) and not getattr(
        total.top, "orelse", None
    )


def _is_zero(value: ast.expr) -> bool:
    if isinstance(value, ast.Call):
        name = value.func.attr if isinstance(value.func, ast.Attribute) else ""
        if name in ("to", "cuda", "float") and isinstance(value.func, ast.Attribute):
            return _is_zero(value.func.value)
        return "zeros" in name or (bool(value.args) and _is_zero(value.args[0]))
    if isinstance(value, ast.List):
        return all(map(_is_zero, value.elts))
    return isinstance(value, ast.Constant) and value.value == 0
