"""Incidents staged on Cluster Autoscaler 1.36. The expected codes are model-labelled."""

import pytest

from tests.cases.scoring import CASES, expected, misses

TRUTH = expected("recordings-current/expected.json")


@pytest.mark.parametrize("name", TRUTH)
def test_each_recording_gets_its_cause(name):
    assert misses("recordings", CASES / "recordings-current" / name, TRUTH[name]) == []
