from __future__ import annotations

from ..core.faults import UNREGISTERED, Fault
from ..repairs import inline, recompute, transplant, unguard
from ..repairs.phrases import listed
from .rule import Rule, needs_new_pass


def _message(fault: Fault, value: str) -> str:
    if fault.behind == (UNREGISTERED,):
        return f"`{value}` is computed once from a parameter that no optimizer can have"
    learners = listed(fault.behind, "trained weights")
    if fault.kind == "stale":
        return f"`{value}` is computed once from {learners}, so it never sees their updates"
    return f"`{value}` is computed once from {learners}, which every step changes"


RULE = Rule(
    name="hoisted-forward",
    severity="error",
    summary="A value computed once from trained weights is used by every step",
    owns=lambda fault: fault.route == "reused" and needs_new_pass(fault),
    message=_message,
    advice=(
        "Compute the value in every step. `.detach()` would stop its weights from training, and"
        " `retain_graph=True` would go on using the old ones."
    ),
    repairs=(recompute.propose, inline.propose, unguard.propose, transplant.propose),
    explanation="""\
Part of the forward pass stands above the loop, or in `__init__`, although it depends on weights
that the loop trains. The second backward raises or, behind `retain_graph=True`, the loss goes on
using the first weights.

```python
scale = log_scale.exp()              # repaired: moved into the loop
for batch in loader:
    loss = (model(batch) * scale).mean()
    loss.backward()
    optimizer.step()
```

**Repair.** The computation moves into the loop or the closure, from `__init__` to where it is read,
or out of its `if cache is None:`. Random inputs are still drawn once. It is never detached.

**Cannot see.** A value that is handed to the function with the loop, or cached in another way, gets
advice and no patch. So does `nn.Parameter(x) * 0.1`, which should be `nn.Parameter(x * 0.1)`.
A view of a parameter is no fault.
""",
)
