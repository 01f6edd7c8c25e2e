"""The real program shows a wrong gradient too, and proves its repair."""

import pytest
from harness import run_gradmend
from programs import training_loop
from real_runs import PYTHON

LEAK_AND_SCALED_CLIPPING = (
    "judge(x, G(x).detach()).backward(); d_opt.step(); d_opt.zero_grad(); "
    "scaler.scale(fool(x)).backward(); clip_grad_norm_(G.parameters(), 0.1); "
    "scaler.step(g_opt); scaler.update(); g_opt.zero_grad()"
)


@pytest.mark.slow
def test_a_real_run_finds_and_verifies_both_rules(tmp_path):
    (tmp_path / "train.py").write_text(training_loop(LEAK_AND_SCALED_CLIPPING))
    ran = run_gradmend("diff", "--format=json", "--run", f"{PYTHON} train.py", cwd=tmp_path)
    found = {f["rule"]: (f["fix"]["method"], f["fix"]["verdict"]) for f in ran.json["findings"]}
    assert found == dict.fromkeys(("stale-gradient", "leaked-gradient"), ("run", "verified"))
