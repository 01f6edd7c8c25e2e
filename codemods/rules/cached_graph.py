from __future__ import annotations

from ..core.faults import Reuse
from ..repairs.proposals import Proposer
from .rule import Rule
from .story import Story


def _cause(story: Story[Reuse]) -> str:
    if story.fault.kind == "stale":
        return f"{story.value} is meant as a constant, but the gradient flows back through it."
    return f"{story.value} is computed once, so every step uses the same graph, and {story.expiry}."


def _advice(story: Story[Reuse]) -> str:
    return "Detach the value where it is computed, or compute it under `torch.no_grad()`."


def _repairs() -> list[Proposer[Reuse]]:
    from ..repairs import detach

    return [detach.propose]


RULE = Rule(
    name="cached-graph",
    severity="error",
    summary="A value computed once keeps a graph that no loss needs",
    family=Reuse,
    owns=lambda fault: fault.route == "reused" and not fault.behind,
    cause=_cause,
    advice=_advice,
    repairs=_repairs,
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
even though they come from parameters that the loss trains. So is a value that is taken once on
purpose: from the first batch, or by a call that the loop also makes itself.

**Choice.** Where the loop goes on training the network behind the value, and nothing shows whether
the value should follow it, as with prototypes or a probe's features.

**Cannot see.** A network that was frozen by code outside the project is taken to have a graph.
""",
)
