"""What pages, what makes a ticket, and what shares an alert. Times are in minutes."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from decisions.alerts.rules import RuleSpec
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.models import Alert
from decisions.services.alerts import save_rule
from decisions.sources.files import read_frames
from tests.alerts.test_evaluate import FIRED, RESOLVED, UPDATED, at_maximum, blocked, types
from tests.factories import at

FIELD = Path(__file__).parents[1] / "cases/field"


@pytest.fixture(autouse=True)
def ops(channel):
    return channel()


def run(minute, kind="Pod", **fields):
    return blocked(f"task-{minute}", kind=kind, since=at(minutes=minute), **fields)


@pytest.mark.parametrize(("kind", "lifetime"), [("Pod", 1), ("Job", 4), ("Workflow", 20)])
def test_a_new_one_off_each_minute_pages_once(see, kind, lifetime):
    messages = []
    for minute in range(20):
        runs = [run(start, kind) for start in range(max(0, minute + 1 - lifetime), minute + 1)]
        messages += see(minute, workloads=runs)
    assert [(m.type, m.data.severity, m.data.namespace) for m in messages] == [(FIRED, "page", "shop")]
    assert types(see(20, 22)) == [RESOLVED]


def test_one_offs_with_another_cause_or_namespace_are_apart(see):
    runs = [run(0), run(-1, namespace="bank"), run(-2, cause=Cause.POD_TOO_LARGE), run(-3, "CronJob")]
    assert types(see(0, 2, workloads=runs)) == [FIRED] * 4


def test_alerts_that_an_earlier_release_opened_for_each_run_are_not_sent_again(see, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("decisions.alerts.signals.is_one_off", lambda kind: False)
        assert types(see(0, 2, workloads=[run(0), run(-1)])) == [FIRED, FIRED]
    Alert.objects.update(rules=[])
    assert see(3, 10, 20, workloads=[run(0), run(-1), run(3)]) == []
    assert types(see(21, 30, workloads=[run(21)])) == [RESOLVED]
    assert types(see(31, 33)) == [RESOLVED]


def test_a_pod_that_is_stuck_for_certain_pages_with_a_possible_cause(see):
    [page] = see(0, 2, workloads=[blocked(certainty=Certainty.POSSIBLE, stuck_for_certain=True)])
    assert (page.data.severity, page.data.certainty) == ("page", "possible")


def test_pause_pods_make_a_ticket_about_headroom(see):
    workloads = replay(read_frames([FIELD / "eks-pause-pods-stuck.json.gz"]), Options()).workloads
    [ticket] = see(0, 2, 30, workloads=[replace(workload, since=at()) for workload in workloads])
    assert ticket.data.severity == "ticket"
    assert ticket.data.title.startswith("Headroom is lost: overprovisioning/pause")


def test_lost_headroom_pages_only_while_real_pods_wait(see):
    pause = at_maximum("pause", pods=9, placeholder=True)
    see(0, 2, workloads=[pause])
    [page] = see(3, workloads=[pause, at_maximum()])
    assert (page.type, page.data.severity, page.data.pods) == (UPDATED, "page", 1)
    assert "Headroom" not in page.data.title
    assert [(m.type, m.data.severity) for m in see(4, 6, 7, 8, workloads=[pause])] == [
        (RESOLVED, "page"),
        (FIRED, "ticket"),
    ]


def test_an_earlier_releases_page_about_pause_pods_is_not_sent_again(see):
    see(0, 2, workloads=[at_maximum("pause")])
    assert see(3, 10, 30, workloads=[at_maximum("pause", placeholder=True)]) == []


def explained(tmp_path, name="web", image="shop/web:1", priority=0, minutes=1, declined=False):
    since = "2026-11-02T08:00:00Z"
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since}
    container = {"name": "app", "image": image, "resources": {"requests": {"cpu": "64"}}}
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": f"2026-11-02T08:{minutes:02}:00Z"}
    pod = {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "creationTimestamp": since},
        "spec": {"containers": [container], "priority": priority},
        "status": {"phase": "Pending", "conditions": [refused]},
    }
    node = {
        "kind": "Node",
        "metadata": {"name": "node-1", "labels": {"eks.amazonaws.com/nodegroup": "general"}},
        "status": {"allocatable": {"cpu": "4", "pods": "9"}, "conditions": [ready]},
    }
    event = {
        "kind": "Event",
        "metadata": {"name": "event", "namespace": "shop"},
        "involvedObject": {"kind": "Pod", "name": name, "namespace": "shop"},
        "source": {"component": "cluster-autoscaler"},
        "reason": "NotTriggerScaleUp",
        "message": "pod didn't trigger scale-up: 1 Insufficient cpu",
        "lastTimestamp": ready["lastTransitionTime"],
    }
    items = [{"apiVersion": "v1"} | item for item in ([pod, node, event] if declined else [pod, node])]
    (tmp_path / "cluster.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    [workload] = replay(read_frames([tmp_path / "cluster.json"]), Options()).workloads
    return workload


@pytest.mark.parametrize(
    ("facts", "is_stuck"),
    [({}, False), ({"declined": True}, True), ({"minutes": 16}, True), ({"minutes": 16, "priority": -99}, False)],
)
def test_what_is_stuck_for_certain(tmp_path, facts, is_stuck):
    assert explained(tmp_path, **facts).stuck_for_certain is is_stuck


@pytest.mark.parametrize(
    ("name", "image", "priority", "is_placeholder"),
    [
        ("spare", "registry.k8s.io/pause:3.10", -1, True),
        ("spare", "rancher/mirrored-pause@sha256:0a", -10, True),
        ("balloon", "ubuntu", -5, True),
        ("cluster-overprovisioner", "localhost:5000/pause", 0, True),
        ("batch", "shop/batch:1", -1, False),
        ("batch", "pause/batch:1", -1, False),
        ("web", "registry.k8s.io/pause:3.10", 0, False),
        ("placeholder-images", "shop/images:1", 0, False),
    ],
)
def test_what_is_a_placeholder(tmp_path, name, image, priority, is_placeholder):
    assert explained(tmp_path, name, image, priority).placeholder is is_placeholder


@pytest.mark.parametrize("is_clearing", [False, True])
@pytest.mark.parametrize(("before", "after"), [("1h", "5m"), ("2m", "5m")])
def test_a_changed_resolves_after_applies_to_open_alerts(see, before, after, is_clearing):
    save_rule(RuleSpec(name="workload-blocked", clear_after=before))
    see(0, 2, workloads=[blocked()])
    if is_clearing:
        see(3)
    save_rule(RuleSpec(name="workload-blocked", clear_after=after))
    assert see(3.1, 7) == []
    assert types(see(8.5)) == [RESOLVED]
