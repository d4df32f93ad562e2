"""Faults staged on a real control plane, with Karpenter's own controllers. The expected causes are model-labelled."""

import pytest

from tests.cases.scoring import CASES, answer, expected, misses

FOLDER = CASES / "karpenter" / "recordings"
TRUTH = expected("karpenter/recordings/expected.json")


@pytest.mark.parametrize("name", TRUTH)
def test_each_recording_gets_its_answer(name):
    assert misses("recordings", FOLDER / name, TRUTH[name]) == []


@pytest.mark.parametrize(("log", "cloud"), [(False, True), (True, False), (False, False)])
@pytest.mark.parametrize("name", TRUTH)
def test_less_evidence_confirms_no_wrong_cause(name, log, cloud):
    found = answer(FOLDER / name, log=log, cloud=cloud)["workloads"]
    assert {f"{one['namespace']}/{one['name']}" for one in found} == TRUTH[name]["workloads"].keys()
    for one in found:
        is_right = one["cause"] in TRUTH[name]["workloads"][f"{one['namespace']}/{one['name']}"]
        assert is_right or one["certainty"] != "confirmed", one["summary"]


@pytest.mark.parametrize("cloud", [True, False])
def test_no_frame_of_a_healthy_burst_has_a_stuck_pod(cloud):
    found = [one for frame in (FOLDER / "healthy-cycle").iterdir() for one in answer(frame, cloud=cloud)["workloads"]]
    assert {(one["cause"], one["stuck_for_certain"]) for one in found} == {("scale-up-in-progress", False)}
