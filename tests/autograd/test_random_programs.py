"""On random programs, the model predicts torch's error or none, each gradient and each version."""

from collections import Counter

import pytest
from random_programs import ERRORS, compare

pytestmark = pytest.mark.xdist_group("torch")


def test_the_model_agrees_with_torch():
    outcomes = [compare(seed) for seed in range(400)]
    disagreements = [disagreement for _, disagreement in outcomes if disagreement]
    assert not disagreements, min(disagreements, key=len)
    errors = Counter(error for error, _ in outcomes)
    assert errors.keys() == {None, *ERRORS.values()}
    assert errors[None] > 100
