import pytest

from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.sources.files import read_text
from tests.builders import autoscaler, event, explain, full, manifest, node, pods, status

ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
ON = "--enable-provisioning-requests=true"
IGNORED = "Unschedulable pod didn't trigger scale-up, because it's consuming ProvisioningRequest shop/job"


def request(*conditions, name="job", count=3, kind=ATOMIC, age=10):
    stated = [dict(zip(("type", "status"), one.split("="), strict=True)) for one in conditions]
    spec = {"provisioningClassName": kind, "podSets": [{"count": count}]}
    return manifest("ProvisioningRequest", name, "shop", age=age, spec=spec, status={"conditions": stated})


def verdict(*items, flag=ON, target=1, cpu="3", domain="autoscaling.x-k8s.io"):
    waiting = pods("train", 3, cpu, age=1, annotations={f"{domain}/consume-provisioning-request": "job"})
    groups = status({"general": (1, target, 0, 5, "InProgress" if target > 1 else "NoActivity")})
    (workload,) = explain(autoscaler("1.35.2", flag), full(node("n1")), groups, waiting, *items).workloads
    return workload


@pytest.mark.parametrize(
    ("items", "says", "helps"),
    [
        ([], "The input does not show", None),
        ([request(name="other")], "does not exist", False),
        ([request()], "No autoscaler has accepted", None),
        ([request("Accepted=True", "Provisioned=False")], "is not provisioned", None),
        ([request("Provisioned=False", count=7)], "7 new nodes at once for 7 pods, and general can add 4", False),
        ([request("Provisioned=False", "Failed=True")], "has failed", False),
        ([request("Provisioned=True", "BookingExpired=True")], "has expired", False),
        ([request("Provisioned=True")], "no room is left", False),
        ([request("Provisioned=False", kind="check-capacity.autoscaling.x-k8s.io")], "never adds a node", None),
    ],
)
def test_what_stops_the_request_is_said(items, says, helps):
    found = verdict(items)
    assert (found.cause, found.waiting.helps) == ("provisioning-request-unmet", helps)
    assert says in found.summary


def test_the_older_annotation_counts_too():
    assert verdict(domain="cluster-autoscaler.kubernetes.io").cause == "provisioning-request-unmet"


def test_the_autoscalers_event_confirms_it():
    assert verdict(event("train-0", "", IGNORED)).certainty == "confirmed"


def test_pods_that_fit_no_group_name_that_as_well():
    assert "pod-too-large" in verdict(request("Provisioned=False"), cpu="64").also


def test_pods_wait_for_the_nodes_of_a_provisioned_or_new_request():
    assert verdict(request("Provisioned=True", age=1), target=4).cause == "scale-up-in-progress"
    assert verdict(request("Accepted=True", age=0)).cause == "scale-up-in-progress"


def test_without_the_flag_the_pods_are_ordinary():
    assert verdict(request(), flag="--v=4").cause == "scale-up-in-progress"


@pytest.mark.parametrize("before", ["", "  Normal      2m (x3 over 9m)  cluster-autoscaler  "])
def test_the_pasted_event_names_the_request(before):
    (found,) = replay([read_text(before + IGNORED)], Options()).findings
    assert (found.cause, found.fixes[-1].command.split()[-1]) == ("provisioning-request-unmet", "job")
