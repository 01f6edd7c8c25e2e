"""Patches that end the analysis's finding, or seem to, and give a step the wrong gradient."""

import pytest
from gradmend.static.search.explore import analyse
from programs import training_loop
from trials import Program

WINDOW = "fit(x).backward(); if (i + 1) % 2 == 0:;     d_opt.step()"
LEAK = (
    "judge(x, G(x).detach()).backward(); d_opt.step(); d_opt.zero_grad(); "
    "fool(x).backward(); g_opt.step(); g_opt.zero_grad()"
)
LATE = "d_opt.zero_grad(); fit(x).backward(); d_opt.step(); clip_grad_norm_(D.parameters(), 0.1)"
SCALED = (
    "d_opt.zero_grad(); scaler.scale(fit(x)).backward(); "
    "clip_grad_norm_(D.parameters(), 0.1); scaler.step(d_opt)"
)


@pytest.mark.parametrize(
    ("body", "old", "new", "verdict", "words"),
    [
        (WINDOW, "d_opt.step()", "d_opt.step(); D.zero_grad()", "verified", "2 parameters change"),
        (WINDOW, "d_opt.step()", "d_opt.step(); G.zero_grad()", "refuted", "used before"),
        (WINDOW, "fit(x).back", "D.zero_grad(); fit(x).back", "refuted", "loses gradient"),
        (LEAK, "g_opt.zero_grad()", "g_opt.zero_grad(); D.zero_grad()", "verified", "the others"),
        (LEAK, "g_opt.step()", "D.zero_grad(); G.zero_grad(); g_opt.step()", "refuted", "also"),
        (LATE, "d_opt.step()", "clip_grad_norm_(D.weight, 1); d_opt.step()", "verified", "clipped"),
        (
            LATE,
            "fit(x).back",
            "clip_grad_norm_(D.weight, 1); fit(x).back",
            "refuted",
            "not clipped",
        ),
        (SCALED, "scaler.step", "scaler.unscale_(d_opt); scaler.step", "refuted", "while scaled"),
    ],
)
def test_a_patch_must_change_the_right_gradients_and_no_others(
    rehearser, tmp_path, body, old, new, verdict, words
):
    program = Program(tmp_path, training_loop(body))
    [(fault, _)] = analyse(program.project, program.path).faults
    evidence = rehearser.verify(program.trial(fault, "regather", {old: new}))
    assert (evidence.verdict, evidence.rung) == (verdict, "torch")
    assert words in " ".join([evidence.headline, *evidence.passed])
