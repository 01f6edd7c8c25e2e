from __future__ import annotations

from ..core.faults import Fault
from ..repairs import recompute, transplant
from .rule import Rule, needs_new_pass


def _message(fault: Fault, value: str) -> str:
    if fault.kind == "freed":
        return f"`{value}` is used again after a backward has freed its graph"
    return f"`{value}` is used after a step has changed the weights in its graph"


RULE = Rule(
    name="stale-forward",
    severity="error",
    summary="A result is used after its graph was freed or its weights stepped",
    owns=lambda fault: fault.route == "shared" and needs_new_pass(fault),
    message=_message,
    advice=(
        "Run the forward pass again after the step, on the attached input. Detaching the old"
        " result would stop the error and the learning with it."
    ),
    repairs=(recompute.propose, transplant.propose),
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
