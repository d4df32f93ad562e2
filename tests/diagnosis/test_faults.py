import shlex

import pytest
from msgspec.structs import replace

from decisions.diagnosis.causes.group_backoff import GroupBackoff
from decisions.diagnosis.detect.cluster_autoscaler.group_faults import backoff_of, group_fault, missing_nodes
from decisions.diagnosis.detect.cluster_autoscaler.health import autoscaler_fault
from decisions.diagnosis.frame import Options
from decisions.diagnosis.replay import replay
from decisions.providers.aws.replies import AwsReplies
from decisions.sources.files import read_frames
from tests.cluster_autoscaler.builders import (
    RECORDINGS,
    asg,
    at,
    autoscaler_of,
    autoscaler_pod,
    context_of,
    event,
    go_time,
    launch,
    line,
    node,
    seen,
    status,
    worded,
)

NO_CAPACITY = "We currently do not have sufficient m5.large capacity in the Availability Zone you requested."
ASKED = "Scale-up: setting group web size to 3"
FINISHED = "Scale up in group web finished successfully in 40s"
TIMED_OUT = "Scale-up timed out for node group web after 15m2s"
POD = autoscaler_pod()


def ask(find, *objects, group="web", **evidence):
    frame, autoscaler = seen(*objects, **evidence)
    return worded(find(group, list(frame.cluster.nodes.values()) or None, frame, autoscaler), frame, autoscaler)


def cause(find, *objects, **evidence):
    verdict = ask(find, *objects, **evidence)
    return verdict and verdict.cause


def failed(seconds, error=NO_CAPACITY, group="web"):
    return event(seconds, "FailedToScaleUpGroup", f"Scale-up failed for group {group}: {error}")


def disabled(seconds, code="cloudProviderError", group="web"):
    until = go_time(seconds + 300)
    return line(seconds, f"Disabling scale-up for node group {group} until {until}; errorClass=Other; errorCode={code}")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (NO_CAPACITY, "cloud-capacity"),
        ("There is no Spot capacity available that matches your request.", "cloud-capacity"),
        ("ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "cloud-capacity"),
        ('Code="ZonalAllocationFailed" Message="Allocation failed."', "cloud-capacity"),
        ("VcpuLimitExceeded - You have requested more vCPU capacity than your current vCPU limit", "cloud-quota"),
        ("There are not enough free addresses in subnet 'subnet-1'", "cloud-quota"),
        ("googleapi: Error 403: Quota 'CPUS' exceeded. Limit: 24.0", "cloud-quota"),
        ('Code="OperationNotAllowed" Message="it results in exceeding approved Cores quota."', "cloud-quota"),
        ("RequestLimitExceeded: Request limit exceeded.", "cloud-error"),
        ("The specified launch template, with template ID lt-1, does not exist.", "cloud-error"),
        ("dial tcp: i/o timeout", "cloud-error"),
        ("AccessDenied: User: assumed-role/quota-team/1 is not authorized to perform: a:B", "cloud-access-denied"),
        (
            "googleapi: Error 403: Required 'compute.instanceGroupManagers.update' permission for 'x'",
            "cloud-access-denied",
        ),
        ('Code="AuthorizationFailed" Message="The client does not have authorization"', "cloud-access-denied"),
    ],
)
def test_each_clouds_wording(error, expected):
    verdict = ask(group_fault, failed(-60, error))
    assert (verdict.cause, verdict.subject, verdict.certainty) == (expected, "web", "confirmed")
    assert verdict.fixes and verdict.evidence and verdict.waiting.summary


@pytest.mark.parametrize(
    ("group", "command"),
    [
        ("eks-a$b", "describe-scaling-activities --auto-scaling-group-name 'eks-a$b'"),
        (
            "https://www.googleapis.com/compute/v1/projects/p/zones/z/instanceGroups/a",
            "list-errors a --project p --zone z",
        ),
        ("aks-a-1-vmss", "az monitor activity-log list"),
    ],
)
def test_commands_are_for_that_cloud(group, command):
    verdict = ask(group_fault, failed(-60, group=group), group=group)
    assert command in verdict.fixes[-1].command and shlex.split(verdict.fixes[-1].command)


def test_a_groups_name_is_not_its_error():
    assert cause(group_fault, failed(0, "no template for quota-api", "quota-api"), group="quota-api") == "cloud-error"


def test_a_failure_that_names_no_group_belongs_to_the_one_put_in_backoff():
    log = [disabled(-1), line(-1, f"Failed to scale up: {NO_CAPACITY}", "E")]
    assert cause(group_fault, log=log) == "cloud-capacity"
    assert cause(group_fault, log=log, group="other") is None


def test_gkes_pod_event_belongs_to_the_group_of_its_plan():
    plan = event(-60, "TriggeredScaleUp", "pod triggered scale-up: [{web 1->2 (max: 9)}]", "Pod", "api")
    text = "Node scale up in zones z associated with this pod failed: GCE out of resources. Pod is at risk."
    failure = event(-30, "FailedScaleUp", text, "Pod", "api")
    assert cause(group_fault, plan, failure) == cause(group_fault, failure, group="") == "cloud-capacity"
    assert cause(group_fault, plan, failure, group="other") is None


def test_a_fault_holds_through_a_retry_until_something_succeeds():
    log = [line(-600, ASKED), disabled(-590), line(-580, FINISHED), line(-100, ASKED)]
    retried = ask(group_fault, failed(-590), log=log)
    assert (retried.cause, retried.certainty) == ("cloud-capacity", "likely") and "trying again" in retried.summary
    assert cause(group_fault, failed(-590), log=[*log, line(-10, FINISHED)]) is None
    assert cause(group_fault, failed(-590), node(created=-50), log=log) is None
    assert cause(group_fault, failed(-590), log=log, activities=[launch(-95, "new")]) is None
    assert cause(group_fault, failed(-3500)) is None
    assert ask(group_fault, failed(-3500), is_partial=True).certainty == "likely"


def test_lines_without_times_are_judged_by_their_order():
    failure = f"Scale-up failed for group web: {NO_CAPACITY}"
    assert cause(group_fault, now=None, log=[ASKED, failure, FINISHED]) == "cloud-capacity"
    assert cause(group_fault, now=None, log=[failure, ASKED, FINISHED]) is None


def test_a_partly_met_request_still_explains_its_backoff():
    activities = [launch(-70, error=NO_CAPACITY), launch(-65, "new")]
    verdict = ask(group_fault, POD, log=[disabled(-30)], activities=activities)
    assert (verdict.cause, verdict.waiting.until) == ("cloud-capacity", at(270))


def test_a_failed_launch_of_hours_ago_does_not_explain_a_timeout():
    verdict = ask(
        group_fault, log=[line(-5, TIMED_OUT), disabled(-5, "timeout")], activities=[launch(-9000, error="x y")]
    )
    assert (verdict.cause, verdict.suspects[0]) == ("group-backoff", "nodes-not-joining")


def test_a_backoff_with_no_other_facts_names_its_group():
    verdict = worded(GroupBackoff(subject="web"), *seen())
    assert "skips web" in verdict.summary and "30 minutes" in verdict.waiting.summary
    assert verdict.fixes[0].command and "cloud-capacity" in verdict.suspects


def test_suspended_launches():
    group = asg(SuspendedProcesses=[{"ProcessName": "Launch"}])
    assert "resume-processes" in ask(group_fault, groups=[group]).fixes[0].command
    assert cause(group_fault, groups=[asg(SuspendedProcesses=[{"ProcessName": "AZRebalance"}])]) is None


@pytest.mark.parametrize(
    ("instance", "expected"), [("i-0b47", "nodes-not-joining"), ("i-placeholder-web-1", "group-backoff")]
)
def test_only_real_instances_fail_to_join(instance, expected):
    log = [ASKED, TIMED_OUT, f"Marking unregistered node aws:///us-west-2a/{instance} for removal"]
    assert cause(group_fault, now=None, log=log) == expected


def test_an_instance_with_no_node_is_late_only_after_the_provision_time():
    def after(seconds, *nodes):
        activities = [launch(-seconds, "new")]
        return cause(group_fault, node(), *nodes, groups=[asg(["node-1", "new"])], activities=activities)

    assert (after(600), after(1000), after(1000, node("later", created=-50))) == (None, "nodes-not-joining", None)


def test_nodes_that_register_but_never_turn_ready():
    assert "do not become Ready within 15 minutes" in ask(group_fault, node("new", -1000, ready=False)).summary
    assert cause(group_fault, node("new", -100, ready=False)) is None


@pytest.mark.parametrize("provider_id", ["", "aws:///i-new", "aws:///us-west-2b/i-new"])
def test_provider_id_mismatch(provider_id):
    def with_node(created):
        return ask(group_fault, POD, node("i-new", created, provider_id=provider_id), groups=[asg(["new"])])

    verdict = with_node(-300)
    assert verdict.cause == "provider-id-mismatch" and with_node(-20) is None
    assert provider_id or "aws:///us-west-2a/i-new" in verdict.fixes[0].command


def test_an_unhealthy_group_and_one_with_no_template():
    assert "1 of 8" in ask(group_fault, status(0, health="Unhealthy", scale_up="Unhealthy", target=8)).summary
    log = [line(0, "Unable to build proper template node for web: unknown EC2 instance type", "E")]
    assert cause(group_fault, status(0), log=log) == "autoscaler-error"


def test_backoff_ends_with_its_time_a_restart_or_the_status():
    def backoff(*objects, log):
        return backoff_of("web", *seen(*objects, log=log))

    assert backoff(log=[disabled(-100)]).until == at(200)
    assert backoff(status(0, scale_up="InProgress"), log=[disabled(-100)]).until == at(200)
    assert backoff(status(0, scale_up="Backoff"), log=[]).until is None
    assert backoff(log=[disabled(-400)]) is None
    assert backoff(status(-9000, scale_up="Backoff"), log=[]) is None
    assert backoff(log=[disabled(-100), line(-50, "Cluster Autoscaler 1.30.5")]) is None
    assert backoff(status(0), log=[disabled(-100)]) is None


def test_weights_that_are_not_yet_met_leave_a_node_to_come():
    def weighted(desired, *objects):
        group = asg(desired=desired)
        group["Instances"][0]["WeightedCapacity"] = "2"
        return cause(missing_nodes, *objects, groups=[group])

    assert (weighted(1), weighted(2), weighted(3)) == (None, "weighted-capacity", None)
    assert weighted(2, autoscaler_pod(image="cluster-autoscaler:v1.36.1"), status(0, target=2)) is None


def test_weights_explain_a_gap_even_when_the_instances_are_not_listed():
    policy = {"LaunchTemplate": {"Overrides": [{"InstanceType": "m5.2xlarge", "WeightedCapacity": "2"}]}}
    groups = [{"AutoScalingGroupName": "web", "MixedInstancesPolicy": policy}]
    verdict = ask(missing_nodes, status(0, ready=4, target=6), groups=groups)
    assert (verdict.cause, verdict.certainty) == ("weighted-capacity", "likely")
    assert cause(missing_nodes, status(0), groups=groups) is None


def test_a_gap_is_a_phantom_only_when_nothing_is_on_its_way():
    gap = status(0, target=2)
    assert ask(missing_nodes, POD, gap).suspects == ("weighted-capacity",)
    assert cause(missing_nodes, POD, status(0, target=2, scale_up="InProgress")) is None
    assert cause(missing_nodes, POD, gap, log=[line(-60, ASKED)]) is None
    assert cause(missing_nodes, POD, gap, node(), node("just-joined")) is None
    assert cause(missing_nodes, POD, gap, groups=[asg(desired=2)]) is None
    placeholders = "Instance group web has only 1 instances created while requested count is 2."
    assert cause(missing_nodes, log=[line(0, placeholders)]) is None
    assert cause(missing_nodes, log=[line(-600, placeholders), line(0, placeholders)]) == "phantom-node"


# The last frame's cause with all the evidence, without the log, without the cloud, and with neither.
STAGED = {
    "access-denied": ["cloud-access-denied"] * 4,
    "autoscaler-down": ["autoscaler-down"] * 4,
    "capi-machine-failed": ["cloud-error"] * 4,
    "never-joins": ["nodes-not-joining"] * 4,
    "no-capacity": ["cloud-capacity"] * 3 + ["group-backoff"],
    "spot-fallback": ["cloud-capacity"] * 3 + ["group-backoff"],
    "weighted-instances": ["weighted-capacity"] * 2 + ["phantom-node"] * 2,
    "wrong-region": ["no-node-groups"] * 4,
}


def causes_in(frame, autoscaler):
    verdicts = [autoscaler_fault(context_of(frame, autoscaler))]
    for name in autoscaler.named_groups:
        nodes = [each for each in frame.cluster.nodes.values() if name in each.labels.values()]
        verdicts += [find(name, nodes, frame, autoscaler) for find in (group_fault, missing_nodes)]
    return {verdict.cause for verdict in verdicts if verdict}


@pytest.mark.parametrize("name", sorted(path.name for path in RECORDINGS.iterdir() if path.is_dir()))
def test_every_frame_in_sequence_and_alone_with_less_evidence(name):
    frames = list(read_frames([RECORDINGS / name]))
    removals = ({}, {"log": None}, {"replies": AwsReplies()}, {"log": None, "replies": AwsReplies()})
    for removed, staged in zip(removals, STAGED.get(name, [None] * 4), strict=True):
        allowed = {staged, "group-backoff"} if name in ("never-joins", "no-capacity", "spot-fallback") else {staged}
        autoscaler = None
        for frame in (replace(frame, **removed) for frame in frames):
            autoscaler = autoscaler_of(frame, autoscaler)
            assert causes_in(frame, autoscaler) | causes_in(frame, autoscaler_of(frame)) <= allowed, frame.at
        assert causes_in(frame, autoscaler) == {staged} - {None}


def pasted(tmp_path, *lines):
    (path := tmp_path / "paste.txt").write_text("\n".join(lines))
    analysis = replay(read_frames([path]), Options())
    return [*analysis.workloads, *analysis.findings]


def test_prose_about_weights_does_not_name_the_cause(tmp_path):
    placeholders = "Instance group web has only 1 instances created while requested count is 2."
    verdicts = pasted(tmp_path, "We use no instance weights.", line(-600, placeholders), line(0, placeholders))
    assert [verdict.cause for verdict in verdicts] == ["phantom-node"]


def test_a_denial_that_may_be_another_programs_grants_nothing(tmp_path):
    denial = "AccessDenied: User: assumed-role/ci/1 is not authorized to perform: iam:PassRole"
    [verdict] = pasted(tmp_path, disabled(0), "Our pipeline printed:", denial)
    assert (verdict.cause, verdict.certainty) == ("cloud-access-denied", "possible")
    assert [fix.when for fix in verdict.fixes] == ["check"]
