from __future__ import annotations

from ..core.faults import Reuse
from ..repairs.proposals import Proposer
from .rule import Rule, needs_new_pass
from .story import Story


def _owns(fault: Reuse) -> bool:
    is_shared = fault.route == "shared" or (fault.route == "reused" and bool(fault.behind))
    return is_shared and not needs_new_pass(fault)


def _cause(story: Story[Reuse]) -> str:
    return f"{story.value} shares its graph with another loss, and {story.expiry}."


def _advice(story: Story[Reuse]) -> str:
    advice = (
        "Detach the shared value in the loss that is not meant to train the network it is from."
    )
    if story.fault.stepped_between:
        return advice
    return f"{advice} If both are, add the losses up and call `backward()` once."


def _repairs() -> list[Proposer[Reuse]]:
    from ..repairs import detach, retain

    return [detach.propose, retain.propose]


RULE = Rule(
    name="shared-graph",
    severity="error",
    summary="Two backwards meet in one graph within a step",
    family=Reuse,
    owns=_owns,
    cause=_cause,
    advice=_advice,
    repairs=_repairs,
    explanation="""\
Two losses go through one value. The first backward frees its graph, or its step outdates it.

```python
fake = generator(noise)
critic_loss(critic(fake)).backward()     # repaired: critic(fake.detach())
critic_optimizer.step()
generator_loss(critic(fake)).backward()
generator_optimizer.step()
```

**Repair.** The value is detached for the loss that does not train what it comes from. Where both do
and no step lies between them, the first backward gets `retain_graph=True`; an
`autograd.grad` whose result enters the loss gets `create_graph=True`.

**Cannot see.** Which network each loss is for, when both reach the same several optimizers before
any step: that gets advice. Two results of a network from outside the project count as separate.
""",
)
