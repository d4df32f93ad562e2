"""A cluster, a change, and what the real Cluster Autoscaler or Karpenter then did."""

import pytest

from tests.cases.scoring import CASES, command_misses, expected

TRUTH = expected("forecasts/expected.json")


@pytest.mark.parametrize("name", TRUTH)
def test_the_forecast_matches_what_happened(name):
    assert command_misses("forecasts", CASES / "forecasts" / name, TRUTH[name]) == []
