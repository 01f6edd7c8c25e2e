"""Patches that are one slip away from a right repair. Many are wrong, and some do no harm.

They are made from the text alone, with no knowledge of what the checks look at. Each has the effect
that a repair of its form would declare.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from gradmend.core.faults import Fault, Reuse
from gradmend.core.findings import Edit, Effect, Repair
from gradmend.engine.patches import composed
from gradmend.files.project import Project
from patch_sites import Text, cut_value, names_in

Edits = tuple[Edit, ...]


def mutants(project: Project, fault: Fault, repair: Repair) -> Iterator[Repair]:
    """Each has the kind of its slip for a description."""
    slips = _Slips(project, fault, repair)
    effect = repair.effect
    kinds: list[tuple[str, Effect, Iterator[Edits]]] = [
        ("patch halved", effect, slips.halved()),
        ("cut doubled" if effect == "cut" else "cut added", effect, slips.with_another_cut()),
        ("statement moved", effect, slips.displaced()),
    ]
    if effect == "cut":
        kinds += [
            ("cut moved", "cut", slips.cut_instead()),
            ("move for detach", "recompute", slips.move_instead()),
            ("reset for detach", "reset", slips.reset_instead()),
            ("retain for detach", "retain", slips.retain_instead()),
        ]
    elif effect == "reconnect":
        kinds += [
            ("uncut moved", effect, slips.uncut(())),
            ("uncut doubled", effect, slips.uncut(repair.edits)),
        ]
    else:
        name = {"recompute": "move"}.get(effect, effect)
        kinds.append((f"detach for {name}", "cut", slips.cut_instead()))
    for kind, declared, patches in kinds:
        for edits in patches:
            numbers = any("item()" in edit.text or "float(" in edit.text for edit in edits)
            yield Repair(kind, declared, edits, makes_numbers=numbers, reading=repair.reading)


class _Slips:
    def __init__(self, project: Project, fault: Fault, repair: Repair) -> None:
        self._project, self._fault, self._repair = project, fault, repair
        self._old = self._texts(())
        self._new = self._texts(repair.edits)

    def _texts(self, edits: Edits) -> list[Text]:
        spans = [span for place in self._fault.places for span in place.spans if span.is_in_file]
        paths = sorted({span.path for span in spans} | {edit.path for edit in edits})
        return [Text(self._project, path, edits, spans) for path in paths]

    def _then(self, *edits: Edit) -> Edits:
        """The repair, and after it these edits of the repaired text."""
        return composed(self._project, self._repair.edits, edits)

    def halved(self) -> Iterator[Edits]:
        cuts = [(text, call) for text in self._new for call in text.added_cuts()]
        statements = [(text, one) for text in self._new for one in text.added_statements()]
        for text, call in cuts:
            value = text.code(cut_value(call))
            if len(cuts) > 1:
                yield self._then(text.replace(call, f"({value})"))
        for text, statement in statements:
            if len(statements) > 1:
                yield self._then(text.remove(statement))
            # Of state in several parts, only the first or only the others.
            for node in ast.walk(statement):
                if isinstance(node, ast.GeneratorExp | ast.ListComp):
                    part, parts = map(
                        text.code, (node.generators[0].target, node.generators[0].iter)
                    )
                    for test in ("is", "is not"):
                        half = f"({text.code(node.elt)}) if {part} {test} {parts}[0] else {part}"
                        yield self._then(text.replace(node.elt, half))
        if not cuts and len(edits := self._repair.edits) > 1:
            yield from (tuple(edit for edit in edits if edit is not left) for left in edits)

    def with_another_cut(self) -> Iterator[Edits]:
        for text in self._new:
            yield from (self._then(*text.detach(value)) for value in text.values_near_fault())

    def displaced(self) -> Iterator[Edits]:
        for text in self._new:
            for statement in text.added_statements():
                for neighbour in text.neighbours(statement):
                    yield self._then(text.remove(statement), text.insert(statement, neighbour))

    def cut_instead(self) -> Iterator[Edits]:
        for text in self._old:
            yield from (text.detach(value) for value in text.values_near_fault())
        if self._repair.effect != "reset":
            return
        for text in self._new:
            for statement in text.added_statements():
                match statement:
                    case ast.Assign(targets=[target]):
                        held = text.code(target)
                        yield self._then(text.replace(statement, f"{held} = {held}.detach()"))
                    case ast.Expr(ast.Call(ast.Attribute(target, "clear"))):
                        held = text.code(target)
                        items = "[v.detach() if hasattr(v, 'detach') else v for v in {0}]"
                        yield self._then(
                            text.replace(statement, f"{held}[:] = {items.format(held)}")
                        )

    def move_instead(self) -> Iterator[Edits]:
        """What built the graph is repeated, or moved, to just before its use."""
        if not isinstance(self._fault, Reuse):
            return
        for text in self._old:
            for source in text.statements_at(self._fault.built.spans):
                for user in text.statements_at(self._fault.used.spans):
                    if source is not user and text.scope(source) is text.scope(user):
                        yield (text.insert(source, user),)
                        yield text.remove(source), text.insert(source, user)

    def reset_instead(self) -> Iterator[Edits]:
        for text in self._new:
            for statement in text.added_statements():
                cuts = [call for call in text.added_cuts() if call in ast.walk(statement)]
                if cuts and isinstance(statement, ast.Assign):
                    yield self._then(*(text.replace(c, f"({text.code(c)} * 0)") for c in cuts))
                    yield self._then(text.replace(statement.value, "None"))
        # Or what starts the value before the loop is repeated in it.
        for text in self._old:
            for user in text.statements_at(self._fault.used.spans):
                if loop := text.loop_around(user):
                    carried = names_in(user) & text.changed_in(loop)
                    for start in text.starts_before(loop, carried):
                        yield (text.insert(start, loop.body[0]),)

    def retain_instead(self) -> Iterator[Edits]:
        if isinstance(self._fault, Reuse):
            for text in self._old:
                for statement in text.statements_at([self._fault.expiry.span]):
                    match statement:
                        case ast.Expr(ast.Call(ast.Attribute(_, "backward") as method, [], [])):
                            yield (
                                text.replace(statement, f"{text.code(method)}(retain_graph=True)"),
                            )

    def uncut(self, edits: Edits) -> Iterator[Edits]:
        """These edits, and the removal of a cut that the author wrote."""
        for text in self._new if edits else self._old:
            for call in text.cuts():
                removal = text.replace(call, f"({text.code(cut_value(call))})")
                yield self._then(removal) if edits else (removal,)
