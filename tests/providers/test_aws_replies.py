import pytest

from decisions.cluster.cloud import TerminationReason
from tests.builders import frame

TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"


def group(**fields):
    return frame(cloud=[{"AutoScalingGroups": [{"AutoScalingGroupName": "web", **fields}]}]).cloud.groups["web"]


def test_what_a_query_left_out_is_unknown_and_not_empty():
    assert (group().instances, group().has_all_tags) == (None, False)
    assert (group(Instances=[]).instances, group(Tags=[]).has_all_tags) == ((), True)


def test_an_instance_has_the_weight_of_its_type_unless_it_has_its_own():
    policy = {"LaunchTemplate": {"Overrides": [{"InstanceType": "m5.xlarge", "WeightedCapacity": "2"}]}}
    instances = [
        {"InstanceType": "m5.xlarge", "LifecycleState": "InService"},
        {"InstanceType": "m5.xlarge", "LifecycleState": "Pending", "WeightedCapacity": "4"},
        {"InstanceType": "m5.large", "LifecycleState": "Standby"},
    ]
    found = group(MixedInstancesPolicy=policy, Instances=instances).instances
    assert [(item.weight, item.state) for item in found] == [(2, "running"), (4, "starting"), (1, "leaving")]


def test_tags_that_the_autoscaler_cannot_read_declare_nothing():
    tags = {"taint/a": "x:NoSchedule", "taint/b": "x", "taint/c": "x:Never", "resources/cpu": "2", "resources/d": "?"}
    declared = group(Tags=[{"Key": TEMPLATE + key, "Value": value} for key, value in tags.items()]).declared
    assert ([taint.key for taint in declared.taints], declared.amounts) == (["a"], {"cpu": 2000})


@pytest.mark.parametrize(
    ("cause", "reason"),
    [
        ("instances were launched to balance instances in zones a b", TerminationReason.ZONE_REBALANCING),
        ("in response to an EC2 Spot Instance interruption notice", TerminationReason.SPOT_INTERRUPTION),
        ("in response to an EC2 instance rebalance recommendation", TerminationReason.SPOT_REBALANCING),
        ("in response to an EC2 health check indicating it has been stopped", TerminationReason.HEALTH_CHECK),
        ("in response to a user request, shrinking the capacity from 3 to 2", None),
    ],
)
def test_a_termination_has_a_typed_reason(cause, reason):
    reply = {"Description": "Terminating EC2 instance: i-1", "Cause": cause, "StatusCode": "Successful"}
    (activity,) = frame(cloud=[{"Activities": [reply]}]).cloud.activities
    assert (activity.kind, activity.instance, activity.reason) == ("termination", "i-1", reason)
