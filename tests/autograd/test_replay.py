"""The model, on traces that are built directly."""

import itertools

import pytest
from gradmend.autograd.graph import propagate
from gradmend.autograd.replay import Replay
from gradmend.autograd.trace import (
    Backward,
    Handover,
    Node,
    Optimizer,
    Saved,
    Step,
    Storage,
    Trace,
    Weights,
    Write,
    Zero,
)
from gradmend.core.faults import Place, Span

PLACE = Place(Span("train.py", 1, 0, 1, 1))


class Builder:
    def __init__(self):
        self.trace = Trace()
        self.tick = itertools.count(1).__next__

    def node(self, *operands, op="compute", saved=None, **facts):
        """With `saved`, it saves those storages, and a tensor of its own."""
        time = self.tick()
        parents = tuple(one for one in operands if isinstance(one, Node))
        weights = tuple(one for one in operands if isinstance(one, Weights))
        node = Node(time, PLACE.span, (), op, parents, weights, saves=saved is not None, **facts)
        node.saved = tuple(Saved(storage, time) for storage in saved or ())
        propagate([node])
        return self._add(self.trace.nodes, node)

    def backward(self, root, **facts):
        return self._add(self.trace.events, Backward(self.tick(), PLACE, (root,), **facts))

    def step(self, *weights, **facts):
        step = Step(self.tick(), PLACE, Optimizer("optimizer", list(weights)), **facts)
        return self._add(self.trace.events, step)

    def zero(self, *weights, **facts):
        zero = Zero(self.tick(), PLACE, Optimizer("", list(weights)), **facts)
        return self._add(self.trace.events, zero)

    def write(self, storage, **facts):
        return self._add(self.trace.writes, Write(self.tick(), PLACE, storage, **facts))

    def hand_over(self, to, node=None, **facts):
        return self._add(self.trace.handovers, Handover(self.tick(), PLACE, to, node, **facts))

    def _add(self, entries, entry):
        entries.append(entry)
        return entry

    @property
    def replay(self):
        return Replay(self.trace)

    @property
    def errors(self):
        return [one.error for one in self.replay.passes]

    @property
    def refused(self):
        return [(refusal.error, refusal.value) for refusal in self.replay.refusals]


@pytest.fixture
def run():
    return Builder()


@pytest.fixture
def w():
    return Weights("w")


@pytest.fixture
def v():
    return Weights("v")


def test_a_second_backward_raises_at_what_the_first_freed(run, w):
    saving = run.node(w, saved=[])
    total = run.node(saving, op="reduce")
    first = run.backward(total)
    run.backward(total)
    assert run.errors == [None, "freed"]
    assert run.replay.passes[1].freed == {saving: first}


@pytest.mark.parametrize(("saved", "retain"), [(None, False), ([], True)])
def test_nothing_is_freed_that_saved_nothing_or_was_retained(run, w, saved, retain):
    loss = run.node(w, saved=saved)
    run.backward(loss, retain=retain)
    run.backward(loss)
    assert run.errors == [None, None]


def test_a_backward_stops_at_a_cut(run, w, v):
    hidden = run.node(w, saved=[])
    run.backward(hidden)
    run.backward(run.node(run.node(hidden, op="cut"), v, saved=[]))
    assert run.errors == [None, None]
    assert run.replay.passes[1].reached == {v}


def test_inputs_limit_what_is_run_and_what_gets_a_gradient(run, w, v):
    trunk, other = run.node(w, saved=[]), Weights("other")
    run.backward(run.node(trunk, v, other, saved=[]), inputs=(v,))
    assert run.replay.ledger.current.keys() == {v}
    run.backward(trunk)
    assert run.errors == [None, None]


def test_a_write_spoils_only_what_was_saved_before_it(run, w):
    activation = Storage()
    early = run.node(w, saved=[activation])
    write = run.write(activation)
    late = run.node(w, saved=[activation])
    run.backward(late)
    run.backward(early)
    assert run.errors == [None, "spoilt"]
    assert run.replay.passes[1].spoilt == {early: write}


def test_a_write_after_the_backward_spoils_nothing(run, w):
    activation = Storage()
    run.backward(run.node(w, saved=[activation]))
    run.write(activation)
    assert run.errors == [None]


def test_a_step_is_a_write_to_the_parameters_that_have_a_gradient(run, w, v):
    on_w, on_v = run.node(w, saved=[w.storage]), run.node(v, saved=[v.storage])
    run.backward(on_w, retain=True)
    step = run.step(w, v)
    run.backward(on_v)
    run.backward(on_w)
    assert run.errors == [None, None, "spoilt"]
    replay = run.replay
    assert replay.passes[2].spoilt[on_w].step is step
    assert [replay.versions.version(one.storage, step.time) for one in (w, v)] == [1, 0]


def test_a_silent_write_spoils_without_an_error_and_hides_no_other(run, w):
    loss = run.node(w, saved=[w.storage])
    run.step(w, by_hand=True, silent=True)
    run.backward(loss, retain=True)
    run.step(w)
    run.step(w, silent=True)
    run.backward(loss)
    assert run.errors == [None, "spoilt"]
    assert run.replay.passes[0].spoilt[loss].silent


@pytest.mark.parametrize(("newest_is_freed", "error"), [(True, "freed"), (False, "spoilt")])
def test_the_newest_failing_node_gives_the_error(run, w, newest_is_freed, error):
    activation = Storage()
    nodes = [run.node(w, saved=[activation]), run.node(w, saved=[activation])]
    run.backward(nodes[newest_is_freed])
    run.write(activation)
    run.backward(run.node(*nodes, op="add"))
    assert run.errors == [None, error]


def test_events_under_unrelated_conditions_do_not_conflict(run, w):
    loss = run.node(w, saved=[])
    run.backward(loss, guesses=frozenset([1]))
    run.backward(loss, guesses=frozenset([2]))
    run.backward(loss)
    assert run.errors == [None, None, "freed"]


def test_a_backward_that_was_seen_to_pass_raises_nothing(run, w):
    loss = run.node(w, saved=[w.storage])
    run.backward(loss)
    run.step(w)
    run.backward(loss, observed="passed")
    assert run.errors == [None, None]


def test_the_ledger_shows_a_gradient_that_two_steps_used(run, w):
    first, one = run.backward(run.node(w)), run.step(w)
    second, two = run.backward(run.node(w)), run.step(w)
    (gradient,) = run.replay.ledger.history[w]
    assert gradient.steps == [one, two]
    assert [gradient.used_by(one), gradient.used_by(two)] == [[first], [first, second]]


def test_the_ledger_shows_a_gradient_cleared_before_its_step(run, w):
    backward, zero = run.backward(run.node(w)), run.zero(w)
    run.step(w)
    (gradient,) = run.replay.ledger.history[w]
    assert (gradient.backwards, gradient.steps, gradient.cleared_by) == ([backward], [], zero)


def test_the_ledger_shows_a_parameter_that_no_optimizer_holds(run, w, v):
    run.backward(run.node(w, v))
    step = run.step(w)
    assert {p: g.steps for p, g in run.replay.ledger.current.items()} == {w: [step], v: []}


def test_a_gradient_of_zeros_is_still_stepped(run, w):
    run.backward(run.node(w))
    run.zero(w, to_none=False)
    step = run.step(w)
    assert run.replay.ledger.current[w].used_by(step) == []
    assert run.replay.versions.version(w.storage, step.time) == 1


def test_no_gradient_comes_from_grad_or_goes_to_what_was_frozen_since(run, w, v):
    run.backward(run.node(w), fills_grad=False, inputs=(w,))
    loss = run.node(v)
    v.trainable, v.switches = False, (run.tick(),)
    run.backward(loss)
    v.trainable, v.switches = True, (*v.switches, run.tick())
    assert run.replay.ledger.history == {}


def test_a_backward_on_a_cut_value_is_refused(run, w):
    cut = run.node(run.node(w), op="cut")
    run.backward(cut)
    assert run.refused == [("no-graph", cut)]


def test_a_recorded_write_to_a_leaf_or_a_protected_view_is_refused(run, w):
    run.write(w.storage)
    run.write(Storage(), node=run.node(w))
    assert run.refused == []
    run.write(w.storage, node=run.node(w), leaf=w)
    node = run.node(w)
    run.write(Storage(), node=node, protected=True)
    assert run.refused == [("leaf-write", None), ("view-write", node)]


def test_a_protected_view_is_refused_once_its_base_is_written(run, w):
    view = run.node(w, op="view", protects=w.storage)
    run.backward(run.node(view))
    assert run.refused == []
    run.write(w.storage)
    run.node(view)
    assert run.refused == []  # that write was the operation's own
    run.step(w).place = Place(Span("train.py", 2, 0, 2, 1))
    run.node(view)
    assert run.refused == [("view-write", view)]


@pytest.mark.parametrize(
    ("to", "error"), [("numpy", "numpy"), ("deepcopy", "deepcopy"), ("optimizer", "non-leaf")]
)
def test_a_value_with_a_graph_is_refused_and_a_cut_one_is_not(run, w, to, error):
    value = run.node(w)
    run.hand_over(to, run.node(value, op="cut"))
    run.hand_over(to, run.node(value, op="unknown"))
    run.hand_over(to, value)
    assert run.refused == [(error, value)]


def test_only_numpy_refuses_a_leaf_and_only_while_autograd_is_on(run, w):
    for to in ("numpy", "deepcopy", "optimizer"):
        run.hand_over(to, leaf=w)
    run.hand_over("numpy", run.node(w), grad_enabled=False)
    assert run.refused == [("numpy", None)]


def test_a_replay_leaves_the_trace_as_it_was(run, w):
    loss = run.node(w, saved=[w.storage])
    run.backward(loss)
    run.step(w)
    run.backward(loss, observed="passed")
    entries = [w, *run.trace.nodes, *run.trace.events]
    before = [repr(entry) for entry in entries]
    assert run.replay.refusals == []
    assert ([repr(entry) for entry in entries], run.trace.writes) == (before, [])
