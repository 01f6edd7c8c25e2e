"""Use comes before names, and what rests on a name says so."""

from textwrap import dedent

import pytest
from gradmend import api

START = """\
import torch
net = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
"""
STEP = "optimizer.zero_grad(); loss.backward(); optimizer.step()"


@pytest.fixture
def check(tmp_path):
    def run(text, start=START):
        (tmp_path / "train.py").write_text(start + dedent(text))
        result = api.check(str(tmp_path / "train.py"))
        assert not result.errors
        return result.findings

    return run


def by_name(finding):
    return [one for one in finding.assumptions if one.endswith("going by its name")]


def patch_of(finding):
    return "".join(edit.text for edit in finding.fix.edits)


def summing(loss, afterwards=""):
    return f"""
        total = 0
        for x in loader:
            loss = {loss}; {STEP}
            total += loss
        {afterwards}
        """


@pytest.mark.parametrize("name", ["likelihood", "log_likelihood", "log_evidence", "flow.log_joint"])
def test_a_call_whose_result_is_used_is_no_logging(check, name):
    [finding] = check(summing(f"-{name}(net(x))"))
    assert finding.rule == "loss-total" and not by_name(finding)


@pytest.mark.parametrize(
    ("call", "patch"),
    [("writer.add_scalar('loss', total)", ".item()"), ("log_it(total)", ".detach()")],
)
def test_a_function_that_is_only_named_like_a_logger_keeps_its_tensor(check, call, patch):
    [finding] = check(summing("net(x).sum()", call))
    assert patch_of(finding) == patch
    assert by_name(finding)[0].startswith(f"{call.partition('(')[0]} only logs")


def caching(name, use=""):
    return f"""
        wanted = {name}(reference)
        {use}
        for x in loader:
            loss = (net(x) - wanted).pow(2).mean(); {STEP}
        """


@pytest.mark.parametrize("name", ["encoder", "embedder"])
@pytest.mark.parametrize(
    "use", ["{}.load_state_dict(saved)", "save({}.state_dict())", "shown = {}(other).detach()"]
)
def test_use_shows_a_network_whatever_its_name(check, name, use):
    [finding] = check(caching(name, use.format(name)))
    assert finding.rule == "cached-graph" and not by_name(finding)


def test_where_use_says_nothing_a_name_may_raise_a_finding_and_is_listed(check):
    assert not check(caching("embedder"))
    [finding] = check(caching("encoder"))
    assert by_name(finding) == ["encoder is a network, going by its name"]


def test_a_state_dict_alone_makes_no_network(check):
    assert not check(caching("schedule.value", "schedule.load_state_dict(saved)"))


PROBING = """
    codes = encoder(labelled)
    for x in loader:
        probe_opt.zero_grad(); F.nll_loss(probe(codes), y).backward(); probe_opt.step()
        main_opt.zero_grad(); F.l1_loss(decoder(encoder(x)), x).backward(); main_opt.step()
    """


def test_a_name_never_decides_between_two_patches(check):
    # With the names, `codes` is a constant to detach. Without, it may be `probe_opt`'s to train.
    [finding] = check(PROBING, start="")
    assert "probe_opt belongs to probe, going by its name" in finding.assumptions
    assert finding.fix is None


def test_names_that_change_nothing_leave_the_patch(check):
    start = "probe_opt = optim.Adam(probe.parameters())\n"
    start += "main_opt = optim.Adam(encoder.parameters())\n"
    [finding] = check(PROBING.replace("; main_opt.step()", ""), start)
    assert patch_of(finding) == ".detach()" and not by_name(finding)
