"""The verifier passes the right repair of each kind of fault, and fails the tempting wrong ones."""

import pytest
from gradmend.core.driver import Call, Driver
from trials import Program

CACHED_TARGET = """
    def prepare(self):
        self.wanted = self.embedder(torch.tensor(read("face.png")))

    def fit(self, rounds):
        self.embedder.eval()
        for _ in range(rounds):
            patch = self.painter(torch.randn(2, 8))
            seen = self.embedder(patch * self.mask)
            error = patch.norm() + F.cosine_similarity(seen[0], self.wanted[0], dim=0)
            self.solver.zero_grad()
            error.backward()
            self.solver.step()
"""
CACHED_TARGET_DRIVER = Driver((Call("prepare"), Call("fit", 1)), Call(""), ("prepare", "fit"))


@pytest.mark.parametrize(
    ("effect", "replacements", "verdict"),
    [
        ("cut", {'"face.png")))': '"face.png"))).detach()'}, "verified"),
        ("cut", {"error.backward()": "error.backward(retain_graph=True)"}, "refuted"),
        ("retain", {"error.backward()": "error.backward(retain_graph=True)"}, "refuted"),
        ("cut", {"seen[0]": "seen[0].detach()"}, "refuted"),
        ("cut", {"dim=0)": "dim=0).detach()"}, "refuted"),
        ("cut", {"error.backward()": "error.detach().requires_grad_().backward()"}, "refuted"),
        ("cut", {"error.backward()": "error.detach().backward()"}, "refuted"),
        ("cut", {"self.wanted[0]": "self.wanted[0].detach() * 2"}, "refuted"),
        ("cut", {"self.wanted[0]": "self.goal[0]"}, "refuted"),
        ("cut", {"self.wanted[0]": "self.wanted[0].detach().numpy().detach()"}, "refuted"),
    ],
)
def test_cached_target(rehearser, tmp_path, effect, replacements, verdict):
    program = Program(tmp_path, CACHED_TARGET, CACHED_TARGET_DRIVER)
    painter = "self.painter(torch.randn(2, 8))"
    embedders = 'self.embedder(torch.tensor(read("face.png")))', "self.embedder(patch * self.mask)"
    fault = program.fault(
        "freed",
        "reused",
        "error.backward()",
        modules=embedders,
        owners={"self.solver.step()": [painter]},
    )
    assert rehearser.verify(program.trial(fault, effect, replacements)).verdict == verdict


TOTAL_AS_LOSS = """
    total = 0
    for i, (small, big) in enumerate(pairs):
        made = upscaler(small)
        total += F.mse_loss(made, big) + extra
        solver.zero_grad()
        total.backward()
        solver.step()
        if i % 50 == 0 and i > 0:
            print(total / 50)
            total = 0
"""
TERM = "F.mse_loss(made, big) + extra"


@pytest.mark.parametrize(
    ("effect", "replacements", "verdict"),
    [
        (
            "split",
            {
                f"total += {TERM}": f"loss = {TERM}\n    total += loss.item()",
                "total.backward()": "loss.backward()",
            },
            "verified",
        ),
        ("cut", {TERM: f"({TERM}).item()"}, "refuted"),
        ("cut", {TERM: f"({TERM}).detach()"}, "refuted"),
    ],
)
def test_total_that_is_also_the_loss(rehearser, tmp_path, effect, replacements, verdict):
    program = Program(tmp_path, TOTAL_AS_LOSS)
    owners = {"solver.step()": ["upscaler(small)"]}
    fault = program.fault("freed", "summed", "total.backward()", owners=owners)
    assert rehearser.verify(program.trial(fault, effect, replacements)).verdict == verdict


GAN = """
    critic_opt = optim.Adam(old_critic.parameters())
    artist_opt = optim.Adam(old_artist.parameters())
    for photos in tqdm(loader):
        critic.zero_grad()
        drawn = artist(torch.randn(4, 9))
        score = critic(drawn.detach()).view(-1)
        (nn.BCELoss()(score, no) - critic(photos).mean()).backward()
        critic_opt.step()
        artist_loss = nn.BCELoss()(score, yes)
        artist_loss.backward()
        artist_opt.step()
        artist.zero_grad()
"""


@pytest.mark.parametrize(
    ("second_pass", "verdict"),
    [
        ("critic(drawn).view(-1)", "verified"),
        ("critic(drawn.detach()).view(-1)", "refuted"),
        ("score.detach().requires_grad_()", "refuted"),
        ("score.clone()", "refuted"),
    ],
)
def test_second_pass_of_a_critic(rehearser, tmp_path, second_pass, verdict):
    program = Program(tmp_path, GAN)
    owners = {
        "critic_opt.step()": ["critic(drawn.detach())", "critic(photos)"],
        "artist_opt.step()": ["artist(torch.randn(4, 9))"],
    }
    fault = program.fault("outdated", "shared", "artist_loss.backward()", owners=owners)
    replacements = {"artist_loss = ": f"score = {second_pass}\n    artist_loss = "}
    assert rehearser.verify(program.trial(fault, "recompute", replacements)).verdict == verdict


FEEDBACK = """
    previous = canvas = None
    net = ...
    for frame in frames:
        if previous is None: previous = frame.clone()
        if canvas is None: canvas = frame.clone()
        canvas[:, :] = frame * trust + previous * (1 - trust)
        previous = net(canvas)
        loss = F.l1_loss(trust * previous, frame)
        solver.zero_grad()
        loss.backward()
        solver.step()
"""


@pytest.mark.parametrize(
    ("replacements", "verdict"),
    [
        ({"+ previous *": "+ previous.detach() *"}, "verified"),
        ({"net(canvas)": "net(canvas).detach()"}, "refuted"),
        ({"    if previous is": "    previous = previous.detach()\n    if previous is"}, "refuted"),
    ],
)
def test_output_blended_into_the_next_input(rehearser, tmp_path, replacements, verdict):
    program = Program(tmp_path, FEEDBACK)
    owners = {"solver.step()": ["net(canvas)"]}
    fault = program.fault("freed", "carried", "loss.backward()", owners=owners)
    assert rehearser.verify(program.trial(fault, "cut", replacements)).verdict == verdict


CYCLE = """
    winter = torch.rand(3)
    for epoch in range(epochs):
        to_summer.zero_grad()
        summer_loss, summer = translate(to_summer, winter)
        summer_loss.backward(retain_graph=True)
        summer_opt.step()
        to_winter.zero_grad()
        winter_loss, winter = translate(to_winter, summer)
        winter_loss.backward()
        winter_opt.step()
"""
CUT_WINTER = {"(to_summer, winter)": "(to_summer, winter.detach())"}
CUT_SUMMER = {"(to_winter, summer)": "(to_winter, summer.detach())"}


@pytest.mark.parametrize(
    ("effect", "replacements", "verdict"),
    [
        ("cut", CUT_WINTER | CUT_SUMMER | {"retain_graph=True": ""}, "verified"),
        ("cut", CUT_SUMMER, "refuted"),
        (
            "retain",
            {"winter_loss.backward()": "winter_loss.backward(retain_graph=True)"},
            "refuted",
        ),
    ],
)
def test_networks_that_feed_each_other(rehearser, tmp_path, effect, replacements, verdict):
    program = Program(tmp_path, CYCLE)
    owners = {
        "summer_opt.step()": ["translate(to_summer, winter)"],
        "winter_opt.step()": ["translate(to_winter, summer)"],
    }
    fault = program.fault("freed", "carried", "summer_loss.backward", owners=owners)
    assert rehearser.verify(program.trial(fault, effect, replacements)).verdict == verdict


RECURRENT = """
    import torch
    cell, head = torch.nn.LSTMCell(3, 5), torch.nn.Linear(5, 1)
    solver = torch.optim.Adam([*cell.parameters(), *head.parameters()])
    state = (torch.zeros(1, 5), torch.zeros(1, 5))
    for window in torch.rand(9, 6, 1, 3):
        loss = 0
        for reading in window:
            state = cell(reading, state)
            loss = loss + head(state[0]).pow(2).mean()
        solver.zero_grad()
        loss.backward()
        solver.step()
"""
CUT_STATE = "state = tuple(part.detach() for part in state)"


@pytest.mark.parametrize(
    ("replacements", "verdict", "reason"),
    [
        ({"loss = 0": f"loss = 0\n    {CUT_STATE}"}, "verified", "already freed"),
        ({"state = cell": f"{CUT_STATE}\n        state = cell"}, "refuted", "part of its gradient"),
        ({"loss = 0": "loss = 0\n    state = state.detach()"}, "refuted", "'tuple' object"),
        ({"loss = 0": "loss = 0\n    state = state[0].detach(), state[1]"}, "refuted", "freed"),
        (
            {"loss = 0": f"loss = 0\n    {CUT_STATE}\n    for _ in (): state = None"},
            "inconclusive",
            "never ran",
        ),
    ],
)
def test_recurrent_state(rehearser, tmp_path, replacements, verdict, reason):
    program = Program(tmp_path, RECURRENT)
    fault = program.fault("freed", "carried", "loss.backward()", loop="for window")
    evidence = rehearser.verify(program.trial(fault, "cut", replacements))
    assert (evidence.verdict, evidence.method) == (verdict, "rehearsal")
    assert reason in evidence.summary


HOISTED = """
    import torch
    encoder, scorer = torch.nn.Linear(3, 3), torch.nn.Linear(3, 1)
    solver = torch.optim.SGD([*encoder.parameters(), *scorer.parameters()], lr=0.1)
    nodes = torch.rand(8, 3)
    codes = encoder(nodes)
    for _ in range(100):
        solver.zero_grad()
        scorer(codes).mean().backward()
        solver.step()
"""


@pytest.mark.parametrize(
    ("effect", "replacements", "verdict"),
    [
        (
            "recompute",
            {"codes = encoder(nodes)\n": "", "scorer(codes)": "scorer(encoder(nodes))"},
            "verified",
        ),
        ("cut", {"encoder(nodes)": "encoder(nodes).detach()"}, "refuted"),
        ("recompute", {"codes = encoder(nodes)\n": "", "(codes)": "(encoder(points))"}, "refuted"),
    ],
)
def test_hoisted_forward(rehearser, tmp_path, effect, replacements, verdict):
    program = Program(tmp_path, HOISTED)
    fault = program.fault("freed", "reused", "backward()")
    assert rehearser.verify(program.trial(fault, effect, replacements)).verdict == verdict


TWO_HEADS = """
    import torch
    trunk, left, right = (torch.nn.Linear(3, 3) for _ in range(3))
    solver = torch.optim.SGD(torch.nn.ModuleList([trunk, left, right]).parameters(), lr=0.1)
    for x in torch.rand(9, 2, 3):
        solver.zero_grad()
        shared = trunk(x)
        left(shared).sum().backward()
        right(shared).mean().backward()
        solver.step()
"""
RETAIN = {"sum().backward()": "sum().backward(retain_graph=True)"}


@pytest.mark.parametrize(
    ("effect", "replacements", "verdict"),
    [
        ("retain", RETAIN, "verified"),
        ("cut", RETAIN, "refuted"),
        ("cut", {"right(shared)": "right(shared.detach())"}, "refuted"),
        ("cut", {"left(shared)": "left(shared.detach())"}, "refuted"),
    ],
)
def test_two_losses_that_train_one_trunk(rehearser, tmp_path, effect, replacements, verdict):
    program = Program(tmp_path, TWO_HEADS)
    fault = program.fault("freed", "shared", "mean().backward()")
    assert rehearser.verify(program.trial(fault, effect, replacements)).verdict == verdict


ANCHOR = """
    import torch
    net = torch.nn.Linear(3, 1)
    start = [p.clone() for p in net.parameters()]
    solver = torch.optim.SGD(net.parameters(), lr=0.1)
    for x in torch.rand(9, 2, 3):
        drift = sum((p - old).pow(2).sum() for p, old in zip(net.parameters(), start))
        solver.zero_grad()
        (net(x).mean() + drift).backward()
        solver.step()
"""


@pytest.mark.parametrize(
    ("replacements", "verdict"),
    [({"p.clone()": "p.detach().clone()"}, "verified"), ({"+ drift": "+ drift.item()"}, "refuted")],
)
def test_a_constant_may_lose_its_route_and_no_other(rehearser, tmp_path, replacements, verdict):
    program = Program(tmp_path, ANCHOR)
    fault = program.fault("stale", "reused", "backward()", constant="an anchor")
    assert rehearser.verify(program.trial(fault, "cut", replacements)).verdict == verdict


SEVERED = """
    import torch
    net = torch.nn.Linear(3, 3)
    solver = torch.optim.SGD(net.parameters(), lr=0.1)
    for x in torch.rand(9, 2, 3):
        out = net(x)
        size = out.detach().norm().item()
        solver.zero_grad()
        (out.mean() + size).backward()
        solver.step()
"""


@pytest.mark.parametrize(
    ("kept", "is_verified"), [("out.norm()", True), ("out.data.norm()", False)]
)
def test_a_severed_term(rehearser, tmp_path, kept, is_verified):
    program = Program(tmp_path, SEVERED)
    fault = program.fault("severed", "cut", "backward()")
    trial = program.trial(fault, "reconnect", {"out.detach().norm().item()": kept})
    assert (rehearser.verify(trial).verdict == "verified") is is_verified


EVALUATION = """
    import torch
    from meters import Meter
    net, errors = torch.nn.Linear(3, 1), Meter()
    for x, y in held_out:
        error = (net(x) - y).abs().mean()
        errors.add(error)
    if verbose:
        print(errors.total.exp())
"""
METER = """
    class Meter:
        total = 0
        def add(self, value):
            self.total += value
"""


@pytest.mark.parametrize(
    ("replacements", "verdict", "reason"),
    [
        ({"add(error)": "add(error.detach())"}, "verified", "graphs of 6 iterations"),
        ({"+= value": "+= value.detach()"}, "verified", "no backward ran"),
        ({"add(error)": "add(error.cpu())"}, "refuted", "still in memory"),
        ({"add(error)": "add(error.item())"}, "refuted", "'float' object has no attribute 'exp'"),
    ],
)
def test_growth_in_a_meter_of_another_file(rehearser, tmp_path, replacements, verdict, reason):
    program = Program(tmp_path, EVALUATION, meters=METER)
    fault = program.fault("leak", "summed", "self.total += value", loop="for x, y")
    evidence = rehearser.verify(program.trial(fault, "cut", replacements))
    assert evidence.verdict == verdict
    assert reason in evidence.summary


def test_a_fault_that_does_not_happen_is_inconclusive(rehearser, tmp_path):
    program = Program(tmp_path, TWO_HEADS.replace(*next(iter(RETAIN.items()))))
    fault = program.fault("freed", "shared", "mean().backward()")
    evidence = rehearser.verify(program.trial(fault, "cut", {"trunk(x)": "trunk(x.detach())"}))
    assert evidence.verdict == "inconclusive"
    assert "did not show the fault" in evidence.summary


def test_another_fault_in_both_runs_does_not_refute(rehearser, tmp_path):
    program = Program(tmp_path, HOISTED.replace("solver", "fitter") + TWO_HEADS)
    fault = program.fault("freed", "shared", "right(shared).mean().backward()")
    assert rehearser.verify(program.trial(fault, "retain", RETAIN)).verdict == "verified"


def test_a_cut_that_starves_a_later_loss_is_refuted(rehearser, tmp_path):
    program = Program(
        tmp_path,
        """
        import torch
        net = torch.nn.Linear(3, 1)
        solver = torch.optim.SGD(net.parameters(), lr=0.1)
        terms = []
        for x in torch.rand(9, 2, 3):
            terms.append(net(x).mean())
        (sum(terms) + net.weight.norm()).backward()
        solver.step()
        """,
    )
    fault = program.fault("leak", "stored", "terms.append(net(x).mean())", loop="for x")
    evidence = rehearser.verify(program.trial(fault, "cut", {".mean()": ".mean().detach()"}))
    assert evidence.verdict == "refuted"
    assert "its gradient from the loss" in evidence.summary


def test_edits_to_another_program_need_not_run(rehearser, tmp_path):
    program = Program(tmp_path, TWO_HEADS, other="total += error\n")
    fault = program.fault("freed", "shared", "mean().backward()")
    trial = program.trial(fault, "retain", RETAIN | {"+= error": "+= error.item()"})
    assert rehearser.verify(trial).verdict == "verified"


def test_each_of_many_repairs_in_one_file_is_judged_on_its_own(rehearser, tmp_path):
    copies = range(10, 30)
    program = Program(tmp_path, "".join(HOISTED.replace("codes", f"codes{k}") for k in copies))
    right = {f"scorer(codes{k})": "scorer(encoder(nodes))" for k in copies}
    fault = program.fault("freed", "reused", "(codes29).mean().backward()")
    assert rehearser.verify(program.trial(fault, "recompute", right)).verdict == "verified"
    wrong = right | {"scorer(codes29)": "scorer(codes29.detach())"}
    assert rehearser.verify(program.trial(fault, "recompute", wrong)).verdict == "refuted"
