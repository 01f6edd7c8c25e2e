"""What an operation is for, which torch cannot tell: a sum, a logarithm, a comparison."""

from __future__ import annotations

from functools import cache
from typing import Literal

Role = Literal[
    "view", "copy", "add", "subtract", "multiply", "reduce", "log", "reshape", "compare", "compute"
]

# By the types of autograd's nodes, so that all spellings of an operation agree.
_NODES: dict[Role, str] = {
    "view": """View UnsafeView ReshapeAlias Permute Squeeze Unsqueeze Expand Transpose T Select
        Slice Alias AsStrided Diagonal Unfold Split SplitWithSizes Unbind ToCopy""",
    "copy": """Clone Cat Stack Repeat ConstantPadNd Flip Roll Cumsum Tril Triu Copy CopySlices
        Fill Zero""",
    "add": "Add",
    "subtract": "Sub Rsub Neg",
    "multiply": "Mul Div",
    "reduce": "Sum Mean",
    "log": "Log LogSoftmax LogSigmoid",
    "reshape": "Exp Clamp Gather Index IndexSelect",
    "compare": "BinaryCrossEntropy BinaryCrossEntropyWithLogits Dist Cdist",
}
_BY_NODE = {node: role for role, nodes in _NODES.items() for node in nodes.split()}
# These are built of other operations, which do not show their purpose.
_BY_NAME: dict[str, Role] = {
    "log_prob": "log",
    "__rtruediv__": "multiply",
    **dict.fromkeys(("kl_div", "cosine_similarity", "pairwise_distance"), "compare"),
}


@cache
def role_of(name: str, nodes: tuple[str, ...]) -> Role:
    """Of a function or layer with this last name, which built these nodes, its result's last."""
    if name in _BY_NAME:
        return _BY_NAME[name]
    roles = [_BY_NODE.get(node, "compare" if "Loss" in node else "compute") for node in nodes]
    moving = [role for role in roles if role not in ("view", "copy")]
    if "compare" in moving or (moving and name.endswith(("_loss", "Loss"))):
        return "compare"
    if not moving:
        return "copy" if "copy" in roles else "view"
    return moving[-1] if moving[-1] == "log" or len(set(moving)) == 1 else "compute"
