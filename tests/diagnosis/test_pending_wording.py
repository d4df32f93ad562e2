"""The words for pods that the autoscaler ignores, and for those whose node is on the way."""

from pathlib import Path

import pytest

from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.sources.files import read_text
from tests.builders import autoscaler, explain, full, node, pods, status

FULL_GROUPS = "2m Normal NotTriggerScaleUp pod/{} pod didn't trigger scale-up: 2 max node group size reached"


def pasted(text):
    (workload,) = replay([read_text(text)], Options()).workloads
    return workload


@pytest.mark.parametrize("name", ["fluentd-migrate-x2k4q", "kube-proxy-x2k4q", "web-x2k4q"])
def test_a_name_does_not_make_a_daemonset_pod(name):
    assert pasted(FULL_GROUPS.format(name)).cause == "max-size-reached"


def test_a_node_that_only_the_log_names_gets_no_cordon_command():
    workload = pasted((Path(__file__).parents[1] / "cases" / "more_pastes" / "attach-limit.txt").read_text())
    assert workload.cause == "scheduler-disagrees"
    assert not any("cordon" in (fix.command or "") for fix in workload.fixes)


def test_pods_that_wait_for_nodes_of_two_groups_are_one_entry_with_one_sentence():
    nodes = [full(node(f"n-{group}", group=group)) for group in "ab"]
    growing = status(dict.fromkeys("ab", (1, 2, 0, 9, "InProgress")))
    (workload,) = explain(nodes, growing, autoscaler("1.30.5"), pods("web", 2, "3")).workloads
    assert len(workload.pods) == len(workload.pending) == 2
    assert workload.summary == "2 nodes of a and b are on the way."
