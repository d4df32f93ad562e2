"""Random clusters, answered by the real autoscaler's templates, filters and estimator."""

import pytest

from tests.cases.scoring import CASES, expected, misses

TRUTH = expected("estimator/expected.json")


@pytest.mark.parametrize("name", TRUTH)
def test_the_rerun_agrees_with_the_autoscaler(name):
    assert misses("estimator", CASES / "estimator" / name, TRUTH[name]) == []
