from __future__ import annotations

from ..core.faults import Fault
from ..repairs import detach, retain
from .rule import Rule, needs_new_pass


def _owns(fault: Fault) -> bool:
    is_shared = fault.route == "shared" or (fault.route == "reused" and bool(fault.behind))
    return is_shared and not needs_new_pass(fault)


def _message(fault: Fault, value: str) -> str:
    if fault.kind == "freed":
        return f"`{value}` leads this backward into a graph that another one has freed"
    return f"`{value}` leads this backward into another network's graph, which has been stepped"


RULE = Rule(
    name="shared-graph",
    severity="error",
    summary="Two backwards meet in one graph within a step",
    owns=_owns,
    message=_message,
    advice=(
        "Detach the shared value for the loss that is not meant to train what is behind it."
        " `retain_graph=True` is right only if both losses train it and no step lies between."
    ),
    repairs=(detach.propose, retain.propose),
    explanation="""\
Two losses go through one value. The first backward frees its graph, or its step outdates it.

```python
fake = generator(noise)
critic_loss(critic(fake)).backward()     # repaired: critic(fake.detach())
critic_optimizer.step()
generator_loss(critic(fake)).backward()
generator_optimizer.step()
```

**Repair.** The value is detached for the loss whose learners are not behind it. Where both losses
train it and no step lies between them, the first backward gets `retain_graph=True`; an
`autograd.grad` whose result enters the loss gets `create_graph=True`.

**Cannot see.** Which network each loss is for, when both reach the same several optimizers before
any step: that gets advice. Two results of a network from outside the project count as separate.
""",
)
