"""What each of torch's tensor operations does to a graph. Every row is tested against torch."""

from __future__ import annotations

from typing import NamedTuple

from ...autograd.trace import Form, Op


class Operation(NamedTuple):
    op: Op
    saves: bool  # a second backward through it raises
    saves_operands: bool = True  # what it saves is its operand, and not its result


def _rows(op: Op, saves: bool, names: str, saves_operands: bool = True) -> dict[str, Operation]:
    return dict.fromkeys(names.split(), Operation(op, saves, saves_operands))


OPERATIONS: dict[str, Operation] = {
    **_rows(
        "view",
        False,
        """view view_as reshape reshape_as flatten unflatten permute squeeze unsqueeze expand
        expand_as transpose t narrow select contiguous swapaxes movedim diagonal ravel unfold
        broadcast_to atleast_1d atleast_2d atleast_3d""",
    ),
    **_rows(
        "copy",
        False,
        """clone cat concat concatenate stack hstack vstack repeat tile pad flip roll cumsum tril
        triu""",
    ),
    **_rows("add", False, "add"),
    **_rows("subtract", False, "sub subtract neg"),
    **_rows("multiply", True, "mul multiply div divide true_divide", saves_operands=False),
    **_rows("reduce", False, "sum mean"),
    **_rows("log", True, "log logsigmoid"),
    **_rows("log", True, "log_softmax", saves_operands=False),
    **_rows("reshape", True, "clamp clip gather"),
    **_rows("reshape", True, "exp index_select", saves_operands=False),
    **_rows("compute", True, "softmax sigmoid tanh relu sqrt rsqrt", saves_operands=False),
    **_rows("compute", True, "dropout inverse reciprocal masked_fill where", saves_operands=False),
    **_rows(
        "compute",
        True,
        """abs pow square log1p log2 log10 sin cos matmul mm bmm mv dot einsum norm std var
        prod logsumexp softplus leaky_relu elu gelu silu normalize minimum
        maximum clamp_min clamp_max lerp""",
    ),
    **_rows(
        "compare",
        True,
        """mse_loss smooth_l1_loss huber_loss nll_loss kl_div dist
        binary_cross_entropy binary_cross_entropy_with_logits""",
    ),
    **_rows("compare", True, "cosine_similarity cdist"),
    **_rows("compare", True, "cross_entropy l1_loss pairwise_distance", saves_operands=False),
}
# What is in no table keeps the graph, and is taken to save a tensor, as nearly all do.
COMPUTE = Operation("compute", True)

FORMS: dict[str, Form] = {
    "cat": "cat",
    "stack": "stack",
    "divide": "divide",
    "pack_sequence": "packed",
    "pack_padded_sequence": "packed",
}

# These give several views of their operand.
SPLITS = frozenset("chunk split unbind tensor_split".split())
# With a dimension, these give values and indices.
RANKINGS = frozenset("max min median topk sort kthvalue mode".split())
# These give a tuple or a record, which has no `detach`.
TUPLES = frozenset(
    """std_mean var_mean svd qr eigh slogdet cummax cummin meshgrid broadcast_tensors
    pack_sequence pack_padded_sequence""".split()
)
# Without a dimension, these give one number.
REDUCTIONS = frozenset("sum mean norm std var prod max min median dist dot trace logdet".split())
# These give the same tensor, or one with the same graph.
CONVERSIONS = frozenset("to cuda cpu float double half bfloat16 type type_as pin_memory".split())

# The name of the cut that each of these makes.
CUTS: dict[str, Form] = {
    "detach": "detach",
    "item": "item",
    "tolist": "tolist",
    "numpy": "numpy",
    **dict.fromkeys(
        """argmax argmin argsort long int bool byte short eq ne lt le gt ge isnan isinf isfinite
        any all nonzero bincount one_hot logical_and logical_or logical_not count_nonzero
        bucketize signbit equal allclose isclose""".split(),
        "discrete",
    ),
    "multinomial": "sample",
}
# These make a tensor that has nothing of their operands' graphs.
FACTORIES = frozenset(
    """zeros ones empty full eye arange linspace logspace rand randn randint randperm from_numpy
    zeros_like ones_like empty_like full_like rand_like randn_like randint_like new_zeros new_ones
    new_empty new_full new""".split()
)
# In-place methods that have no row of their own above.
WRITES = frozenset(
    """copy_ fill_ zero_ detach_ normal_ uniform_ random_ bernoulli_ scatter_ scatter_add_
    index_add_ index_copy_ index_put_ index_fill_ addcmul_ addcdiv_""".split()
)
# These tell something about a tensor.
QUERIES = frozenset(
    """size dim numel nelement ndimension element_size stride is_contiguous is_floating_point
    get_device data_ptr register_hook""".split()
)
FACTS = frozenset("shape dtype device ndim is_cuda layout is_sparse is_leaf grad_fn".split())
# Methods of tensors that lists, dicts, strings and modules have too.
AMBIGUOUS = frozenset(
    "split sort add select to cuda cpu float double half type new log all any".split()
)
