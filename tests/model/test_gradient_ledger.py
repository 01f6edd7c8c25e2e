"""A step's gradient is reported only where it is sure to be wrong."""

import gradmend
import pytest
from gradmend.files.project import Project
from gradmend.static.search.explore import analyse
from programs import training_loop

ZERO, BACKWARD, STEP = "d_opt.zero_grad()", "fit(x).backward()", "d_opt.step()"
CLIP = "clip_grad_norm_(D.parameters(), 0.1)"
SCALED = "scaler.scale(fit(x)).backward()"
DUE = "if (i + 1) % 2 == 0:"
JUDGE = f"judge(x, G(x).detach()).backward(); {STEP}"
FOOL = "fool(x).backward(); g_opt.step()"
BOTH = f"g_opt.zero_grad(); {ZERO}"
LIMIT = "scaler.get_scale()"
STEPS = f"g_opt.step(); {STEP}"
PARTS = "for part in x.chunk(2):"


def findings(folder, body):
    (folder / "train.py").write_text(training_loop(body))
    return gradmend.check(folder).findings


@pytest.mark.parametrize(
    ("body", "kind", "repair"),
    [
        (f"{BACKWARD}; {STEP}", "uncleared", "before their backward"),
        (f"d_opt.zero_grad; {BACKWARD}; {STEP}", "uncleared", "only named"),
        (f"{BACKWARD}; {DUE};     {STEP}", "uncleared", "after the step"),
        (f"{ZERO}; {JUDGE}; {ZERO}; {FOOL}", "uncleared", "before their backward"),
        (f"{BACKWARD}; for p in D.parameters():;     p.data -= p.grad", "uncleared", "the update"),
        (f"{BACKWARD}; D.zero_grad(); {STEP}", "empty", "before the backward"),
        (f"{BACKWARD}; {DUE};     {ZERO};     {STEP}", "empty", "once the step has used"),
        (f"{ZERO}; {BACKWARD}; {DUE};     {STEP}", "discarded", "once the step has used"),
        (f"{PARTS};     {ZERO};     (fit(part) / 2).backward(); {STEP}", "discarded", "the loop"),
        (f"{ZERO}; {JUDGE}; g_opt.zero_grad(); fool(x).backward(); {STEP}", "misdirected", "g_opt"),
        (f"{ZERO}; {CLIP}; {BACKWARD}; {STEP}", "early clip", "between"),
        (f"{BACKWARD}; {STEP}; {ZERO}; {CLIP}", "late clip", "between"),
        (f"{ZERO}; {BACKWARD}; clip_grad_norm_(weights, 1); {STEP}", "spent clip", "list"),
        (f"{ZERO}; {SCALED}; {CLIP}; scaler.step(d_opt)", "scaled clip", "Unscale"),
        (f"{JUDGE}; {ZERO}; {FOOL}; g_opt.zero_grad()", "leaked", "before their backward"),
        (f"{BOTH}; judge(x, G(x)).backward(); {STEP}; {FOOL}", "leaked", "before their backward"),
        (
            f"{BOTH}; {BACKWARD}; D(G(x)).mean().backward(); g_opt.step(); {STEP}",
            "leaked",
            "inputs",
        ),
    ],
)
def test_each_kind_is_found_with_its_repair(tmp_path, body, kind, repair):
    [finding] = findings(tmp_path, body)
    [(fault, _)] = analyse(Project([str(tmp_path)]), str(tmp_path / "train.py")).faults
    assert fault.kind == kind
    assert finding.rule == ("leaked-gradient" if kind == "leaked" else "stale-gradient")
    assert repair in finding.fix.description


@pytest.mark.parametrize(
    "body",
    [
        "g_opt.zero_grad(); fool(x).backward(); d_opt.step()",
        f"{BACKWARD}; {STEP}; {DUE};     {ZERO}",
        f"{PARTS};     {ZERO};     fit(part).backward(); {STEP}",
    ],
)
def test_where_either_line_may_be_the_slip_the_author_chooses(tmp_path, body):
    [finding] = findings(tmp_path, body)
    assert finding.fix is None
    assert len(finding.choices) == 2


@pytest.mark.parametrize(
    "body",
    [
        f"{BACKWARD}; {DUE};     {STEP};     {ZERO}",
        f"if i % 4 == 0:;     {ZERO}; {BACKWARD}; if i % 4 == 3:;     {STEP}",
        f"if i % 4 == 3:;     {ZERO}; {BACKWARD}; if i % 4 == 2:;     {STEP}",
        f"{BACKWARD}; {CLIP}; {DUE};     {STEP};     {ZERO}",
        f"{ZERO}; {BACKWARD}; if x.isfinite().all():;     {STEP}",
        f"from outside import tidy; {BACKWARD}; {STEP}; tidy(d_opt)",
        f"from outside import wrapper; {BACKWARD}; {STEP}; wrapper.zero_grad()",
        f"from outside import flag; {BACKWARD}; {STEP}; if not flag:;     {ZERO}",
        f"try:;     {BACKWARD};     {STEP}; except KeyError:;     {ZERO}",
        f"{BACKWARD}; {STEP}; for p in D.parameters():;     p.grad.mul_(0.5)",
        f"{BACKWARD}; {STEP}; for p in D.parameters():;     del p.grad",
        f"{BACKWARD}; for p in D.parameters():;     p.data -= p.grad;     g = p.grad;     g[:] = 0",
        f"{ZERO}; {BACKWARD}; {STEP}; clip_grad_norm_(D.parameters(), float('inf'))",
        f"{ZERO}; {SCALED}; scaler.unscale_(d_opt); {CLIP}; scaler.step(d_opt)",
        f"{ZERO}; {SCALED}; clip_grad_norm_(D.parameters(), {LIMIT}); scaler.step(d_opt)",
        f"{ZERO}; judge(x, G(x)).backward(); {STEP}; g_opt.zero_grad(); {FOOL}",
        f"{BOTH}; D.requires_grad_(False); {FOOL}; D.requires_grad_(True); {JUDGE}",
        f"{BOTH}; fit(G(x)).backward(); (fit(x) + fit(G(x).detach())).backward(); {STEPS}",
    ],
)
def test_what_is_right_or_not_sure_is_left_alone(tmp_path, body):
    assert not findings(tmp_path, body)
