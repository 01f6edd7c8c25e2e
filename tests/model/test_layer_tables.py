"""What the analysis takes torch's layers to be, against the real ones."""

import inspect

import pytest
import torch
from gradmend.autograd.trace import Weights
from gradmend.static.abstract_values import Instance
from gradmend.static.libraries import networks
from torch import nn

pytestmark = [pytest.mark.xdist_group("torch"), pytest.mark.filterwarnings("ignore")]

CONTAINERS = {*networks._LISTS, *networks._DICTS}
# These take other layers, or have no behaviour of their own.
NO_LAYERS = set(
    """Module Container DataParallel RNNBase RNNCellBase TransformerEncoder TransformerDecoder
    NLLLoss2d""".split()
)
LAYERS = sorted(
    name
    for name, kind in vars(nn).items()
    if isinstance(kind, type) and issubclass(kind, nn.Module) and name not in CONTAINERS | NO_LAYERS
)
ARGUMENTS = {
    "AdaptiveLogSoftmaxWithLoss": (8, 4, [2]),
    "Unflatten": (1, (1, 2)),
    "Transformer": (2, 2, 1, 1, 2),
}


def build(name):
    kind = getattr(nn, name)
    if name in ARGUMENTS:
        return kind(*ARGUMENTS[name])
    if name in ("LSTM", "GRU", "RNN"):
        return kind(2, 2)
    parameters = inspect.signature(kind).parameters.values()
    needed = [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    if name.startswith("Fractional"):
        return kind(2, output_size=1)
    return kind(*[2] * len(needed))


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_has_weights_where_the_analysis_gives_it_some(name):
    modelled = Instance(None, f"torch.nn.{name}")
    networks.prepare(modelled)
    assert isinstance(modelled.native, Weights) == bool(list(build(name).parameters()))


@pytest.mark.parametrize("name", sorted(CONTAINERS))
def test_a_container_owns_the_parameters_of_its_items(name):
    layer = nn.Linear(2, 2, bias=False)
    item = layer.weight if name.startswith("Parameter") else layer
    container = getattr(nn, name)()
    container.update({"item": item}) if name in networks._DICTS else container.append(item)
    assert [id(parameter) for parameter in container.parameters()] == [id(layer.weight)]


@pytest.mark.parametrize("name", sorted(networks._SELF_METHODS - {"cuda"}))
def test_a_method_returns_its_module(name):
    layer = nn.Linear(2, 2)
    arguments = {"to": ["cpu"], "type": [torch.float64], "apply": [id]}.get(name, [])
    keywords = {"device": "cpu"} if name == "to_empty" else {}
    assert getattr(layer, name)(*arguments, **keywords) is layer


@pytest.mark.parametrize(
    "name", sorted({*networks._QUIET_METHODS, *networks._METHODS, *networks._INSTANCE_METHODS})
)
def test_a_method_is_one_of_torchs(name):
    assert any(hasattr(kind, name) for kind in (nn.LSTM, nn.parallel.DistributedDataParallel))
