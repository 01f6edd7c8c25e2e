"""The clipping of gradients, and the loss scale that they may still carry."""

from __future__ import annotations

import ast

from ...autograd.trace import Clip, Scaling
from ...files.iterators import iterator_bound_to
from ..abstract_values import Keywords, Seq, Value, argument, presumed
from ..ast_facts import cached_on_node
from ..machine import Machine
from . import optimization, tensors

_NO_LIMIT = 1e4  # from here on, a limit is only there to get the norm


def clip(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    given = argument(args, kwargs, 0, "parameters")
    limit = presumed(argument(args, kwargs, 1, "max_norm", kwargs.get("clip_value")))
    site = m.frame.site
    is_open = isinstance(limit, int | float) and not 0 < limit < _NO_LIMIT
    if type(given) is Seq and not is_open and not _mentions_infinity(site):
        parameters = optimization.make_optimizer(m, given, "")
        # Whether it is an iterator is asked of the source, once the same one has come twice.
        is_again = m.heap.clipped.get(m.span) is given
        m.heap.clipped[m.span] = given
        is_spent = is_again and _takes_iterator(m, site)
        if parameters.complete:
            m.writer.trace.clips.append(Clip(m.writer.tick(), m.place, parameters, is_spent))
    return tensors.fact()


@cached_on_node
def _mentions_infinity(site: ast.AST) -> bool:
    words = (getattr(n, key, None) for n in ast.walk(site) for key in ("id", "attr", "value"))
    return any(isinstance(word, str) and word.lower() in ("inf", "infinity") for word in words)


def _takes_iterator(m: Machine, site: ast.AST) -> bool:
    if m.frame.scope.entry or not (isinstance(site, ast.Call) and site.args):
        return False
    facts = site.__dict__
    if "takes_iterator" not in facts:
        tree = m.project.source(m.span.path).tree
        facts["takes_iterator"] = iterator_bound_to(tree, site.args[0]) is not None
    return bool(facts["takes_iterator"])


def note_scaling(m: Machine, args: list[Value], kwargs: Keywords) -> None:
    m.writer.trace.scalings.append(Scaling(m.writer.tick(), undoes=args[0] is True))
