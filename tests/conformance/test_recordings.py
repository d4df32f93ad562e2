"""Incidents staged on the real autoscaler. The expected codes are model-labelled."""

import msgspec
import pytest

from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from tests.cases.scoring import RECORDINGS, answer, expected, frames_of, misses

TRUTH = expected("recordings.json")
WITHOUT = {"log": {"log": False}, "cloud": {"cloud": False}, "both": {"log": False, "cloud": False}}
FALL_BACKS = {
    ("multi-zone-group", "both"): "anti-affinity-unmet",
    ("no-capacity", "both"): "group-backoff",
    ("weighted-instances", "cloud"): "phantom-node",
    ("weighted-instances", "both"): "phantom-node",
}


@pytest.mark.parametrize("name", TRUTH)
def test_each_recording_gets_its_cause(name):
    assert misses("recordings", RECORDINGS / name, TRUTH[name]) == []


@pytest.mark.parametrize("without", WITHOUT)
@pytest.mark.parametrize("name", TRUTH)
def test_less_evidence_gives_the_same_cause_or_its_fall_back(name, without):
    if (name, without) not in FALL_BACKS:
        causes = {key: value for key, value in TRUTH[name].items() if key not in ("mentions", "verified_fix")}
        assert misses("recordings", RECORDINGS / name, causes, **WITHOUT[without]) == []
        return
    (workload,) = answer(RECORDINGS / name, **WITHOUT[without])["workloads"]
    (allowed,) = TRUTH[name]["workloads"].values()
    assert workload["cause"] == FALL_BACKS[name, without]
    assert workload["certainty"] != "confirmed"
    assert allowed[0] in workload["suspects"]
    assert any(fix["when"] == "check" and fix["command"] for fix in workload["fixes"])


@pytest.mark.parametrize("name", ["healthy-cycle", "preferred-anti-affinity"])
def test_a_healthy_cluster_raises_nothing_in_any_frame_read_alone(name):
    for frame in frames_of(RECORDINGS / name):
        analysis, _ = analyse(frame, Memory(), Options())
        assert {entry.cause for entry in (*analysis.workloads, *analysis.findings)} <= {"scale-up-in-progress"}


@pytest.mark.parametrize("name", ["never-joins", "spread-overshoot", "template-too-generous"])
def test_a_stored_memory_gives_the_same_answers(name):
    kept = stored = Memory()
    for frame in frames_of(RECORDINGS / name):
        first, kept = analyse(frame, kept, Options())
        second, stored = analyse(frame, msgspec.json.decode(msgspec.json.encode(stored), type=Memory), Options())
        assert first == second


def test_node_verdicts_agree_with_the_log_once_the_cluster_is_at_rest():
    nodes = answer(RECORDINGS / "scale-down-blocked")["nodes"]
    assert {node["certainty"] for node in nodes} == {"confirmed"}
    assert all(node["pod"] for node in nodes if node["stays"].startswith("pod-"))
