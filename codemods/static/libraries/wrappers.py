"""DataParallel and its kin, and the helpers of frameworks that hand back what they are given."""

from __future__ import annotations

from ...autograd.trace import Replica
from ...torchspec.models import HANDING_BACK
from ..abstract_values import Instance, Keywords, Opaque, Seq, Value, presumed, unknown
from ..machine import Machine
from .module_tree import all_weights, as_module


def first(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    return args[0] if args else next(iter(kwargs.values()), unknown())


def parallel(m: Machine, name: str, args: list[Value], kwargs: Keywords) -> Value:
    """They act as their network, except in how its state can be named, and in DDP's all-reduce."""
    network = as_module(args[0] if args else kwargs.get("module", unknown()))
    if type(network) is Instance:
        network.is_wrapped = True
    if name.endswith(".DistributedDataParallel") and isinstance(network, (Instance, Opaque)):
        options = (kwargs.get(option) for option in ("find_unused_parameters", "static_graph"))
        replica = Replica(all_weights(network), any(presumed(one) is True for one in options))
        m.heap.replicas[network.cell if type(network) is Opaque else network] = replica
        m.writer.trace.replicas.append(replica)
        if type(network) is Instance:
            network.changed()
    return network


def note_forward(m: Machine, network: object) -> None:
    if replica := m.heap.replicas.get(network):
        m.heap.effects += 1  # a summary of what encloses it would hide the call
        if m.grad.enabled:
            replica.forwards.append(m.writer.tick())


def _each(m: Machine, args: list[Value], kwargs: Keywords) -> Value:
    return Seq(args, "tuple") if len(args) > 1 else first(m, args, kwargs)


METHODS = {**dict.fromkeys(HANDING_BACK, _each), "scale_loss": first}
