from __future__ import annotations

from ..core.faults import Fault
from .rule import Rule


def _owns(fault: Fault) -> bool:
    needs_new_pass = fault.stepped_between or fault.kind != "freed"
    is_cut_off = any(severance.how != "grad" for severance in fault.severances)
    return (
        fault.route == "shared"
        and bool(fault.behind)
        and not fault.cuts
        and (needs_new_pass or is_cut_off)
    )


def _message(fault: Fault, value: str) -> str:
    if fault.kind == "freed":
        return f"`{value}` is used again after a backward has freed its graph"
    return f"`{value}` is used after a step has changed the weights in its graph"


RULE = Rule(
    name="stale-forward",
    severity="error",
    summary="A result is used after its graph was freed or its weights stepped",
    owns=_owns,
    message=_message,
    advice=(
        "Run the forward pass again after the step, on the attached input. Detaching the old"
        " result would stop the error and the learning with it."
    ),
    repairs=("recompute", "transplant"),
    explanation="""\
A loss takes a result from before another backward or step, and its learner is behind that result.
The classic is a GAN whose generator loss reuses the discriminator's verdict.

```python
score = critic(fake.detach())
critic_loss(score).backward()
critic_optimizer.step()
generator_loss(score).backward()     # repaired: score = critic(fake), just above
generator_optimizer.step()
```

**Repair.** The forward pass is repeated after the step, or moved there if nothing needs it earlier.
It runs on the attached sample where the learner is behind that, and on a detached one where not. It
reuses its inputs and never repeats a `+=`. A second pass also updates BatchNorm statistics.

**Cannot see.** In-place changes to activations or labels, which raise the same error.
""",
)
