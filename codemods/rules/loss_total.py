from __future__ import annotations

from ..core.faults import Leak, Lingering, Reuse
from ..repairs.proposals import Proposer
from .rule import Rule
from .story import Story


def _cause(story: Story[Lingering]) -> str:
    if isinstance(story.fault, Leak):
        return f"{story.value} adds each iteration's graph to a running total."
    return f"{story.value} takes the previous iteration's graph into the loss, and {story.expiry}."


def _advice(story: Story[Lingering]) -> str:
    if not isinstance(story.fault, Reuse):
        return f"Add each term to the total with `.item()` or `.detach()`{story.or_no_grad}."
    if not story.fault.stepped_between:
        return "Call `backward()` once, when the total is complete, or on each term by itself."
    return "Start the total from zero after each step. For the log, add up `.item()` in another."


def _repairs() -> list[Proposer[Lingering]]:
    from ..repairs import detach, grad_mode, total

    return [detach.propose, total.propose, grad_mode.propose, detach.either_way]


RULE = Rule(
    name="loss-total",
    severity="error",
    summary="A running total holds graphs, or is itself sent backward",
    family=Lingering,
    owns=lambda fault: fault.route == "summed",
    cause=_cause,
    advice=_advice,
    repairs=_repairs,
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

**Repair.** `.item()` on the term if it is a proven scalar, every use takes a float, and no divisor
can be zero; otherwise `.detach()`.
A total that is also the loss is split into this step's loss and a number where the
log reports a total over several steps, and is reset otherwise.

**Cannot see.** A meter from outside the project. A function that nothing in sight calls is only
reported if it trains or calls `eval()`, since its caller may have switched autograd off.
""",
)
