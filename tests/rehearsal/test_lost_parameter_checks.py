"""The checks of a repair that brings a parameter to its optimizer can each fail."""

import pytest
from gradmend.core.faults import Lost, Place, Span
from gradmend.live.history import BackwardSeen, History, StepSeen
from gradmend.verify.checks.comparison import Unproven
from gradmend.verify.checks.registered import check_parameters_learn

SITE = Span("train.py", 1, 0, 1, 1)
FAULT = Lost(kind="container", built=Place(SITE), used=Place(SITE))


def run(*optimizers, loss=1.0, routes=1.0):
    reached = {"head#0": (1.0, 1.0), "layers#1": (routes, routes)}
    backward = BackwardSeen(SITE, "", loss, False, True, reached, {}, [])
    steps = [StepSeen(SITE, 1, False, {leaf: [0] for leaf in held}, 0.0) for held in optimizers]
    return History([backward], steps)


BOTH = ["head#0", "layers#1"]


def test_the_evidence_names_what_now_learns():
    evidence = check_parameters_learn(FAULT, run(["head#0"]), run(BOTH), "run")
    assert evidence.verdict == "verified"
    assert evidence.passed[0].endswith("1 more parameter: `layers`.")


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (run(["head#0"]), "no further parameter learns"),
        (run([]), "trains less"),
        (run(BOTH, ["layers#1"]), "two steps use the same gradient"),
        (run(BOTH, loss=2.0), "changes the first loss"),
        (run(BOTH, routes=2.0), "changes how the first loss reaches"),
    ],
)
def test_a_wrong_repair_is_refuted(after, reason):
    with pytest.raises(Unproven, match=reason):
        check_parameters_learn(FAULT, run(["head#0"]), after, "run")
