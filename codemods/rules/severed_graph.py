from __future__ import annotations

from ..repairs import grad_mode, reconnect
from ..repairs.phrases import listed
from .rule import Rule

RULE = Rule(
    name="severed-graph",
    severity="error",
    summary="A loss, or a term of it, cannot reach what it is meant to train",
    owns=lambda fault: fault.route == "cut",
    message=lambda fault, value: (
        f"`{value}` cuts the loss off from {listed(fault.behind, 'the weights that are stepped')}"
    ),
    advice=(
        "Keep the tensor attached on its way to the loss, and take `.item()` or `.detach()` only"
        " for what is logged."
    ),
    repairs=(reconnect.propose, grad_mode.propose),
    explanation="""\
Nothing raises, and nothing learns. This is what is left after an error has been silenced by hand:
`.detach().requires_grad_()`, `Variable(loss)`, `torch.tensor([losses])`, `.item()` in a sum, or a
detached sample in the generator's turn.

```python
loss = criterion(model(batch))
loss = Variable(loss, requires_grad=True)    # repaired: removed
loss.backward()
optimizer.step()
```

**Repair.** The cut is removed, and so is the fault that it was hiding.

**Cannot see.** A term that is detached as a whole beside terms that train is taken as meant. So are
a new leaf whose gradient is read (penalties, attacks, split learning) and a constant loss. Where
both sides of a comparison are cut, or the cut is NumPy, a threshold or a sample, it gives advice.
""",
)
