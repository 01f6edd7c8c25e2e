from __future__ import annotations

from ..core.faults import Fault
from ..repairs import detach, grad_mode, total
from .rule import Rule


def _message(fault: Fault, value: str) -> str:
    if fault.kind == "growth":
        return f"`{value}` adds a graph to a running total in every iteration"
    return f"`{value}` makes the loss a total over earlier backwards, whose graphs are spent"


RULE = Rule(
    name="loss-total",
    severity="error",
    summary="A running total holds graphs, or is itself sent backward",
    owns=lambda fault: fault.route == "summed",
    message=_message,
    advice=(
        "Add `.item()` or `.detach()` of each term to the total, and call `backward()` only on"
        " what this step computed."
    ),
    repairs=(detach.propose, total.propose, grad_mode.propose),
    explanation="""\
A total kept for the log adds tensors with their graphs. After a backward each holds a little; in
an evaluation loop without `no_grad`, each holds a whole forward pass. If the total is also what
`backward()` is called on, the second step raises.

```python
for batch in loader:
    loss = criterion(model(batch))
    loss.backward()
    running += loss                  # repaired: running += loss.item()
```

**Repair.** `.item()` on the term if it is a scalar and every later use takes a float, otherwise
`.detach()`. A total that is also the loss is split into this step's loss and a number where the
log reports a total over several steps, and is reset otherwise.

**Cannot see.** A meter from outside the project. A function that nothing in sight calls is only
reported if it trains or calls `eval()`, since its caller may have switched autograd off.
""",
)
