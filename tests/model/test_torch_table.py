"""The generated table against the installed torch, by calls that its generator never made.

The generator watches saved tensors through hooks. Here each tensor is really written, to see
whether the backward raises.
"""

import ast
import inspect
from functools import partial

import pytest
import torch
from autograd.random_programs import replayed
from gradmend.torchspec import table
from gradmend.torchspec.roles import role_of
from gradmend.torchspec.table import PARTNERS, WEIGHTS, Given
from torch import nn

pytestmark = [pytest.mark.xdist_group("torch"), pytest.mark.filterwarnings("ignore")]

# `a`, `b` and `c` are 3 by 3, `v` is a row, `image` is 2 by 3 by 4 by 4 and `kernel` fits it.
CALLS = """
    torch.mul(a, b); torch.mul(a, other=b); torch.mul(a, 3); torch.multiply(a, v); a.mul(b)
    a.__mul__(b); a.__rmul__(2); a.mul_(b); a.__imul__(b); a.__iadd__(b); a.add_(b, alpha=2)
    torch.div(a, b); a.div(4); a.__truediv__(b); a.__rtruediv__(1); torch.true_divide(a, b)
    a.__mod__(0.3); a.__mod__(b); torch.remainder(a, b); torch.fmod(a, 0.3)
    a.__pow__(3); a.__pow__(b); torch.pow(a, exponent=b); a.pow_(2); a.__neg__(); a.__gt__(b)
    torch.add(a, b, alpha=3); torch.sub(a, other=b); a.__rsub__(1); torch.addcmul(a, b, c)
    a.__matmul__(b); torch.matmul(a, v); torch.mm(a, mat2=b); torch.addmm(c, a, b, beta=2)
    torch.einsum('ij,kj->ik', a, b); torch.outer(v, v); torch.dot(v, v); torch.lerp(a, b, c)
    a.sum(); a.sum(1); a.sum(dim=0, keepdim=True); torch.mean(a, axis=1); a.mean(); a.cumsum(1)
    a.max(); a.max(1); a.max(dim=0, keepdim=True); torch.max(a, b); torch.min(a, other=b)
    a.topk(2, dim=0); a.sort(descending=True); a.median(); a.median(1); a.argmax(1); a.std(1)
    torch.var_mean(a, dim=1); a.norm(); a.norm(dim=1); torch.linalg.norm(a, dim=0); a.prod()
    torch.logsumexp(a, 1); torch.trace(a); torch.diff(a); torch.linalg.inv(a); torch.linalg.qr(a)
    torch.linalg.solve(a, b); torch.fft.fftshift(a); torch.special.expit(a); torch.special.erf(a)
    a.exp(); a.exp_(); a.log(); a.sqrt(); a.abs(); a.tanh(); a.sigmoid_(); a.round(); a.sign()
    a.clamp(min=0.3); a.clamp_(0.2, 0.6); torch.where(mask, a, b); a.masked_fill(mask, 0)
    a.gather(1, index[None]); a.index_select(0, index); a.__getitem__(index); a.__getitem__(1)
    a.view(9); a.reshape(1, 9); a.permute(1, 0); a.expand(2, 3, 3); a.view_as(b); a.t()
    a.chunk(3, dim=1); a.unbind(); a.clone(); a.repeat(2, 1); a.contiguous(); a.detach()
    torch.cat([a, b], dim=1); torch.stack((a, b)); torch.hstack([a, b]); a.copy_(b); a.zero_()
    a.long(); a.eq(b); torch.isnan(a); torch.zeros_like(a); a.new_ones(2); torch.randn_like(a)
    a.dim(); a.size(0); a.tolist(); torch.multinomial(a, 2); torch.bernoulli(a); a.uniform_()
    F.relu(a); F.relu(a, inplace=True); F.leaky_relu(a, 0.2); F.leaky_relu(a, 0.2, True)
    F.gelu(a, approximate='tanh'); F.softmax(a, dim=0); F.log_softmax(a, -1); F.normalize(a)
    F.dropout(a, 0.3); F.dropout(a, 0.3, training=False); F.dropout(a, p=0.0)
    F.dropout(a, 0.3, True, True); F.linear(a, b); F.linear(a, weight=b, bias=v)
    F.conv2d(image, kernel, stride=2); F.max_pool2d(image, 2); F.avg_pool2d(image, 2)
    F.max_pool2d(image, 2, return_indices=True); F.interpolate(image, scale_factor=2)
    F.pad(a, (1, 1), value=2.0); F.embedding(index, a); F.layer_norm(a, (3,), v); F.one_hot(index)
    F.mse_loss(a, b); F.mse_loss(a, target=b, reduction='none'); F.l1_loss(a, b, reduction='sum')
    F.cross_entropy(a, index); F.cross_entropy(a, index, reduction='none'); F.nll_loss(a, index)
    F.binary_cross_entropy_with_logits(a, b); F.kl_div(a, b, reduction='batchmean')
    nn.Linear(3, 5)(a); nn.Linear(3, 5, bias=False)(a); nn.Conv2d(3, 2, 3, padding=1)(image)
    nn.Embedding(3, 2)(index); nn.BatchNorm2d(3)(image); nn.BatchNorm2d(3, affine=False)(image)
    nn.LayerNorm(3)(a); nn.LayerNorm(3, elementwise_affine=False)(a); nn.LayerNorm(3, 0.1, False)(a)
    nn.InstanceNorm2d(3)(image); nn.InstanceNorm2d(3, affine=True)(image); nn.PReLU()(a)
    nn.GroupNorm(1, 3, affine=False)(image); nn.RMSNorm(3, elementwise_affine=False)(a)
    nn.ReLU()(a); nn.ReLU(True)(a); nn.ELU(inplace=True)(a); nn.Dropout(0.2)(a); nn.Dropout(0)(a)
    nn.Flatten()(image); nn.ZeroPad2d(1)(image); nn.MaxPool2d(2, return_indices=True)(image)
    nn.MSELoss()(a, b); nn.MSELoss(reduction='none')(a, b); nn.CrossEntropyLoss()(a, index)
    nn.GRUCell(3, 3)(a, b); nn.LSTMCell(3, 3)(a)
"""
OWNERS = {"F": "torch.nn.functional", "nn": "torch.nn"}
SHAPES = {"a": (3, 3), "b": (3, 3), "c": (3, 3), "v": (3,)}
SHAPES |= {"image": (2, 3, 4, 4), "kernel": (2, 3, 2, 2)}


def flat(value):
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in flat(item)]
    return [value] if torch.is_tensor(value) else []


class Call:
    """One run of the text, in which the variable `tracked`, or the layer, requires grad."""

    def __init__(self, text, tracked=None):
        torch.default_generator.manual_seed(1)
        self.tensors = {name: 0.2 + 0.6 * torch.rand(shape) for name, shape in SHAPES.items()}
        if tracked in self.tensors:
            self.tensors[tracked] = self.tensors[tracked].requires_grad_().clone()
        self.tensors |= {"index": torch.tensor([2, 0, 1]), "mask": torch.eye(3, dtype=torch.bool)}
        call = ast.parse(text, mode="eval").body
        function, self.weights = self.evaluate(call.func), []
        args, kwargs = self.arguments(call)
        is_layer = isinstance(function, nn.Module)
        owner, _, name = ast.unparse(call.func.func if is_layer else call.func).rpartition(".")
        if owner in self.tensors:
            owner, args = "torch.Tensor", [self.tensors[owner], *args]
        operation = table.operation(f"{OWNERS.get(owner, owner)}.{name}")
        self.bound = operation.signature.bind(args, kwargs)
        if is_layer:
            self.bound += operation.constructor.bind(*self.arguments(call.func))
            self.weights = list(function.requires_grad_(tracked == WEIGHTS).parameters())
        self.facts = operation.facts(self.bound, lambda x: Given.TENSOR if flat(x) else x)
        self.state = torch.get_rng_state()
        self.result = function(*args[owner == "torch.Tensor" :], **kwargs)

    def evaluate(self, node):
        names = {"torch": torch, "nn": nn, "F": nn.functional, **self.tensors}
        return eval(ast.unparse(node), names)

    def arguments(self, call):
        kwargs = {keyword.arg: self.evaluate(keyword.value) for keyword in call.keywords}
        return list(map(self.evaluate, call.args)), kwargs

    def parameters_given(self, tensor):
        return {name for name, value in self.bound if any(one is tensor for one in flat(value))}

    def total(self):
        return sum(result.sum() for result in flat(self.result) if result.requires_grad)


def raises(message, action):
    try:
        action()
    except RuntimeError as error:
        assert message in str(error)
        return True
    return False


def shares(first, second):
    return first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr()


def nesting(kinds):
    return [nesting(kind) for kind in kinds] if isinstance(kinds, list | tuple) else None


def calls_in(line):
    return [call.strip() for call in line.split(";")]


def check_without_autograd(text):
    call = Call(text)
    facts, given = call.facts, [one for one in call.bound if flat(one[1])]
    assert facts.draws == (not torch.equal(call.state, torch.get_rng_state()))
    assert facts.weights == bool(call.weights)
    assert set(facts.writes) == {name for name, value in given if flat(value)[0]._version}
    results = flat(call.result)
    viewed = [name for name, value in given if results and shares(results[0], flat(value)[0])]
    assert [facts.views] == (viewed or [""])
    assert facts.same == any(call.result is value for _, value in given)
    assert facts.scalar == (torch.is_tensor(call.result) and call.result.ndim == 0)
    assert (facts.result == "number") == isinstance(call.result, int)
    if results and not facts.several:
        assert nesting(facts.result) == nesting(call.result)
    return [name for name in SHAPES if call.parameters_given(call.tensors[name])]


def check_saved(text, tracked):
    call = Call(text, tracked)
    keys = {WEIGHTS} if tracked == WEIGHTS else call.parameters_given(call.tensors[tracked])
    assert torch.is_tensor(call.total()) == bool(keys & call.facts.saves.keys()), tracked
    if not torch.is_tensor(call.total()):
        return
    saved = {one for key in keys for one in call.facts.saves.get(key, ())}
    call.total().backward()
    assert raises("a second time", call.total().backward) == bool(saved), tracked
    used = [name for name, tensor in call.tensors.items() if call.parameters_given(tensor)]
    for written in [*used, *[WEIGHTS] * bool(call.weights), 0]:
        call = Call(text, tracked)
        total = call.total()
        named = {WEIGHTS: call.weights, 0: flat(call.result)[:1]}
        targets = named.get(written) or [call.tensors[written]]
        holders = {*[WEIGHTS] * (written == WEIGHTS)}
        for target in targets:
            holders |= {k for k, result in enumerate(flat(call.result)) if shares(result, target)}
            holders |= set() if 0 in holders else call.parameters_given(target)
            torch.autograd.graph.increment_version(target)
        is_partner = PARTNERS in saved and written not in (tracked, 0)
        is_listed = is_partner or not saved.isdisjoint(holders)
        assert raises("modified", total.backward) == is_listed, (tracked, written)


@pytest.mark.parametrize("line", CALLS.strip().splitlines(), ids=lambda line: calls_in(line)[0])
def test_a_call_does_what_the_table_says(line, subtests):
    for text in calls_in(line):
        with subtests.test(text):
            inputs = check_without_autograd(text)
            for tracked in [*inputs, *[WEIGHTS] * Call(text).facts.weights]:
                check_saved(text, tracked)


def programs_with(text):
    """The call, then a write to one operand or to the result, then a backward."""
    used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    inputs = [name for name in SHAPES if name in used]
    is_tuple = isinstance(Call(text).result, tuple)
    for tracked in inputs:
        if torch.is_tensor(Call(text, tracked).total()):
            lines = ["import torch", "from torch import nn", "import torch.nn.functional as F"]
            lines += ["index, mask = torch.arange(3), torch.eye(3) > 0"]
            lines += [
                f"{n} = torch.rand({SHAPES[n]}, requires_grad={n == tracked}) + 0" for n in inputs
            ]
            lines += [f"result = {text}{'[0]' * is_tuple}", "total = result.sum()"]
            for written in [*inputs, *sorted(used & {"index", "mask"}), "result"]:
                yield [*lines, f"with torch.no_grad(): {written}.zero_()", "total.backward()"]


@pytest.mark.parametrize("line", CALLS.strip().splitlines(), ids=lambda line: calls_in(line)[0])
def test_the_analysis_knows_which_write_spoils_a_call(line):
    wrong = []
    for lines in (lines for text in calls_in(line) for lines in programs_with(text)):
        is_spoilt = raises("modified", partial(exec, "\n".join(lines), {}))
        if [one.error for one in replayed(lines).passes] != ["spoilt" if is_spoilt else None]:
            wrong.append((is_spoilt, *lines[4:-1]))
    assert wrong == []


def test_the_table_is_of_the_installed_torch():
    with open(table.PATH) as file:
        assert f"from torch {torch.__version__.partition('+')[0]}." in file.readline()


@pytest.mark.parametrize("owner", ["nn.functional", "linalg", "fft", "special", "Tensor"])
def test_nearly_every_public_function_has_a_row(owner):
    holder = eval(f"torch.{owner}")
    names = [n for n in dir(holder) if n[0].islower() and inspect.isroutine(getattr(holder, n))]
    missing = [name for name in names if table.operation(f"torch.{owner}.{name}") is None]
    assert len(missing) <= len(names) // 10, missing


def test_every_layer_has_a_row():
    layers = {n for n, c in vars(nn).items() if isinstance(c, type) and issubclass(c, nn.Module)}
    bases = {"Module", "Container", "Sequential", "DataParallel", "RNNBase", "RNNCellBase"}
    missing = {name for name in layers if table.layer(name) is None}
    assert {name for name in missing if not name.endswith(("List", "Dict"))} == bases


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("multiply", "mul multiply Tensor.mul Tensor.mul_ Tensor.__mul__ div true_divide"),
        ("subtract", "sub subtract rsub neg negative Tensor.__rsub__ Tensor.__isub__"),
        ("log", "log log_softmax special.log_softmax nn.functional.logsigmoid nn.LogSoftmax"),
        ("compare", "dist nn.functional.cross_entropy nn.functional.l1_loss nn.BCEWithLogitsLoss"),
    ],
)
def test_all_spellings_have_one_role(role, names):
    for name in names.split():
        nodes = table.operation(f"torch.{name}").usual.nodes
        assert role_of(name.rpartition(".")[2], nodes) == role, name


@pytest.mark.parametrize("reduction", [Given.UNKNOWN, "a reduction that was never run"])
def test_an_unknown_option_proves_no_scalar(reduction):
    loss = table.operation("torch.nn.functional.mse_loss")
    facts = loss.facts([("reduction", reduction)], lambda value: value)
    assert facts.saves == loss.usual.saves and loss.usual.scalar and not facts.scalar


def test_no_reduction_over_a_dimension_is_taken_for_a_scalar():
    for operation in map(table.operation, table.names()):
        if "dim" in operation.signature.names:
            assert not operation.facts([("dim", 1)], lambda value: value).scalar


@pytest.mark.parametrize(
    ("member", "has_graph", "draws"),
    [("sample", False, True), ("rsample", True, True), ("entropy", True, False)],
)
@pytest.mark.parametrize("name", ["Normal", "Beta", "Laplace"])
def test_a_distribution_draws_and_keeps_the_graph_as_listed(name, member, has_graph, draws):
    given = torch.full((2,), 0.5, requires_grad=True)
    result = getattr(getattr(torch.distributions, name)(given, given), member)()
    facts = table.operation(f"torch.distributions.{name}.{member}").usual
    assert (bool(facts.saves), facts.draws) == (result.requires_grad, draws) == (has_graph, draws)


def test_randomness_is_known_by_the_last_name():
    names = "exponential_ randn_like dropout gumbel_softmax rsample multinomial exp zeros noise"
    assert [name for name in names.split() if not table.draws(name)] == ["exp", "zeros", "noise"]
