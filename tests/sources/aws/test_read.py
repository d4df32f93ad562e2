import base64
import json
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

import boto3
import pytest
from botocore.stub import Stubber
from moto import mock_aws

from decisions.cluster.nodes import Node, NodeSpec
from decisions.cluster.wire import Metadata
from decisions.providers.aws.userdata import kubelet_settings
from decisions.sources.aws import account as accounts
from decisions.sources.aws import read
from decisions.sources.aws.membership import DiscoveryHints, region_of
from decisions.sources.aws.read import read_cloud
from decisions.sources.live import Connection

REGION = "us-west-2"
USER_DATA = "#!/bin/sh\nexport PASSWORD=hunter2\nbootstrap.sh --kubelet-extra-args '--node-labels=team=data'"
DISCOVERY = {"k8s.io/cluster-autoscaler/enabled": "", "k8s.io/cluster-autoscaler/shop": ""}


def node(instance="i-1", zone="us-west-2a", **labels):
    return Node(Metadata(instance, labels=labels), NodeSpec(f"aws:///{zone}/{instance}"))


def names(reading):
    return [group.name for group in reading.cloud.auto_scaling_groups]


@pytest.fixture(autouse=True)
def time(monkeypatch):
    """Also keeps every test inside moto, with nothing cached."""

    class Time:
        now = 1000.0

    monkeypatch.setattr(accounts, "clock", lambda: Time.now)
    monkeypatch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    accounts.account.cache_clear()
    with mock_aws(config={"core": {"reset_boto3_session": False}}):
        yield Time
    accounts.account.cache_clear()


@pytest.fixture
def add_group():
    ec2, scaling = (boto3.client(service, REGION) for service in ("ec2", "autoscaling"))
    data = {"ImageId": "ami-1", "InstanceType": "m5.xlarge", "UserData": base64.b64encode(USER_DATA.encode()).decode()}
    ec2.create_launch_template(LaunchTemplateName="shared", LaunchTemplateData=data)

    def add(name, size=0, tags=(), **launch):
        """Returns its nodes."""
        scaling.create_auto_scaling_group(
            AutoScalingGroupName=name,
            MinSize=size,
            MaxSize=9,
            AvailabilityZones=["us-west-2a"],
            Tags=[{"Key": key, "Value": value} for key, value in dict(tags).items()],
            **launch or {"LaunchTemplate": {"LaunchTemplateName": "shared", "Version": "$Latest"}},
        )
        [group] = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]
        return [node(instance["InstanceId"]) for instance in group["Instances"]]

    return add


@pytest.fixture
def stub():
    with Stubber(accounts.account(REGION, None).client("autoscaling")) as stubber:
        yield stubber
        stubber.assert_no_pending_responses()


def groups_answer(desired=1):
    instance = {"InstanceId": "i-1", "AvailabilityZone": "us-west-2a", "LifecycleState": "InService"}
    group = {"AutoScalingGroupName": "general", "MinSize": 0, "MaxSize": 9, "DesiredCapacity": desired}
    group |= {"DefaultCooldown": 0, "AvailabilityZones": ["us-west-2a"], "HealthCheckType": "EC2"}
    group |= {"Instances": [instance | {"HealthStatus": "Healthy", "ProtectedFromScaleIn": False}]}
    return {"AutoScalingGroups": [group | {"CreatedTime": datetime(2026, 1, 1, tzinfo=UTC)}]}


def test_the_clusters_groups_are_read_and_no_others(add_group):
    boto3.client("autoscaling", REGION).create_launch_configuration(
        LaunchConfigurationName="old", ImageId="ami-1", InstanceType="c5.large", UserData=USER_DATA
    )
    nodes = add_group("untagged-with-a-node", size=1)
    add_group("discovered-at-zero", tags=dict.fromkeys(DISCOVERY, "true"))
    add_group("owned-at-zero", tags={"kubernetes.io/cluster/shop": "owned"})
    add_group("named-by-a-flag", LaunchConfigurationName="old")
    add_group("of-another-cluster", tags={"k8s.io/cluster-autoscaler/enabled": "true", "eks:cluster-name": "other"})

    reading = read_cloud(Connection(), nodes, DiscoveryHints(frozenset({"named-by-a-flag"}), (DISCOVERY,)))

    cloud = reading.cloud
    assert reading.gaps == ()
    assert names(reading) == ["discovered-at-zero", "named-by-a-flag", "owned-at-zero", "untagged-with-a-node"]
    assert {entry.name: entry.cpus.count for entry in cloud.instance_types} == {"c5.large": 2, "m5.xlarge": 4}
    assert len(cloud.launch_template_versions) == 1
    for group in cloud.auto_scaling_groups:
        user_data = cloud.launch_data(group).user_data
        assert kubelet_settings(user_data)[0] == {"team": "data"}
        assert b"hunter2" not in base64.b64decode(user_data)


def test_a_managed_group_at_zero_has_its_labels_and_taints(add_group):
    eks, role = boto3.client("eks", REGION), "arn:aws:iam::123456789012:role/eks"
    eks.create_cluster(name="shop", roleArn=role, resourcesVpcConfig={})
    taint = {"key": "gpu", "value": "yes", "effect": "NO_SCHEDULE"}
    eks.create_nodegroup(
        clusterName="shop", nodegroupName="gpu", nodeRole=role, subnets=["s"], labels={"team": "ml"}, taints=[taint]
    )
    add_group("eks-gpu-1a2b", tags={"eks:cluster-name": "shop", "eks:nodegroup-name": "gpu"})
    nodes = add_group("general", size=1, tags={"kubernetes.io/cluster/shop": "owned"})

    cloud = read_cloud(Connection(), nodes, DiscoveryHints()).cloud

    managed = cloud.managed_group(cloud.auto_scaling_groups[0])
    assert (managed.labels, [str(taint) for taint in managed.taints]) == ({"team": "ml"}, ["gpu=yes:NO_SCHEDULE"])


def test_another_accounts_groups_are_not_taken_for_the_clusters_until_its_role_is_named(add_group):
    nodes = add_group("general", size=1, tags=dict.fromkeys(DISCOVERY, "true"))
    clues = DiscoveryHints(frozenset({"general"}), (DISCOVERY,))

    look_alike = read_cloud(Connection(), [node("i-elsewhere")], clues)
    assert look_alike.cloud.auto_scaling_groups is None
    assert "another account" in look_alike.gaps[0].text

    assert read_cloud(Connection(aws_role="arn:aws:iam::999999999999:role/whyscale"), nodes, clues).gaps
    assert names(read_cloud(Connection(aws_role="arn:aws:iam::123456789012:role/whyscale"), nodes, clues)) == [
        "general"
    ]


def test_answers_are_shared_and_activities_follow_change(stub, time):
    failed = {"ActivityId": "a", "AutoScalingGroupName": "general", "Cause": "asked", "StatusCode": "Failed"}
    failed |= {"StartTime": datetime(2026, 1, 1, tzinfo=UTC), "StatusMessage": "no capacity"}
    stub.add_response("describe_auto_scaling_groups", groups_answer())
    stub.add_response("describe_scaling_activities", {"Activities": []})
    stub.add_response("describe_auto_scaling_groups", groups_answer())
    stub.add_response("describe_auto_scaling_groups", groups_answer(desired=2))
    stub.add_response("describe_scaling_activities", {"Activities": [failed]})

    for context, seconds in (("one", 0), ("two", 1), ("one", 15), ("one", 15)):
        time.now += seconds
        reading = read_cloud(Connection(context=context), [node()], DiscoveryHints())
        assert reading.gaps == ()
    assert [activity.status_message for activity in reading.cloud.activities] == ["no capacity"]


def test_throttling_pauses_the_account_for_longer_each_time_and_serves_no_old_sizes(stub, time):
    stub.add_response("describe_auto_scaling_groups", groups_answer())
    stub.add_response("describe_scaling_activities", {"Activities": []})
    stub.add_client_error("describe_auto_scaling_groups", "Throttling")
    stub.add_client_error("describe_auto_scaling_groups", "Throttling")
    stub.add_response("describe_auto_scaling_groups", groups_answer())
    assert names(read_cloud(Connection(), [node()], DiscoveryHints())) == ["general"]

    for seconds in (15, 14, 1, 29):
        time.now += seconds
        reading = read_cloud(Connection(), [node()], DiscoveryHints())
        assert reading.cloud.auto_scaling_groups is None
        assert "throttling" in reading.gaps[0].text
    time.now += 1
    assert names(read_cloud(Connection(), [node()], DiscoveryHints())) == ["general"]


def test_a_refused_action_is_named_and_costs_only_its_part(stub):
    stub.add_response("describe_auto_scaling_groups", groups_answer())
    stub.add_client_error("describe_scaling_activities", "AccessDenied", http_status_code=403)
    reading = read_cloud(Connection(), [node()], DiscoveryHints())
    assert names(reading) == ["general"]
    assert "AWS refused autoscaling:DescribeScalingActivities" in reading.gaps[0].text


def test_missing_credentials_are_a_gap(monkeypatch):
    monkeypatch.setattr("botocore.session.Session.get_credentials", lambda self: None)
    assert "There are no AWS credentials" in read_cloud(Connection(), [node()], DiscoveryHints()).gaps[0].text


def test_a_credential_source_that_hangs_is_given_up_and_left_alone(monkeypatch):
    released = Event()
    monkeypatch.setattr(accounts.Account, "_call", lambda *_: released.wait() and {})
    for timeout in (0.01, 5):
        assert (
            "gave no answer in 0.02 s"
            in read_cloud(Connection(timeout=timeout), [node()], DiscoveryHints()).gaps[0].text
        )
    released.set()


def test_aws_is_left_alone_off_aws_or_when_turned_off(monkeypatch):
    monkeypatch.setattr(read, "find_spec", lambda name: None)
    assert read_cloud(Connection(), [Node(spec=NodeSpec("gce://a/b/c"))], DiscoveryHints()).gaps == ()
    assert read_cloud(Connection(aws=False), [node()], DiscoveryHints()).gaps == ()
    assert ".[aws]" in read_cloud(Connection(), [node()], DiscoveryHints()).gaps[0].text


@pytest.mark.parametrize(
    ("zone", "region"),
    [("eu-central-1b", "eu-central-1"), ("us-west-2-lax-1a", REGION), ("us-gov-east-1a", "us-gov-east-1")],
)
def test_the_region_is_the_nodes(zone, region):
    assert region_of([node(zone=zone)]) == region


def test_the_shipped_policy_allows_what_is_called_and_no_more():
    policy = json.loads((Path(__file__).parents[3] / "deploy/aws-policy.json").read_text())
    assert {action for part in policy["Statement"] for action in part["Action"]} == set(accounts.ACTIONS.values())


def test_karpenter_gets_every_instance_type_once_a_day_and_no_groups(time, monkeypatch):
    aws, asked = accounts.account(REGION, None), []
    call = aws._call
    monkeypatch.setattr(
        aws, "_call", lambda operation, arguments: asked.append(operation) or call(operation, arguments)
    )
    # With no node yet, the class's subnets give the region.
    hints = DiscoveryHints(needs_groups=False, karpenter_zones=frozenset({"us-west-2a"}))
    first = read_cloud(Connection(), [], hints)
    time.now += 3000
    assert read_cloud(Connection(), [], hints) == first
    assert (asked, first.gaps, first.cloud.auto_scaling_groups) == (["describe_instance_types"], (), None)
    assert len(first.cloud.instance_types) > 500


def test_a_few_instance_types_never_pass_for_karpenters_catalogue(add_group, monkeypatch):
    def refuse(_):
        raise accounts.AwsError("AWS is throttling.")

    monkeypatch.setattr(read, "_all_instance_types", refuse)
    reading = read_cloud(Connection(), add_group("general", 1), DiscoveryHints(karpenter_zones=frozenset()))
    assert (names(reading), reading.cloud.instance_types) == (["general"], ())
    assert [gap.text for gap in reading.gaps] == ["The instance types were not read. AWS is throttling."]
