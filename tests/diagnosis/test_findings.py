import msgspec
import pytest

from decisions.cluster.names import DELETION_CANDIDATE_TAINT, INSTANCE_TYPE, ZONE
from decisions.diagnosis.causes.shared.scale_ups import PlacementRule
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.detect.cluster_autoscaler.sibling_names import family_of
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.replay import replay
from decisions.diagnosis.wording.fixes import fix_of
from decisions.sources.files import read_text
from tests.builders import ago, asg, explain, explain_all, frame, pod, status, taint
from tests.diagnosis.scaling import (
    BALANCED,
    WORKERS,
    ZONES,
    causes,
    found,
    log,
    planned,
    pool,
    removed,
    running,
    said,
    soft_spread,
    worker,
)


def workers(sizes, *flags, names=WORKERS, each=lambda place: {}, most=100):
    groups = dict(zip(names, sizes, strict=False))
    nodes = [
        pool(name, size, **{"zone": zone, **each(place)})
        for place, ((name, size), zone) in enumerate(zip(groups.items(), ZONES.values(), strict=False))
    ]
    return [running(groups, *flags, most=most), nodes]


def subnet(place):
    return {"labels": {"example.com/subnet": str(place)}}


@pytest.mark.parametrize(
    ("sizes", "is_imbalanced"), [((4, 1, 2), True), ((3, 1, 1), False), ((7, 4, 4), False), ((8, 4, 4), True)]
)
def test_the_threshold_of_an_imbalance(sizes, is_imbalanced):
    assert bool(found(explain(workers(sizes)), "zone-imbalance")) is is_imbalanced


@pytest.mark.parametrize(
    ("names", "subject"),
    [
        (["app-eu-west-1a", "app-eu-west-1b", "app-eu-west-1c"], "app"),
        (["ng-1a-large", "ng-1b-large", "ng-1c-large"], "ng-large"),
        (["pool-1", "pool-2", "pool-3"], "pool"),
        (["web-c", "web-b", "web-a"], "web"),
        (["blue", "green", "red"], "blue"),
    ],
)
def test_siblings_are_found_by_their_names_or_their_likeness(names, subject):
    (finding,) = explain(workers((6, 1, 1), names=names)).findings
    assert (finding.cause, finding.subject) == ("zone-imbalance", subject)
    assert "Balancing is off" in finding.summary


def test_a_group_at_its_maximum_or_in_backoff_is_the_reason():
    sizes = {"workers-a": (6, 6, 0, 20), "workers-b": (4, 4, 0, 20)}
    cluster = workers((6, 4, 1))[1]
    limited = explain(running({}, BALANCED)[0], cluster, status(sizes | {"workers-c": (1, 1, 0, 1)}))
    (finding,) = found(limited, "zone-imbalance")
    assert "workers-c is at its maximum of 1" in finding.summary
    assert "--max-size 20" in finding.fixes[0].command
    paused = explain(running({}, BALANCED)[0], cluster, status(sizes | {"workers-c": (1, 1, 0, 20, "Backoff")}))
    assert found(paused, "zone-imbalance")[0].also == ("group-backoff",)


def test_a_group_that_spans_zones_can_be_imbalanced():
    nodes = [pool("general", count, 36000 + count, zone=ZONES[letter]) for letter, count in (("a", 6), ("b", 1))]
    assert [one.subject for one in found(explain(running({"general": 7}), nodes), "zone-imbalance")] == ["general"]
    assert not found(explain(running({"general": (7, 12)}), nodes), "zone-imbalance")


@pytest.mark.parametrize(
    "cluster",
    [
        pytest.param(
            [
                running(dict.fromkeys(WORKERS, 2) | {"gpu-a": 12}, BALANCED),
                [pool(name, 2) for name in WORKERS],
                pool("gpu-a", 12, taints=[taint("gpu")]),
            ],
            id="a pool in one zone",
        ),
        pytest.param(
            workers((9, 1), BALANCED, names=["batch", "system"], each=lambda place: {"labels": {"role": str(place)}}),
            id="unrelated groups",
        ),
        pytest.param(
            [
                workers((9, 1, 1), BALANCED, each=subnet),
                pod("db-0", "0", on="workers-a-36000-0", nodeSelector={"example.com/subnet": "0"}),
            ],
            id="siblings that pods tell apart",
        ),
        pytest.param(
            workers(
                (9, 1),
                BALANCED,
                each=lambda place: {"labels": {"eks.amazonaws.com/capacityType": ["SPOT", "ON_DEMAND"][place]}},
            ),
            id="spot beside on-demand",
        ),
        pytest.param(
            [
                workers((6, 1, 1)),
                [pod(f"db-{n}", "0", on=f"workers-a-36000-{n}", nodeSelector={ZONE: ZONES["a"]}) for n in range(5)],
            ],
            id="pods that select the zone",
        ),
        pytest.param(
            [running({"workers-a": 6, "workers-b": (1, 6), "workers-c": (1, 6)}, BALANCED), workers((6, 1, 1))[1]],
            id="nodes on their way",
        ),
        pytest.param(
            workers(
                (5, 1, 1),
                BALANCED,
                each=lambda place: {"taints": [taint(DELETION_CANDIDATE_TAINT, "1", "PreferNoSchedule")]},
            ),
            id="nodes about to go",
        ),
        pytest.param(
            [workers((5, 1, 1), BALANCED), [removed(30, f"gone-{n}") for n in range(4)]], id="a scale-down under way"
        ),
        pytest.param(
            [
                running({"workers-a": 5, "workers-b": 2, "workers-c": 2}, BALANCED),
                [pool(name, 2, labels={"eks.amazonaws.com/nodegroup-image": "old"}) for name in WORKERS[1:]],
                pool("workers-a", 5, 900, labels={"eks.amazonaws.com/nodegroup-image": "new"}),
            ],
            id="a rolling upgrade",
        ),
        pytest.param(
            [
                running(dict.fromkeys(WORKERS[:2], 1), BALANCED),
                pool("workers-a", 1, labels={"csi": "up"}),
                pool("workers-b", 1, 90),
            ],
            id="a new node that lacks a late label",
        ),
    ],
)
def test_what_is_meant_or_passing_raises_nothing(cluster):
    assert causes(explain(cluster)) == set()


@pytest.mark.parametrize(
    "labels",
    [
        {"kubernetes.azure.com/priority": "spot"},
        {"cluster.x-k8s.io/interruptible": ""},
        {"machine.openshift.io/interruptible-instance": ""},
    ],
)
def test_a_spot_group_is_no_sibling_of_on_demand_groups(labels):
    cluster = workers((5, 1, 1), BALANCED, each=lambda place: {} if place else {"labels": labels})
    assert causes(explain(cluster)) == set()


def test_an_imbalance_does_not_lapse_during_a_scale_down():
    calm, busy = frame(workers((5, 1, 1))), frame(workers((5, 1, 1)), [removed(30, f"gone-{n}") for n in range(4)])
    first, second = explain_all([calm, busy])
    assert first.findings == second.findings != ()


def test_three_groups_with_unrelated_names_that_differ_in_one_label_are_siblings():
    analysis = explain(workers((9, 1, 1), BALANCED, names=["blue", "green", "red"], each=subnet))
    assert causes(analysis) == {"zone-imbalance", "groups-not-similar"}


def test_siblings_that_differ_matter_only_with_balancing_on():
    assert causes(explain(workers((2, 2, 2), each=subnet))) == set()
    (finding,) = explain(workers((2, 2, 2), BALANCED, each=subnet)).findings
    assert (finding.cause, finding.subject) == ("groups-not-similar", "workers")
    assert "--balancing-ignore-label=example.com/subnet" in finding.fixes[0].summary
    ignored = workers((2, 2, 2), BALANCED, "--balancing-ignore-label=example.com/subnet", each=subnet)
    assert causes(explain(ignored)) == set()


def test_siblings_that_differ_in_a_resource():
    (finding,) = explain(
        workers((2, 2, 2), BALANCED, each=lambda place: {"memory": "15Gi" if place else "16Gi"})
    ).findings
    assert "capacity memory" in finding.summary


def skewed_pods(age, **spec):
    places = [f"workers-a-36000-{n % 2}" for n in range(6)] + ["workers-b-36000-0"]
    return [pod(f"web-{n}", "0", "0", on=place, age=age, **spec) for n, place in enumerate(places)]


def test_a_workload_is_skewed_only_against_its_own_rule_and_once_it_has_settled():
    rule = {"topologySpreadConstraints": soft_spread("web")}
    (finding,) = explain(workers((2, 2, 2)), skewed_pods(60, **rule)).findings
    assert (finding.cause, finding.subject) == ("zone-imbalance", "shop/web")
    assert not explain(workers((2, 2, 2)), skewed_pods(60)).findings
    assert not explain(workers((2, 2, 2)), skewed_pods(2, **rule)).findings
    closed = workers((2, 2, 2), each=lambda place: {"taints": [taint("gpu")] * (place == 2)})
    assert not explain(closed, skewed_pods(60, **rule)).findings


def cycles(period, away, size=2, failed=False):
    """Four scale-ups of one node, each but the first `away` seconds after a removal."""
    times = [100 + period * n for n in range(4)]
    lines = [planned(at, {"general": (size, size + 1)}) for at in times]
    lines += [] if failed else [(at + away, f"Scale-down: removing empty node gone-{at}") for at in times[:-1]]
    return explain(running({"general": size + 1}), pool("general", size + 1), log=log(*sorted(lines, reverse=True)))


def test_flapping():
    (finding,) = cycles(period=900, away=120).findings
    assert (finding.cause, finding.subject) == ("flapping", "general")
    assert "3 times" in finding.summary
    assert [fix.summary for fix in finding.fixes[:2]] == [
        "Raise the minimum of general to 3 nodes.",
        "Set --scale-down-unneeded-time=13m, so that nodes stay until they are needed again.",
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        {"period": 3000, "away": 1800},
        {"period": 900, "away": 120, "size": 30},
        {"period": 900, "away": 120, "failed": True},
    ],
)
def test_ordinary_scaling_and_retries_are_not_flapping(pattern):
    assert not found(cycles(**pattern), "flapping")


def terminated(cause, minutes=5):
    activity = {"AutoScalingGroupName": "general", "Description": "Terminating EC2 instance: i-1", "Cause": cause}
    activities = {"Activities": [activity | {"StatusCode": "Successful", "StartTime": ago(minutes)}]}
    return explain(
        running({"general": 1}),
        pool("general", 1),
        cloud=[asg("general", (0, 1, 9), nodes=["general-36000-0"]), activities],
    )


def test_zone_rebalancing_comes_with_the_command_that_stops_it():
    (finding,) = terminated("instances were launched to balance instances in zones a b with other zones").findings
    assert (finding.cause, finding.subject) == ("cloud-terminated-node", "general")
    assert (
        "suspend-processes --auto-scaling-group-name general --scaling-processes AZRebalance"
        in finding.fixes[0].command
    )


def test_a_spot_reclaim_is_reported_for_an_hour_and_a_requested_removal_never():
    reclaim = "an instance was taken out of service in response to an EC2 Spot Instance interruption notice."
    assert "a spot interruption" in terminated(reclaim).findings[0].summary
    assert not terminated(reclaim, minutes=90).findings
    assert not terminated("instance i-1 was taken out of service in response to a user request").findings


def test_a_spot_reclaim_is_known_from_its_notice_without_the_cloud():
    notice = said(200, "SpotInterruption", "Spot interruption notice received", "Node", "gone")
    (finding,) = explain(running({"general": 1}), pool("general", 1), notice).findings
    assert (finding.cause, finding.certainty) == ("cloud-terminated-node", "likely")


def mixed(seconds, **size):
    other = worker("other", "general", seconds, labels={INSTANCE_TYPE: "m5.2xlarge"}, **size)
    return found(explain(running({"general": 3}), pool("general", 2), other), "mixed-instance-sizes")


def test_mixed_sizes():
    (finding,) = mixed(30000, cpu="8", memory="32Gi")
    assert "4 CPU with 16 GiB and 8 CPU with 32 GiB (m5.2xlarge)" in finding.summary


def test_types_of_one_size_and_a_change_of_type_are_not_mixed_sizes():
    assert not mixed(30000, memory="15Gi")
    assert not mixed(600, cpu="8", memory="32Gi")


@pytest.mark.parametrize(
    ("one", "other", "are_siblings"),
    [
        ("prod-workers-us-east-2a", "prod-workers-us-east-2c", True),
        ("eks-web-1a-0ac3f9d1", "eks-web-1b-77e2b6c4", True),
        ("aks-zone1-40517793-vmss", "aks-zone3-11111111-vmss", True),
        ("team-1-az1", "team-2-az2", False),
        ("web-a", "batch-b", False),
        ("nodepool1", "nodepool2", False),
    ],
)
def test_siblings_by_name_alone(one, other, are_siblings):
    assert (family_of(one) == family_of(other)) is are_siblings


@pytest.mark.parametrize(
    ("returns", "gap", "size", "certainties"),
    [(3, 2, 4, ["likely"]), (2, 2, 4, ["possible"]), (1, 2, 4, []), (3, 15, 4, []), (3, 2, 30, [])],
)
def test_flapping_in_a_paste_has_the_same_definition(returns, gap, size, certainties):
    lines = []
    for hour, minute in (divmod(30 * n, 60) for n in range(returns)):
        plan = f"Final scale-up plan: [{{general {size}->{size + 1} (max: 99)}}]"
        lines.append(f"I0102 0{hour}:{minute:02}:00.1 1 x.go:1] Scale-down: removing empty node n-{hour}-{minute}")
        lines.append(f"I0102 0{hour}:{minute + gap:02}:00.1 1 x.go:1] {plan}")
    analysis = replay([read_text("\n".join(lines))], Options())
    assert [finding.certainty for finding in found(analysis, "flapping")] == certainties


def test_a_stored_rule_with_a_worded_fix_keeps_its_patch_and_verification():
    stored = {"summary": "Old words.", "verified": True, "nodes": 14, "command": "kubectl patch", "patch": "spec: {}"}
    rule = {"kind": "spread", "key": ZONE, "workload": "shop/web", "max_skew": 1, "relaxed": stored}
    context = build_context(frame(workers((2, 2, 2))), Memory(), Options()).wording
    fix = fix_of(next(msgspec.convert(rule, PlacementRule).fixes(context)), None, context)
    assert (fix.verified, fix.nodes, fix.command, fix.patch) == (True, 14, "kubectl patch", "spec: {}")
    assert "ScheduleAnyway" in fix.summary


def test_the_smallest_groups_fault_is_the_reason_for_an_imbalance():
    error = "Failed adding 1 nodes to group workers-c due to OutOfResource.InsufficientInstanceCapacity; no capacity"
    sizes = {"workers-a": (6, 6, 0, 20), "workers-b": (4, 4, 0, 20), "workers-c": (1, 1, 0, 20, "Backoff")}
    analysis = explain(running({}, BALANCED)[0], workers((6, 4, 1))[1], status(sizes), said(60, "ScaleUpFailed", error))
    (finding,), (fault,) = found(analysis, "zone-imbalance"), found(analysis, "cloud-capacity")
    assert finding.also == ("cloud-capacity",)
    assert finding.summary.endswith(fault.summary)
    assert finding.fixes == fault.fixes
