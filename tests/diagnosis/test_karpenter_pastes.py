import json
import random
from pathlib import Path

import pytest

from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.karpenter.errors import Problem, parse_scheduling_error
from decisions.sources.files import read_text

PASTES = sorted((Path(__file__).parents[1] / "cases/more_pastes").glob("karpenter-*.txt"))
LIMIT = "all available instance types exceed limits for nodepool (NodePool=ci)"
TAINT = "did not tolerate taint (taint=batch=true:NoSchedule)"
TYPES = ', requirements=karpenter.sh/nodepool In [apps], resources={"cpu":"40"}'
TOO_LARGE = f"no instance type has enough resources{TYPES}"


def record(error, message="could not schedule pod", **keys):
    head = {"level": "ERROR", "time": "2026-04-14T03:12:07.412Z", "logger": "controller", "message": message}
    subject = keys or {"Pod": {"name": "db-0", "namespace": "shop"}}
    return json.dumps(head | subject | {"error": error}, separators=(",", ":"))


def verdicts(text):
    analysis = replay([read_text(text)], Options())
    return (*analysis.workloads, *analysis.findings)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ('all available instance types exceed limits for nodepool: "ci"', "max-size-reached"),
        ("node limits have been exhausted for nodepool (NodePool=ci)", "max-size-reached"),
        ("nodepool requirements filtered out all available instance types", "node-pool-invalid"),
        ("checking host port usage, pod hostport conflicts with existing hostport configuration", "host-port-conflict"),
        ("minValues requirement is not met for label(s) (label(s)=[a.io/family])", "min-values-unmet"),
        ("incompatible volume requirements, key zone, zone In [c] not in zone In [a b]", "volume-zone"),
        ("unsatisfiable topology constraint for pod anti-affinity, key=zone (counts = a: 1", "anti-affinity-unmet"),
        ("unsatisfiable topology constraint for pod affinity, key=zone (counts = ", "pod-affinity-unmet"),
        (f"no instance type met all requirements{TYPES}", "no-matching-instance-type"),
        (f"no instance type has the required offering{TYPES}", "cloud-capacity"),
        (TOO_LARGE.replace('"cpu"', '"hugepages-2Mi"'), "template-missing-resource"),
        ('no instance type satisfied resources {"cpu":"40"} and requirements kubernetes.io/ar', "pod-too-large"),
        ("node selector term with matchFields is not supported", "pod-unsupported"),
        ("unbound pvc must define a storage class (PersistentVolumeClaim=shop/data)", "volume-unbound"),
        ("the moon is in the wrong phase", "unknown"),
    ],
)
def test_each_scheduling_error_has_its_cause_and_is_quoted(error, cause):
    (verdict,) = verdicts(record(error))
    assert (verdict.name, verdict.cause) == ("db-0", cause)
    assert verdict.certainty != "confirmed"
    assert error in verdict.evidence[0].text


def test_the_order_and_number_of_other_pools_do_not_change_the_cause():
    chance = random.Random(7)
    for _ in range(20):
        parts = [TOO_LARGE, LIMIT, *[TAINT] * chance.randrange(6)]
        chance.shuffle(parts)
        (verdict,) = verdicts(record("; ".join(parts)))
        assert (verdict.cause, verdict.subject) == ("pod-too-large", "apps")
        assert "max-size-reached" in verdict.suspects


def test_the_taints_of_one_pool_stay_together():
    error = 'incompatible with nodepool "a", daemonset overhead={"cpu":"1"}, did not tolerate x=:NoSchedule; '
    first, second = parse_scheduling_error(f"{error}did not tolerate y=1:NoExecute; {LIMIT}")
    assert (first.pool, [taint.key for taint in first.taints], first.overhead) == ("a", ["x", "y"], {"cpu": "1"})
    assert (second.pool, second.problem) == ("ci", Problem.LIMITS)


@pytest.mark.parametrize(
    ("before", "error", "cause"),
    [
        ("590 out of 600 instance types were excluded because they would breach limits", TOO_LARGE, "max-size-reached"),
        ("9 out of 600 instance types were excluded because they would breach limits", TOO_LARGE, "pod-too-large"),
        ('resolving node class, EC2NodeClass "a" not found', LIMIT.replace("=ci", "=apps"), "node-class-not-ready"),
    ],
)
def test_another_record_can_name_what_is_behind_the_error(before, error, cause):
    assert verdicts(f"{record('', before, nodepool='apps')}\n{record(error)}")[0].cause == cause


@pytest.mark.parametrize(
    "export",
    [
        lambda line: f"[pod/karpenter-6f7c9d8b54-p2x7k/controller] {line}",
        lambda line: json.dumps({"events": [{"timestamp": 1, "message": line}]}),
        lambda line: json.dumps([{"line": line}]),
        lambda line: '2026-04-14 03:12:07,"{}"'.format(line.replace('"', '""')),
        lambda line: json.dumps(json.loads(line), indent=2)[:-30],
    ],
)
def test_an_exported_record_reads_as_the_record(export):
    (verdict,) = verdicts(export(record(TOO_LARGE)))
    assert (verdict.name, verdict.cause) == ("db-0", "pod-too-large")


@pytest.mark.parametrize(
    ("age", "message", "causes"),
    [
        ("2m (x90 over 3h)", "Node isn't initialized", ["node-not-initialized"]),
        ("2m (x7 over 14m)", "Nodeclaim does not have an associated node", ["nodes-not-joining"]),
        ("20s", "Nodeclaim does not have an associated node", []),
    ],
)
def test_a_start_is_a_fault_only_if_it_lasts(age, message, causes):
    assert [one.cause for one in verdicts(f"Normal  DisruptionBlocked  {age}  karpenter  {message}")] == causes


def test_a_node_and_its_claim_count_once():
    rows = (
        f"1m  Normal  Unconsolidatable  {subject}  Can't replace with a cheaper node"
        for subject in ("node/ip-10-0-0-1", "nodeclaim/apps-d4m8z")
    )
    (node,) = replay([read_text("\n".join(rows))], Options()).nodes
    assert (node.name, node.stays) == ("ip-10-0-0-1", "no-cheaper-node")


@pytest.mark.parametrize(("deleted", "causes"), [("03:27:09", ["nodes-not-joining"]), ("03:13:00", [])])
def test_a_claim_deleted_after_15_minutes_without_a_node_never_registered(deleted, causes):
    launch, end = (record("", f"{verb} nodeclaim", NodeClaim={"name": "a-d4m8z"}) for verb in ("launched", "deleted"))
    text = f"{launch}\n{end.replace('03:12:07', deleted)}".replace("ERROR", "INFO")
    assert [one.cause for one in verdicts(text)] == causes


def test_an_event_without_a_name_is_about_the_one_whole_pod():
    status = {
        "phase": "Pending",
        "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}],
    }
    pod = {"kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [{"name": "a"}]}, "status": status}
    (verdict,) = verdicts(
        f"{json.dumps(pod)}\n\nWarning  FailedScheduling  4m  karpenter  Failed to schedule pod, {LIMIT}"
    )
    assert (verdict.name, verdict.cause) == ("web", "max-size-reached")


def test_both_autoscalers_are_heard():
    declined = "Normal NotTriggerScaleUp 1m cluster-autoscaler pod didn't trigger scale-up: 3 Insufficient cpu"
    found = verdicts(f"Warning FailedScheduling 2m karpenter Failed to schedule pod, {LIMIT}\n{declined}")
    assert {verdict.cause for verdict in found} == {"max-size-reached", "pod-too-large"}


@pytest.mark.parametrize("path", PASTES, ids=lambda path: path.stem)
def test_a_paste_cut_anywhere_is_answered_or_refused_and_never_confirmed(path):
    text, chance = path.read_text(), random.Random(path.name)
    for _ in range(8):
        start, end = sorted(chance.sample(range(len(text)), 2))
        try:
            found = verdicts(text[chance.choice((0, start)) : end])
        except InputError:
            continue
        assert all(verdict.certainty != "confirmed" for verdict in found)


@pytest.mark.parametrize(
    ("cells", "age", "expected"),
    [
        ("", "90s", []),
        ("", "3m", [("autoscaler-not-synced", "likely")]),
        ("m5.large   spot   eu-west-1a", "7m", []),
        ("m5.large   spot   eu-west-1a", "9m", [("nodes-not-joining", "possible")]),
        ("m5.large   spot   eu-west-1a", "15m", [("nodes-not-joining", "likely")]),
    ],
)
def test_a_claim_in_a_table_has_as_long_to_start_as_a_live_one(cells, age, expected):
    table = f"NAME   TYPE   CAPACITY   ZONE   NODE   READY   AGE\napps-d4m8z   {cells}   Unknown   {age}"
    assert [(one.cause, one.certainty) for one in verdicts(table)] == expected


def with_conditions(kind, *conditions, name="apps-d4m8z", created="2026-04-14T03:05:00Z"):
    """The object, and a record that dates the paste at 03:12."""
    listed = [dict(zip(("type", "status", "reason", "message"), one, strict=True)) for one in conditions]
    item = {"kind": kind, "metadata": {"name": name, "creationTimestamp": created}, "status": {"conditions": listed}}
    item["apiVersion"] = "karpenter.sh/v1" if kind == "NodeClaim" else "karpenter.k8s.aws/v1"
    return json.dumps(item) + "\n\n" + record("", "computed new nodeclaim(s)", pods=1).replace("ERROR", "INFO")


@pytest.mark.parametrize(("created", "certainty"), [("03:05", "possible"), ("03:00", "likely")])
def test_a_driver_has_ten_minutes(created, certainty):
    waiting = ("Initialized", "Unknown", "ResourceNotRegistered", 'Resource "nvidia.com/gpu" was requested')
    (found,) = verdicts(with_conditions("NodeClaim", waiting, created=f"2026-04-14T{created}:00Z"))
    assert (found.cause, found.certainty) == ("node-not-initialized", certainty)


@pytest.mark.parametrize(("name", "pool"), [("apps-d4m8z", "apps"), ("my-claim", "cluster")])
def test_the_reason_of_a_failed_launch_names_its_cause(name, pool):
    (found,) = verdicts(with_conditions("NodeClaim", ("Launched", "Unknown", "Unauthorized", "No access"), name=name))
    assert (found.cause, found.subject) == ("cloud-access-denied", pool)


def test_a_node_class_is_read_by_its_false_condition_and_that_conditions_reason():
    unknown = ("AMIsReady", "Unknown", "Resolving", "still resolving")
    denied = ("ValidationSucceeded", "False", "CreateFleetAuthCheckFailed", "the check failed")
    (found,) = verdicts(with_conditions("EC2NodeClass", unknown, denied))
    assert found.cause == "cloud-access-denied"
    assert found.fixes[0].summary.startswith("Allow ec2:CreateFleet")
