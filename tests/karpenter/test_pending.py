"""Each cause in other shapes than the recordings, with a near miss."""

import pytest

from tests.karpenter.pending_builders import (
    ARCH,
    CATEGORY,
    CPU,
    FAMILY,
    POOL,
    ZONE,
    ZONES,
    affinity,
    claim,
    condition,
    daemonset,
    event,
    explain,
    item,
    node,
    node_class,
    pods,
    pool,
    refused,
    rule,
    spread,
)

SMALL = (rule(CPU, "4"), rule(CATEGORY, "c", "m"), rule(ARCH, "amd64"))
APPS, ONE_ZONE = pool("apps", *SMALL), pool("apps", *SMALL, rule(ZONE, ZONES[0]))
GPUS = pool("accelerated", rule(FAMILY, "g5"), taint="nvidia.com/gpu", weight=50)
PORT = [{"containerPort": 9100, "hostPort": 9100}]
WAITS = "scale-up-in-progress"


def new(count=1, **spec):
    return pods("web", count, minutes=0, **spec)


def cpu(amount, count=1):
    return new(count, requests={"cpu": amount})


def volume(zone):
    reach = {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule(ZONE, zone)]}]}}
    return [
        item("PersistentVolume", "pv", {"nodeAffinity": reach}, version="v1"),
        item("PersistentVolumeClaim", "data", {"volumeName": "pv"}, {"phase": "Bound"}, "v1", namespace="shop"),
        *new(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
    ]


def not_ready(name, reason):
    return pool(name, *SMALL, conditions=[condition("Ready", "False"), condition("NodeClassReady", "False", reason)])


RERUN = {
    "too large": ([APPS, GPUS, cpu("6")], "pod-too-large"),
    "too large for a bound": ([pool("apps", rule(CPU, "5", operator="Lt")), cpu("6")], "pod-too-large"),
    "fits a lighter pool": ([pool("apps", *SMALL, weight=9), pool("big", rule(CPU, "8")), cpu("6")], WAITS),
    "overhead": ([APPS, GPUS, daemonset("agent", "600m"), cpu("3500m")], "daemonset-overhead"),
    "just fits": ([APPS, daemonset("agent", "400m"), cpu("3500m")], WAITS),
    "taint": ([APPS, GPUS, new(requests={"nvidia.com/gpu": "1"})], "untolerated-taint"),
    "team": (
        [APPS, pool("data", taint="data", labels={"team": "data"}), new(nodeSelector={"team": "data"})],
        "untolerated-taint",
    ),
    "label": ([APPS, new(nodeSelector={"team": "data"})], "no-matching-group"),
    "typing error": (
        [pool("apps", labels={"team": "payments"}), new(nodeSelector={"team": "paymnets"})],
        "no-matching-group",
    ),
    "omitted well-known label": ([pool("apps", rule(CPU, "4")), new(nodeSelector={ARCH: "arm64"})], WAITS),
    "label on real nodes": (
        [APPS, node("n", {POOL: "apps", "disk": "ssd"}, "100m"), new(nodeSelector={"disk": "ssd"})],
        "template-missing-label",
    ),
    "no such type": ([APPS, new(nodeSelector={FAMILY: "r6i"})], "no-matching-instance-type"),
    "min values": (
        [pool("apps", rule(FAMILY, "c6i", "m6i", minValues=2)), new(nodeSelector={FAMILY: "m6i"})],
        "min-values-unmet",
    ),
    "enough values": ([pool("apps", rule(FAMILY, "c6i", "m6i", minValues=2)), new()], WAITS),
    "disk": ([APPS, new(requests={"ephemeral-storage": "90Gi"})], "pod-too-large"),
    "host port": ([APPS, daemonset("exporter", ports=PORT), new(ports=PORT)], "host-port-conflict"),
    "volume": ([ONE_ZONE, volume(ZONES[1])], "volume-zone"),
    "volume in reach": ([ONE_ZONE, volume(ZONES[0])], WAITS),
    "limit below one node": ([pool("apps", *SMALL, limits={"cpu": "3"}), cpu("2", 5)], "max-size-reached"),
    "memory limit": ([pool("apps", *SMALL, limits={"memory": "1Gi"}), cpu("2", 5)], "max-size-reached"),
    "limit that only one run reaches": (
        [pool("apps", limits={"cpu": "64"}), new(4, **affinity("podAntiAffinity", "web", "kubernetes.io/hostname"))],
        WAITS,
    ),
    "full pool that would not fit": ([APPS, pool("full", *SMALL, limits={"cpu": "0"}), cpu("6")], "pod-too-large"),
    "one zone in each run": ([APPS, new(3, **affinity("podAntiAffinity", "web"))], WAITS),
    "affinity": ([APPS, new(**affinity("podAffinity", "cache"))], "pod-affinity-unmet"),
    "spread": ([APPS, new(6, **spread("web"))], WAITS),
}


@pytest.mark.parametrize("name", RERUN)
def test_the_nearest_pool_names_the_cause_and_a_fix_is_verified(name):
    parts, cause = RERUN[name]
    (workload,) = explain(*parts).workloads
    assert workload.cause == cause, workload.summary
    assert any(fix.verified for fix in workload.fixes) is (cause != WAITS)
    assert workload.certainty == "likely"


PARTLY = {
    "spread-foreign-domain": [ONE_ZONE, GPUS, new(3, **spread("web"))],
    "anti-affinity-unmet": [ONE_ZONE, new(2, **affinity("podAntiAffinity", "web"))],
    "topology-spread-unmet": [ONE_ZONE, new(3, **spread("web", minDomains=3))],
    "max-size-reached": [pool("apps", *SMALL, limits={"cpu": "4"}), cpu("3", 3)],
}


@pytest.mark.parametrize("cause", PARTLY)
def test_only_the_pods_that_get_no_node_are_stuck(cause):
    stuck, served = explain(*PARTLY[cause]).workloads
    assert (stuck.cause, served.cause, len(served.pods)) == (cause, WAITS, 1)
    assert any(fix.verified for fix in stuck.fixes)


def test_a_mistyped_zone_is_a_foreign_domain():
    stuck, _ = explain(pool("apps", *SMALL, rule(ZONE, ZONES[0], "eu-west-1x")), new(3, **spread("web"))).workloads
    assert (stuck.cause, stuck.fixes[0].verified) == ("spread-foreign-domain", True)
    assert "eu-west-1x" in stuck.summary


def launching(reason, message, name="apps-x1"):
    return claim(name, 1, condition("Launched", "Unknown", reason, message), launched=False)


def started(minutes, reason="", message="", taints=(), cpu="4"):
    initialized = condition("Initialized", "Unknown" if reason else "True", reason, message)
    labels = {POOL: "apps"} | ({} if reason else {"karpenter.sh/initialized": "true"})
    conditions = condition("Registered", minutes=minutes), initialized
    return [claim("apps-x1", minutes, *conditions, registered=True), node("apps-x1", labels, cpu, minutes, taints)]


def sold_out(code):
    error = f"NodeClaim apps-x1 event: creating instance, insufficient capacity, with fleet error(s), {code}: no."
    later = (
        "NodeClaim apps-x2 event: insufficient capacity, all requested instance types were unavailable during launch"
    )
    return [
        event("NodeClaim", "apps-x1", "InsufficientCapacityError", error, 2),
        event("NodeClaim", "apps-x2", "InsufficientCapacityError", later, 1),
        refused("web", "no instance type has the required offering"),
    ]


INVALID = [
    condition("Ready", "False"),
    condition("ValidationSucceeded", "False", "NodePoolValidationFailed", "bad key"),
]
DENIED = node_class(conditions=[condition("ValidationSucceeded", "False", "CreateFleetAuthCheckFailed", "denied")])
FAULTS = {
    "denied": ([APPS, launching("Unauthorized", "User is not allowed")], "cloud-access-denied"),
    "quota": ([APPS, launching("VCPULimitExceeded", "over the vCPU limit")], "cloud-quota"),
    "image": ([APPS, launching("InvalidAMIID", "The image does not exist")], "cloud-error"),
    "capacity": ([APPS, sold_out("InsufficientInstanceCapacity")], "cloud-capacity"),
    "quota as capacity": ([APPS, sold_out("VcpuLimitExceeded")], "cloud-quota"),
    "addresses": ([APPS, sold_out("InsufficientFreeAddressesInSubnet")], "cloud-quota"),
    "no node": ([APPS, claim("apps-x1", 12)], "nodes-not-joining"),
    "no device": (
        [APPS, started(15, "ResourceNotRegistered", 'Resource "a.io/b" was requested')],
        "node-not-initialized",
    ),
    "no class": ([not_ready("apps", "NodeClassNotFound"), GPUS], "node-class-not-ready"),
    "class denied": ([not_ready("apps", "UnhealthyDependents"), DENIED], "cloud-access-denied"),
    "invalid": ([pool("apps", conditions=INVALID)], "node-pool-invalid"),
    "no type": ([pool("apps", rule(FAMILY, "m6i"), rule(ARCH, "arm64"))], "node-pool-invalid"),
    "only static": ([pool("apps", replicas=2)], "no-node-groups"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_the_cause_of_its_pods_and_a_finding(name):
    parts, cause = FAULTS[name]
    analysis = explain(*parts, pods("web"))
    assert [one.cause for one in analysis.workloads] == [cause]
    assert analysis.incidents[0].subject in ("apps", "autoscaler")
    if name != "capacity":
        assert cause in [one.cause for one in explain(*parts).findings]


@pytest.mark.parametrize(
    "parts",
    [
        [claim("apps-x1", 3)],
        [claim("apps-x1", 0, launched=False)],
        [launching("RequestLimitExceeded", "Rate exceeded")],
        started(2, "StartupTaintsExist", 'StartupTaint "a=b:NoSchedule" still exists'),
        [not_ready("other", "NodeClassNotFound")],
        [*sold_out("InsufficientInstanceCapacity")[:1], claim("apps-x3", 1)],
    ],
)
def test_a_node_that_is_not_late_is_on_its_way(parts):
    assert [one.cause for one in explain(APPS, parts, pods("web", minutes=3)).workloads] == [WAITS]


def test_a_claim_that_cannot_launch_halts_the_other_pools():
    (workload,) = explain(APPS, GPUS, launching("Unauthorized", "No", "accelerated-x1"), pods("web")).workloads
    assert (workload.cause, workload.also) == ("autoscaler-not-synced", ("cloud-access-denied",))


def test_a_node_smaller_than_its_estimate():
    (workload,) = explain(APPS, started(4, cpu="3"), pods("web", requests={"cpu": "3500m"})).workloads
    assert workload.cause == "template-too-generous"


def test_a_taint_that_the_pool_does_not_declare():
    first = started(3, "NodeNotReady", taints=[{"key": "agent.io/starting", "effect": "NoSchedule"}])
    findings = explain(APPS, first, claim("apps-x2", 1), pods("web", minutes=4)).findings
    (fix,) = next(one for one in findings if one.cause == "startup-not-declared").fixes
    assert '"startupTaints":[{"key":"agent.io/starting","effect":"NoSchedule"}]' in fix.command
    assert "drift" in fix.summary


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"nodeSelector": {"kubernetes.io/hostname": "gone"}}, "pod-unsupported"),
        ({"requests": {"example.com/fuse": "1"}}, "template-missing-resource"),
    ],
)
def test_causes_without_a_patch(spec, cause):
    (workload,) = explain(APPS, new(**spec)).workloads
    assert (workload.cause, [fix for fix in workload.fixes if fix.verified]) == (cause, [])


@pytest.mark.parametrize(
    "error",
    [
        "no instance type has enough resources, requirements=karpenter.sh/nodepool In [apps]",
        'incompatible with nodepool "apps", daemonset overhead={}, no instance type satisfied resources {"cpu":"6"} '
        "and requirements karpenter.sh/nodepool In [apps] (no instance type has enough resources)",
    ],
)
@pytest.mark.parametrize("catalogue", [True, False])
def test_only_a_whole_catalogue_confirms_that_no_type_fits(error, catalogue):
    (workload,) = explain(APPS, cpu("6"), refused("web", error), catalogue=catalogue).workloads
    assert (workload.cause, workload.stuck_for_certain) == ("pod-too-large", True)
    assert (workload.certainty == "confirmed", workload.groups[0].fits) == (catalogue, False if catalogue else None)


def test_each_requirement_shows_the_types_that_it_removed():
    (workload,) = explain(APPS, cpu("6")).workloads
    steps = workload.groups[0].instance_types
    assert (steps[0].requirement, steps[-1].by, steps[-1].left) == (f"{CPU}=4", "size", 0)
    assert sum(step.removed for step in steps) == 72
    assert (workload.room[0].resource, workload.room[0].free) == ("cpu", 3920)


def test_two_obstacles_are_one_verified_fix():
    (workload,) = explain(pool("apps", *SMALL, taint="batch", limits={"cpu": "1"}), cpu("6", 2)).workloads
    assert (workload.cause, workload.also) == ("untolerated-taint", ("pod-too-large", "max-size-reached"))
    assert workload.fixes[0].verified


def test_a_built_in_pool_is_copied_and_not_patched():
    (workload,) = explain(pool("general-purpose", *SMALL, group="eks.amazonaws.com"), cpu("6")).workloads
    assert workload.fixes[0].verified
    assert workload.fixes[0].command.endswith("kubectl create -f -")


def test_a_managed_pool_names_its_source():
    helm = {"annotations": {"meta.helm.sh/release-name": "pools"}}
    summary = explain(pool("apps", *SMALL, metadata=helm), cpu("6")).workloads[0].fixes[0].summary
    assert "the values of the release pools" in summary
    assert "drift" not in summary


def test_a_larger_disk_keeps_the_other_settings_of_its_mapping():
    disks = [{"deviceName": "/dev/xvdb"}, {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "30Gi", "kmsKeyID": "k"}}]
    parts = APPS, node_class(blockDeviceMappings=disks), new(requests={"ephemeral-storage": "50Gi"})
    fix = explain(*parts).workloads[0].fixes[0]
    assert '"path":"/spec/blockDeviceMappings/1/ebs/volumeSize"' in fix.command
    assert (fix.verified, "drift" in fix.summary) == (True, True)


def test_a_refusal_for_another_reason_confirms_nothing():
    (workload,) = explain(APPS, cpu("6"), refused("web", "did not tolerate taint (taint=a=b:NoSchedule)")).workloads
    assert (workload.cause, workload.certainty) == ("pod-too-large", "likely")


def test_a_resource_that_only_karpenter_counts_is_not_called_missing():
    (workload,) = explain(APPS, new(requests={"vpc.amazonaws.com/pod-eni": "1"})).workloads
    assert (workload.cause, workload.certainty, workload.groups[0].fits) == (WAITS, "possible", None)


def test_a_broken_pool_that_could_not_hold_the_pod_is_not_the_cause():
    assert [one.cause for one in explain(APPS, not_ready("other", "NodeClassNotFound"), cpu("6")).workloads] == [
        "pod-too-large"
    ]


@pytest.mark.parametrize(("minutes", "certainty"), [(3, None), (8, "likely"), (15, "confirmed")])
def test_a_node_that_is_late_to_initialize_has_one_verdict_for_its_pods_and_itself(minutes, certainty):
    node = started(minutes, "StartupTaintsExist", 'StartupTaint "a=b:NoSchedule" still exists')
    analysis = explain(APPS, node, pods("web", minutes=minutes))
    (workload,) = analysis.workloads
    (report,) = [one for one in analysis.nodes if one.group == "apps"]
    if certainty is None:
        assert (workload.cause, report.stays) == (WAITS, None)
    else:
        assert (
            (workload.cause, workload.certainty)
            == (report.stays, report.certainty)
            == ("node-not-initialized", certainty)
        )
        assert "a=b:NoSchedule" in workload.summary
        assert "a=b:NoSchedule" in report.summary
