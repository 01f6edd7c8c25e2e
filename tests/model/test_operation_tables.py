"""Every row of the analysis's table of operations, against real torch."""

import pytest
import torch
from gradmend.static.libraries import operations
from gradmend.static.libraries.operations import OPERATIONS

# The arguments of each operation that takes more than the 3 by 3 tensor `x`. `c` is a constant.
ARGUMENTS = {
    name: arguments
    for arguments, names in {
        "x, c": """view_as reshape_as expand_as add sub subtract minimum maximum mse_loss
            l1_loss smooth_l1_loss huber_loss dist binary_cross_entropy cosine_similarity
            binary_cross_entropy_with_logits pairwise_distance cdist type_as eq ne lt le gt ge
            logical_and logical_or equal allclose isclose""",
        "x, 1": """unsqueeze roll cumsum log_softmax softmax logsumexp multinomial kthvalue
            split stride""",
        "x, 2": "mul multiply div divide true_divide pow topk chunk tensor_split",
        "x, 0.5": "clamp clip clamp_min clamp_max",
        "x, 0, 1": "transpose select swapaxes movedim",
        "x, 0, 1, 1": "narrow unfold",
        "x, (9,)": "view reshape new_zeros new_ones new_empty",
        "x, (1, 0)": "permute flip pad",
        "x, (2, 3, 3)": "expand broadcast_to repeat tile",
        "x, 0, (1, 3)": "unflatten",
        "[x, c]": "cat concat concatenate stack hstack vstack",
        "x, 0, index[None]": "gather",
        "x, 0, index": "index_select",
        "x, index": "cross_entropy nll_loss",
        # These save each operand for the gradient of the other.
        "x, x": "matmul mm kl_div",
        "x[None], x[None]": "bmm",
        "x, x[0]": "mv",
        "x[0], x[1]": "dot",
        "'ij,jk', x, x": "einsum",
        "x, c[0]": "bucketize",
        "c > 0.5, x, c": "where",
        "x, c > 0.5, 0": "masked_fill",
        "x, c, x": "lerp",
        "x, torch.float64": "to type",
        "index": "bincount one_hot",
        "3": "zeros ones empty eye arange rand randn randperm",
        "3, (3,)": "randint",
        "(3,), 1.0": "full",
        "x, (3,), 1.0": "new_full",
        "x, 3": "full_like randint_like new",
        "0, 1, 3": "linspace logspace",
        "c.numpy()": "from_numpy",
        "x, print": "register_hook",
    }.items()
    for name in names.split()
}
NEED_A_GPU = {"cuda", "pin_memory"}


def leaf():
    torch.manual_seed(0)
    return (0.1 + 0.2 * torch.rand(3, 3) + 0.5 * torch.eye(3)).requires_grad_()


def apply(name, x, arguments=None):
    owners = [torch.Tensor] if name == "unfold" else [torch.nn.functional, torch, torch.Tensor]
    functions = (getattr(owner, name, None) for owner in owners)
    function = next(f for f in functions if callable(f))  # `torch.long` and `torch.cpu` are not
    names = {"torch": torch, "x": x, "c": torch.rand(3, 3), "index": torch.arange(3)}
    return function(*eval(f"({arguments or ARGUMENTS.get(name, 'x')},)", names))


def raises(message, action):
    try:
        action()
    except RuntimeError as error:
        assert message in str(error)
        return True
    return False


def saves(result):
    result.sum().backward()
    return raises("a second time", result.sum().backward)


def has_graph(value):
    return isinstance(value, torch.Tensor) and value.requires_grad


def each(names):
    return pytest.mark.parametrize("name", sorted(names))


pytestmark = [pytest.mark.xdist_group("torch"), pytest.mark.filterwarnings("ignore::UserWarning")]


@each(OPERATIONS)
def test_an_operation_saves_and_shares_as_listed(name):
    row = OPERATIONS[name]
    assert saves(apply(name, leaf())) == row.saves

    x = leaf()
    result = apply(name, x)
    is_view = result.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
    assert is_view == (row.op == "view")
    total = result.sum()
    with torch.no_grad():
        x += 0.01
    assert raises("modified by an inplace", total.backward) == (row.saves and row.saves_operands)


@each(operations.SPLITS)
def test_a_split_gives_views_and_saves_nothing(name):
    x = leaf()
    parts = apply(name, x)
    assert len(parts) > 1 and all(part._base is x for part in parts)
    assert not saves(parts[0])


@each(operations.RANKINGS)
def test_a_ranking_keeps_the_graph_of_its_values_only(name):
    ranked = apply(name, leaf(), "x, 1")
    assert saves(ranked.values) and not has_graph(ranked.indices)


@each(operations.REDUCTIONS)
def test_a_reduction_gives_one_number(name):
    result = apply(name, leaf())
    assert result.dim() == 0 and has_graph(result)


@each(operations.CONVERSIONS - NEED_A_GPU)
def test_a_conversion_keeps_the_graph_and_saves_nothing(name):
    assert not saves(apply(name, leaf()))


@each(operations.CUTS.keys() - {"numpy"} | operations.FACTORIES | operations.QUERIES)
def test_the_result_has_no_graph(name):
    assert not has_graph(apply(name, leaf().sum() if name == "item" else leaf()))


def test_numpy_refuses_a_graph_or_cuts_it():
    assert raises("requires grad", leaf().numpy)
    assert not has_graph(torch.from_numpy(leaf().numpy(force=True)))


@each(operations.FACTS)
def test_a_fact_is_no_tensor(name):
    assert not isinstance(getattr(leaf().exp(), name), torch.Tensor)


@each(operations.AMBIGUOUS | NEED_A_GPU)
def test_it_is_a_method_of_tensors(name):
    assert callable(getattr(torch.Tensor, name))
