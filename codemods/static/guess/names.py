"""Every guess from a name. `Machine.by_name` tries one, once bindings and use have said nothing."""

from __future__ import annotations

import re
from typing import NamedTuple


class Guess(NamedTuple):
    pattern: re.Pattern[str]  # searched for in a dotted name
    claim: str  # what is then taken to be so, with `{}` for the name


def _guess(pattern: str, claim: str) -> Guess:
    return Guess(re.compile(pattern), claim)


NETWORK = _guess(
    r"((^|[._])(model|net|network|discriminator|encoder|decoder|critic|actor|backbone"
    r"|teacher|student|classifier|rnn|lstm|gru)|(^|\.)generator)(_?[A-Z0-9]|_[a-z])?$"
    r"|(^|\.)net_?[A-Z]\w*$",
    "{} is a network",
)
NETWORK_METHOD = _guess(
    r"(^|\.)_?(model|net|network|discriminator|encoder|decoder|critic|actor|backbone|teacher"
    r"|student|classifier|rnn|lstm|gru|generator)(_?[A-Z0-9]|_[a-z])?$|(^|\.)net_?[A-Z]\w*$",
    "{} is a network",
)
NETWORK_FACTORY = _guess(
    r"(Model|For[A-Z])\w*\.from_pretrained$|(^|\.)create_model$", "{} returns a network"
)
CLASS = _guess(r"(^|\.)[A-Z][a-z]+(?!\w*(Loss|Function)$)\w*$", "{} is a class")
LOSS = _guess(r"(?i)criteri(on|a)\w*$|loss(_?f(n|unc|unction|ct))?$", "{} is a loss function")
SOLVER = _guess(r"(^|\.)odeint\w*$", "{} keeps the graph of its arguments")
OPTIMIZER = _guess(r"(^|[._])(optim[a-z]*|opt[A-Z]?)($|[._\dA-Z])|Optim", "{} is an optimizer")
NO_OPTIMIZER = _guess(r"(?i)sched|(^|[._])(env|prof\w*|\w*bar|ema|timer)$", "{} is no optimizer")
SCALER = _guess(r"(?i)scaler", "{} is a gradient scaler")
NESTED_FIELD = _guess(r"past_|cache|hidden_states|attentions|^mems$", "{} holds nested tensors")
LOGGER = _guess(
    r"(^|\.)(log(_(?!prob|lik|softmax|density|det|abs_det|pdf|sum|sigmoid)\w*)?|info|debug|write|format|plot"
    r"|(add_(scalar|histogram|image)|set_(postfix|description)|print)\w*)$",
    "{} only logs its arguments",
)
NO_GRAD = _guess(r"no_grad|inference", "{} switches autograd off")
REGISTRY = _guess(r"(?i)register", "{} leaves the function as it is")
