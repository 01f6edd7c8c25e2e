from __future__ import annotations

from ..core.faults import Fault
from ..repairs import detach
from .rule import Rule


def _message(fault: Fault, value: str) -> str:
    if fault.kind == "stale":
        return f"`{value}` is meant as a constant, but the gradient flows back through it"
    return f"`{value}` is computed once with a graph, and every step sends that graph backward"


RULE = Rule(
    name="cached-graph",
    severity="error",
    summary="A value computed once keeps its graph, and no learner is behind it",
    owns=lambda fault: fault.route == "reused" and not fault.behind,
    message=_message,
    advice="Detach the value where it is stored, or compute it under `torch.no_grad()`.",
    repairs=(detach.propose,),
    explanation="""\
A target, a feature or a data set is computed once by a network and used by every step. The first
backward frees its graph and the second raises. `eval()` does not switch autograd off.

```python
target = encoder(reference)          # repaired: encoder(reference).detach()
for batch in loader:
    loss = mse_loss(model(batch), target)
    loss.backward()
    optimizer.step()
```

**Repair.** `.detach()` where the value is stored. A value that is later differentiated against
becomes `.detach().requires_grad_()`. An earlier copy of what it is compared with (anchor weights,
an old log-probability) and a value that only weights a log-probability (an advantage) are detached
even though a learner is behind them.

**Cannot see.** A network that was frozen by code outside the project is taken to have a graph.
""",
)
