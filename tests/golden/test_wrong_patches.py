"""The generator of wrong patches runs, and its oracle tells a wrong patch from a right one."""

from contextlib import closing

from golden_cases import CASES, lay_out
from gradmend.core.findings import Evidence
from harness import ROOT


class Credulous:
    def verify(self, trial):
        return Evidence("verified", "rehearsal")

    def behaviour(self, trial):
        return None

    def close(self):
        pass


def test_a_verifier_that_passes_everything_is_found_out(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from wrong_patches import Attempt, Bench, consult_oracle, show

    [case] = [case for case in CASES if case.name == "dcgan-sample-attached-in-critic-update"]
    with closing(Credulous()) as verifier:
        bench = Bench(case, lay_out(tmp_path, [case]) / case.name, verifier)
        attempts = list(bench.attempts(each=1, seed=0))
    right = Attempt(case, "right", case.after)
    consult_oracle([right, *attempts])
    assert {"cut moved", "cut doubled"} <= {one.kind for one in attempts}
    assert right.flaw == "" and any(one.flaw for one in attempts)
    show(attempts, with_verifier_alone=True)
    assert f"{case.name}: cut moved: " in capsys.readouterr().out
