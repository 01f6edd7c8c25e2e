from __future__ import annotations

from ..core.gradient_faults import WrongGradient
from ..repairs.phrases import listed
from ..repairs.proposals import Proposer
from .rule import Rule
from .story import Story


def _cause(story: Story[WrongGradient]) -> str:
    fault = story.fault
    affected = listed(fault.affected, "a network")
    if fault.kind == "weighted":
        return f"{story.value} only weights a log-probability, but is still attached to {affected}."
    purpose = "an input's gradient" if fault.kind == "probed" else listed(fault.others, "another")
    return (
        f"{story.value} is meant for {purpose}, but also leaves gradients in {affected}, "
        "and nothing clears them before the step."
    )


def _advice(story: Story[WrongGradient]) -> str:
    if story.fault.kind == "weighted":
        return "Detach it in the policy's loss."
    return "Give this backward `inputs=`, or clear those gradients before their own backward."


def _repairs() -> list[Proposer[WrongGradient]]:
    from ..repairs.gradients import confining

    return [confining.propose]


RULE = Rule(
    name="leaked-gradient",
    severity="error",
    summary="A step uses gradient from a loss that was meant for something else",
    family=WrongGradient,
    owns=lambda fault: fault.is_leak,
    cause=_cause,
    advice=_advice,
    repairs=_repairs,
    explanation="""\
A backward fills the `.grad` of every parameter that it passes. A generator's loss passes through
the discriminator, an actor's through the critic, and an attack's through the model. Unless those
gradients are cleared before that network's own backward, its step uses the sum. An advantage that
is still attached lets the policy's loss train the baseline in the same way.

```python
g_loss.backward()
g_optimizer.step()
d_loss.backward()                    # repaired: d_optimizer.zero_grad() before it
d_optimizer.step()
d_optimizer.zero_grad()
```

**Repair.** The gradients are cleared before the network's own backward. Where they accumulate, the
stray backward gets `inputs=`. An advantage is detached.

**Cannot see.** Two losses may both be meant for one network, so it reports only an adversary, a
critic, a baseline with an optimizer of its own, and a helper that wants an input's gradient. The
limits of `stale-gradient` apply too.
""",
)
