import pytest

from decisions.diagnosis.detect.cluster_autoscaler.health import autoscaler_fault, version_skew
from decisions.diagnosis.frame import Gap, Source
from decisions.diagnosis.review.cluster_autoscaler.gaps import autoscaler_gaps
from decisions.diagnosis.review.cluster_autoscaler.state import report_autoscaler
from decisions.sources.kubernetes.api import ApiError
from decisions.sources.kubernetes.autoscaler import Settings
from decisions.sources.kubernetes.log import KARPENTER
from tests.cluster_autoscaler.builders import (
    DISCOVERY,
    asg,
    autoscaler_pod,
    context_of,
    deployment,
    event,
    good_loop,
    lease,
    line,
    node,
    seen,
    status,
    worded,
)

POD = autoscaler_pod(DISCOVERY, "--v=4")
GKE = node(labels={"cloud.google.com/gke-nodepool": "a"}, provider_id="gce://p/z/a")
KILLED = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
CRASHING = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": KILLED, "restartCount": 14}
STARTING = {"state": {"waiting": {"reason": "ContainerCreating"}}}
DENIED = "Failed to create AWS Manager: WebIdentityErr: failed to retrieve credentials\ncaused by: AccessDenied: no"
THROTTLED = "Failed to refresh cloud provider config: Throttling: Rate exceeded"
UNKNOWN_TYPE = 'Unable to build proper template node for web: ASG "web" uses the unknown EC2 instance type "m9.large"'
FORBIDDEN = 'Failed to watch: x is forbidden: User "ca" cannot list resource "csinodes" in API group "storage.k8s.io"'


def autoscaler_health(frame, autoscaler):
    context = context_of(frame, autoscaler)
    fault = autoscaler_fault(context)
    return report_autoscaler(context, fault), worded(fault, frame, autoscaler)


def gaps_of(frame, autoscaler):
    return [gap.detail().sentence for gap in autoscaler_gaps(context_of(frame, autoscaler))]


def judged(*objects, **evidence):
    autoscaler, verdict = autoscaler_health(*seen(*objects, **evidence))
    return autoscaler.state, verdict and f"{verdict.cause} {verdict.certainty}"


def verdict_of(*objects, **evidence):
    return autoscaler_health(*seen(*objects, **evidence))[1]


def errors(message, *seconds):
    return [line(second, message, "E") for second in seconds]


QUIET = {
    "no evidence": ([node()], {}, "unknown"),
    "hidden, with an old status and lease": ([GKE, status(-9000), lease(-9000)], {}, "hidden"),
    "a left-over status of a halt": ([GKE, status(-9000, "Unhealthy", group=None)], {}, "hidden"),
    "an old status alone": ([status(-9000)], {}, "unknown"),
    "a standby's silence": ([POD, lease(-2, "other"), status(-5)], {"log": []}, "running"),
    "a crashing standby": ([POD, autoscaler_pod(name="b", container=CRASHING), lease(-2), status(-5)], {}, "running"),
    "a rollout": ([autoscaler_pod(container=STARTING, created=-20), lease(-20), status(-25)], {}, "running"),
    "a left-over lease": ([POD, lease(-9000), status(-90)], {}, "running"),
    "loose files a little apart": ([POD, lease(-200), status(-200)], {"timed": False}, "running"),
    "a manifest with no pods": ([deployment(1)], {"timed": False}, "unknown"),
    "replaced by Karpenter": ([deployment(0), node(labels={"karpenter.sh/nodepool": "a"})], {}, "down"),
    "a handover": ([POD, lease(-5), status(-9)], {"log": [line(-1, "lost master", "F")]}, "running"),
    "outlived errors": ([], {"log": [line(-50, DENIED, "F"), *errors(THROTTLED, -30, -20), *good_loop(0)]}, "running"),
    "one error": ([], {"log": [*good_loop(-10), *errors(THROTTLED, 0)]}, "running"),
    "a watch that loops do without": ([], {"log": [*good_loop(-9), *errors(FORBIDDEN, -8, -4, 0)]}, "running"),
    "errors that the status outlived": ([status(-1)], {"log": errors(UNKNOWN_TYPE, -22, -12, -2)}, "running"),
    "health regained": ([status(0), event(-60, "ClusterUnhealthy", "Cluster is unhealthy")], {}, "running"),
}


@pytest.mark.parametrize(("objects", "evidence", "state"), QUIET.values(), ids=QUIET)
def test_what_is_no_fault(objects, evidence, state):
    assert judged(*objects, **evidence) == (state, None)


FAULTS = {
    "a crash loop": ([autoscaler_pod(container=CRASHING), lease(-5)], {}, "autoscaler-down confirmed", "OOMKilled"),
    "no exit code": (
        [autoscaler_pod(container=CRASHING | {"lastState": {"terminated": {"reason": "OOMKilled"}}})],
        {},
        "autoscaler-down confirmed",
        "last ended with OOMKilled.",
    ),
    "no replicas": ([deployment(0)], {}, "autoscaler-down confirmed", "scale deployment/ca --replicas=1"),
    "an idle lease": ([POD, lease(-200)], {}, "autoscaler-down likely", "rollout restart deployment/ca"),
    "while others move on": ([POD, lease(-200), node(created=-9)], {}, "autoscaler-down confirmed", "3 minutes"),
    "loose files far apart": ([POD, lease(-900)], {"timed": False}, "autoscaler-down possible", "saved at one time"),
    "a panic": ([], {"log": [*good_loop(-1), "panic: nil map"], "now": None}, "autoscaler-down likely", "nil map"),
    "a bad flag": (
        [autoscaler_pod(container=CRASHING)],
        {"log": ["unknown flag: --x"]},
        "autoscaler-error confirmed",
        "--x",
    ),
    "a refused role": (
        [autoscaler_pod(container=CRASHING)],
        {"log": [line(-100, DENIED, "F")]},
        "cloud-access-denied confirmed",
        "trust policy",
    ),
    "an unknown type": (
        [],
        {"log": errors(UNKNOWN_TYPE, -10, 0)},
        "autoscaler-error confirmed",
        "DescribeInstanceTypes",
    ),
    "throttling": ([], {"log": [*good_loop(-20), *errors(THROTTLED, -10, 0)]}, "autoscaler-error confirmed", "scan"),
    "permissions": (
        [],
        {"log": [line(-5, "Cluster Autoscaler 1.33.0"), *errors(FORBIDDEN, 0)]},
        "autoscaler-error likely",
        "--resource=csinodes.storage.k8s.io",
    ),
    "permissions in an unknown version": ([], {"log": errors(FORBIDDEN, 0)}, "autoscaler-error possible", "csinodes"),
    "a stall": ([POD, lease(-1), status(-1800)], {"log": []}, "autoscaler-error likely", "29 minutes"),
    "unready nodes": ([status(0, "Unhealthy")], {}, "cluster-unhealthy confirmed", "6 of 10"),
    "said in the log": (
        [],
        {"log": [line(0, "Cluster is not ready for autoscaling")]},
        "cluster-unhealthy confirmed",
        "45%",
    ),
    "the wrong region": (
        [autoscaler_pod(DISCOVERY, region="us-east-1"), status(0, group=None), node()],
        {},
        "no-node-groups confirmed",
        "set env deployment/ca AWS_REGION=us-west-2",
    ),
    "no discovery": ([autoscaler_pod(), status(0, group=None)], {}, "no-node-groups confirmed", "neither"),
    "switched off": ([GKE, status(0, group=None)], {}, "no-node-groups confirmed", "--enable-autoscaling"),
    "a status that may be cut": (
        [status(0, group=None)],
        {"is_partial": True},
        "no-node-groups possible",
        "copied whole",
    ),
}


@pytest.mark.parametrize(("objects", "evidence", "expected", "words"), FAULTS.values(), ids=FAULTS)
def test_faults(objects, evidence, expected, words):
    verdict = verdict_of(*objects, **evidence)
    assert f"{verdict.cause} {verdict.certainty}" == expected
    assert words in " ".join([verdict.summary, *(f"{fix.summary} {fix.command}" for fix in verdict.fixes)])
    assert verdict.subject and verdict.evidence and verdict.waiting.summary
    assert not any(fix.verified for fix in verdict.fixes)


@pytest.mark.parametrize(
    ("tags", "words"),
    [(["enabled", "store"], "cluster name shop, but web is tagged for store"), ([], "that web lacks")],
)
def test_no_groups_names_the_tags(tags, words):
    group = asg(Tags=[{"Key": f"k8s.io/cluster-autoscaler/{key}"} for key in tags])
    assert words in verdict_of(POD, node(), status(0, group=None), groups=[group]).summary


def test_a_cut_status_is_not_believed_against_a_refusal_by_groups():
    refusal = event(-99, "NotTriggerScaleUp", "pod didn't trigger scale-up: 2 Insufficient cpu", "Pod", "api")
    assert verdict_of(status(0, group=None), refusal, is_partial=True) is None


def test_a_fast_clock_is_learnt_and_a_stop_is_still_seen():
    _, first = seen(POD, lease(-600), status(-600))
    frame, second = seen(POD, lease(-585), status(-590), now=15, previous=first)
    assert autoscaler_health(frame, second)[0].state == "running"
    assert judged(POD, lease(-585), status(-590), now=120, previous=second)[0] == "down"


@pytest.mark.parametrize(
    ("server", "kubelet", "certainty"),
    [
        ("v1.30.9-eks", "v1.28.1", None),
        ("v1.29.1", "v1.29.1", "confirmed"),
        (None, "v1.28.1", None),
        (None, "v1.31.0", "likely"),
        (None, "v1.26.0", "likely"),
    ],
)
def test_version_skew(server, kubelet, certainty):
    verdict = version_skew(*seen(POD, node(kubelet=kubelet), server_version=server))
    assert (verdict and verdict.certainty) == certainty


def test_gaps():
    assert gaps_of(*seen(POD, status(0), log=good_loop(0))) == []
    (low,) = gaps_of(*seen(autoscaler_pod("--v=1"), status(0), log=[]))
    assert "--v=1" in low and "--v=4" in low
    log, config = gaps_of(*seen(POD))
    assert "kubectl -n kube-system logs ca-7d-a" in log and "cluster-autoscaler-status" in config
    assert gaps_of(*seen(POD, gaps=(Gap(Source.LOG, "Forbidden."),))) == [config]
    assert "out of date" in gaps_of(*seen(POD, status(-9000), log=[]))[0]
    hidden = " ".join(gaps_of(*seen(GKE)))
    assert "visibility" in hidden and "--autoscaler-version" in hidden


def test_a_gap_in_karpenters_log_does_not_hide_the_log_level():
    unread = KARPENTER.gap("No permission to read Karpenter's log.")
    (low,) = gaps_of(*seen(autoscaler_pod("--v=1"), status(0), log=[], gaps=(unread,)))
    assert "--v=4" in low


def test_an_unread_lease_of_karpenter_does_not_hide_a_lease_that_is_not_renewed():
    class Failing:
        def get(self, path):
            raise ApiError(500, f"the request for {path} timed out")

    unread = Settings()
    unread.read(Failing(), KARPENTER, "Lease", "kube-system", "karpenter-leader-election", Source.CLUSTER, "lease")
    assert "/leases/" in unread.gaps[0].text
    assert not unread.leases
    state, verdict = judged(POD, lease(-900), status(-900), gaps=tuple(unread.gaps))
    assert (state, verdict.split()[0]) == ("down", "autoscaler-down")
