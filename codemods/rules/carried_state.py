from __future__ import annotations

from ..core.faults import Fault
from ..repairs import boundary, grad_mode
from .rule import Rule


def _message(fault: Fault, value: str) -> str:
    if fault.kind == "growth":
        return f"`{value}` chains each iteration's graph to the last, so none is ever released"
    return f"`{value}` brings a graph that an earlier step has spent into this backward"


RULE = Rule(
    name="carried-state",
    severity="error",
    summary="One iteration's result feeds a later one with its graph",
    owns=lambda fault: fault.route == "carried",
    message=_message,
    advice=(
        "Detach the state between optimizer steps, or reset it if the batches are independent."
        " Do not detach it within the span that one backward covers."
    ),
    repairs=(boundary.propose, grad_mode.propose),
    explanation="""\
A hidden state, a running buffer or another network's last output goes into the next iteration
still attached. The next backward reaches a graph that is freed or out of date; with no backward,
the chain grows until memory runs out.

```python
for chunk in stream:
    output, hidden = rnn(chunk, hidden)
    criterion(output).backward()
    optimizer.step()                 # repaired: hidden = hidden.detach()
```

**Repair.** The state is detached at the boundary between steps, never inside the span that one
backward covers. Tuples, named tuples and `None` are handled. State that the project resets
between batches elsewhere is reset by the same call. A list of earlier steps' losses or
log-probabilities is emptied, and a reset that sets a misspelt attribute is corrected.

**Cannot see.** Whether independent batches should start afresh when the project never resets
them: detaching keeps the values that the code carries. State inside a library's module is unseen.
""",
)
