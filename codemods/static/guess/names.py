"""Every guess from a name. Each is tried last, once bindings and use have said nothing."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...core.faults import Span


class Guess(NamedTuple):
    pattern: re.Pattern[str]  # searched for in a dotted name
    claim: str  # what is then taken to be so, with `{}` for the name
    is_bold: bool  # it can bring a fault about, where the others only explain one away


def _bold(pattern: str, claim: str) -> Guess:
    return Guess(re.compile(pattern), claim, True)


def _cautious(pattern: str, claim: str) -> Guess:
    return Guess(re.compile(pattern), claim, False)


_ROLES = (
    "model|net|network|discriminator|encoder|decoder|critic|actor|backbone|teacher|student"
    "|classifier|rnn|lstm|gru"
)
_NETWORK = rf"(({_ROLES}|generator)(_?[A-Z0-9]|_[a-z])?|net_?[A-Z]\w*)$"

NETWORK = _bold(rf"(^|\.){_NETWORK}|_({_ROLES})(_?[A-Z0-9]|_[a-z])?$", "{} is a network")
# A member of an unknown object may be a method, such as `update_model`.
NETWORK_MEMBER = _bold(rf"(^|\.)_?{_NETWORK}", "{} is a network")
NETWORK_FACTORY = _bold(
    r"(Model|For[A-Z])\w*\.from_pretrained$|(^|\.)create_model$", "{} returns a network"
)
SOLVER = _bold(r"(^|\.)odeint\w*$", "{} keeps the graph of its arguments")
OPTIMIZER = _bold(r"(^|[._])(optim[a-z]*|opt[A-Z]?)($|[._\dA-Z])|Optim", "{} is an optimizer")
SCALER = _bold(r"(?i)scaler", "{} is a gradient scaler")
NO_GRAD = _bold(r"no_grad|inference", "{} switches autograd off")

CLASS = _cautious(r"(^|\.)[A-Z][a-z]+(?!\w*(Loss|Function)$)\w*$", "{} is a class")
LOSS = _cautious(r"(?i)criteri(on|a)\w*$|loss(_?f(n|unc|unction|ct))?$", "{} is a loss function")
NO_OPTIMIZER = _cautious(r"(?i)sched|(^|[._])(env|prof\w*|\w*bar|ema|timer)$", "{} is no optimizer")
NESTED_FIELD = _cautious(r"past_|cache|hidden_states|attentions|^mems$", "{} holds nested tensors")
# The methods of loggers, writers and progress bars, which take a float for a tensor.
LOGGING_METHOD = _cautious(
    r"\.(log|info|debug|write|format|add_scalars?|set_(postfix|description)\w*)$",
    "{} only logs numbers",
)
LOGGER = _cautious(
    r"(^|\.)(log(_\w*)?|info|debug|write|plot|(add_(histogram|image)|print)\w*)$",
    "{} only logs its arguments",
)
LOADER = _cautious(r"^(from_pretrained|load_from_checkpoint)$", "{} makes an object of its class")
DIMENSION = _cautious(r"^dim$", "{} is a number")
REGISTRY = _cautious(r"(?i)register", "{} leaves the function as it is")
RESET = _cautious(r"(^|_)(reset|detach|clear|truncate)(_|$)", "{} drops its argument's graphs")
FREEZE = _cautious(r"(^|_)freeze(_|$)", "{} freezes its argument")
UNFREEZE = _cautious(r"^unfreeze", "{} unfreezes its argument")
SET_REQUIRES_GRAD = _cautious(r"requires_grad|toggle_grad", "{} sets requires_grad")

_FILLER = {"opt", "optim", "optimizer", "optimiser", "net", "model", "self", "network"}


class NameGuesser:
    """Makes the guesses of one run, and remembers where."""

    def __init__(self, is_bold: bool = True) -> None:
        self._is_bold = is_bold
        self.bold: dict[tuple[Span, str], None] = {}  # each with its claim, in the order made
        self.cautious: dict[tuple[Span, str], None] = {}

    def suggests(self, guess: Guess, name: str, span: Span) -> bool:
        if (guess.is_bold and not self._is_bold) or not guess.pattern.search(name):
            return False
        (self.bold if guess.is_bold else self.cautious)[span, guess.claim.format(name)] = None
        return True

    def pairs(self, optimizer: str, network: str, step: Span) -> bool:
        """Whether the two are named alike, as `opt_d` and `net_d` are."""
        words = ((one, other) for one in _words(optimizer) for other in _words(network))
        if not (self._is_bold and any(a.startswith(b) or b.startswith(a) for a, b in words)):
            return False
        self.bold[step, f"{optimizer} belongs to {network}"] = None
        return True


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]|\d+", name)} - _FILLER
