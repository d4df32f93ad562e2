"""Reads a cluster's Auto Scaling groups, what their templates are built from, and Karpenter's instance types."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import TypeVar

from msgspec.structs import replace

from decisions.cluster.nodes import Node
from decisions.diagnosis.frame import Gap, Source
from decisions.providers.aws.replies import AutoScalingGroup, AwsReplies
from decisions.sources.aws.account import Account, AwsError, account
from decisions.sources.aws.membership import DiscoveryHints, groups_of_cluster, is_on_aws, region_of
from decisions.sources.aws.prices import read_prices
from decisions.sources.bounded import within
from decisions.sources.connection import Connection

# Seconds for which an answer is kept. Group sizes are compared with the nodes, so they must be about as fresh.
_GROUPS, _BUSY_ACTIVITIES, _QUIET_ACTIVITIES, _TEMPLATES, _INSTANCE_TYPES = 10, 10, 120, 120, 86_400
_ACTIVITIES_PER_GROUP = 20
_PARALLEL_CALLS = 4

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class CloudReading:
    cloud: AwsReplies = field(default_factory=AwsReplies)
    gaps: tuple[Gap, ...] = ()


def read_cloud(connection: Connection, nodes: Iterable[Node], clues: DiscoveryHints) -> CloudReading:
    """Empty, with no gap, for a cluster that is not on AWS."""
    on_aws = [node for node in nodes if is_on_aws(node)]
    is_needed = clues.needs_groups or clues.karpenter_zones is not None
    if not (connection.aws and is_needed and (on_aws or connection.aws_region or clues.karpenter_zones)):
        return CloudReading()
    if find_spec("boto3") is None:
        return _unread(clues, "Install the aws extra: `pip install '.[aws]'` in the checkout.")
    region = connection.aws_region or region_of(on_aws, clues.karpenter_zones or ())
    if region is None:
        return _unread(clues, "The nodes do not show their region. Set the cluster's AWS region.")
    aws, limit = account(region, connection.aws_role), 2 * connection.timeout
    try:
        reading = within(limit, lambda: _read(aws, on_aws, clues))
    except TimeoutError:
        why = (
            f"AWS, or what supplies its credentials, gave no answer in {limit:g} s. Try `aws sts get-caller-identity`."
        )
        aws.back_off(why)
        return _unread(clues, why)
    if not connection.aws_prices:
        return reading
    prices, gaps = read_prices(region, connection.aws_role, connection.timeout)
    return CloudReading(replace(reading.cloud, prices=prices.prices), reading.gaps + gaps)


def _unread(clues: DiscoveryHints, why: str) -> CloudReading:
    wanted = {"Auto Scaling groups": clues.needs_groups, "instance types": clues.karpenter_zones is not None}
    what = " and ".join(name for name, is_wanted in wanted.items() if is_wanted)
    return CloudReading(gaps=(Gap(Source.CLOUD, f"The {what} were not read. {why}"),))


def _read(aws: Account, nodes: Sequence[Node], clues: DiscoveryHints) -> CloudReading:
    aws.forget_old_answers()
    groups = types = CloudReading()
    try:
        if clues.needs_groups:
            groups = _read_groups(aws, nodes, clues)
    except AwsError as error:
        groups = _unread(DiscoveryHints(), str(error))
    try:
        if clues.karpenter_zones is not None:
            types = CloudReading(_all_instance_types(aws))
    except AwsError as error:
        types = CloudReading(gaps=(Gap(Source.CLOUD, f"The instance types were not read. {error}"),))
    return CloudReading(groups.cloud.merged(types.cloud), groups.gaps + types.gaps)


def _read_groups(aws: Account, nodes: Sequence[Node], clues: DiscoveryHints) -> CloudReading:
    everything = aws.describe("describe_auto_scaling_groups", _GROUPS, PaginationConfig={"PageSize": 100})
    groups = groups_of_cluster(everything.auto_scaling_groups or (), nodes, clues)
    if groups is None:
        raise AwsError(
            f"No group in {aws.region} holds any of this cluster's nodes, so the credentials seem to be for another "
            "account. Set AWS_PROFILE, or the cluster's AWS role and region."
        )
    cloud = AwsReplies(groups)
    gaps: list[Gap] = []
    with ThreadPoolExecutor(_PARALLEL_CALLS) as pool:

        def add(what: str, read: Callable[[Account, _T], AwsReplies], subjects: Iterable[_T]) -> None:
            nonlocal cloud
            failures = []
            for job in [pool.submit(read, aws, subject) for subject in subjects]:
                try:
                    cloud = _joined(cloud, job.result())
                except AwsError as error:
                    failures.append(str(error))
            if failures:
                gaps.append(Gap(Source.CLOUD, f"{what} were not all read. {failures[0]}"))

        add("Scaling activities", _activities, groups)
        add("Launch templates", _launch_data, groups)
        add("EKS managed node groups", _managed_group, groups)
        # These few would pass for Karpenter's whole catalogue.
        if clues.karpenter_zones is None:
            add("Instance types", _instance_type, sorted(_type_names(cloud)))
    return CloudReading(cloud, tuple(gaps))


def _joined(cloud: AwsReplies, part: AwsReplies) -> AwsReplies:
    """Groups may share a launch template or configuration."""
    part = replace(
        part,
        launch_template_versions=tuple(set(part.launch_template_versions) - set(cloud.launch_template_versions)),
        launch_configurations=tuple(set(part.launch_configurations) - set(cloud.launch_configurations)),
    )
    return cloud.merged(part)


def _activities(aws: Account, group: AutoScalingGroup) -> AwsReplies:
    running = sum(
        int(instance.weighted_capacity) if instance.weighted_capacity.isdecimal() else 1
        for instance in group.instances or ()
        if instance.lifecycle_state == "InService"
    )
    return aws.describe(
        "describe_scaling_activities",
        _BUSY_ACTIVITIES if running < (group.desired_capacity or 0) else _QUIET_ACTIVITIES,
        state=(group.desired_capacity, frozenset(group.instances or ())),
        AutoScalingGroupName=group.name,
        PaginationConfig={"MaxItems": _ACTIVITIES_PER_GROUP, "PageSize": _ACTIVITIES_PER_GROUP},
    )


def _launch_data(aws: Account, group: AutoScalingGroup) -> AwsReplies:
    describe = partial(aws.describe, keep_seconds=_TEMPLATES, lasts=True)
    if reference := group.template_reference:
        operation, versions = "describe_launch_template_versions", [reference.version or "$Default"]
        if reference.launch_template_id:
            return describe(operation, LaunchTemplateId=reference.launch_template_id, Versions=versions)
        return describe(operation, LaunchTemplateName=reference.launch_template_name, Versions=versions)
    if group.launch_configuration_name:
        return describe("describe_launch_configurations", LaunchConfigurationNames=[group.launch_configuration_name])
    return AwsReplies()


def _managed_group(aws: Account, group: AutoScalingGroup) -> AwsReplies:
    cluster, name = group.tag_values.get("eks:cluster-name"), group.tag_values.get("eks:nodegroup-name")
    if not (cluster and name):
        return AwsReplies()
    return aws.describe("describe_nodegroup", _TEMPLATES, lasts=True, clusterName=cluster, nodegroupName=name)


def _type_names(cloud: AwsReplies) -> set[str]:
    """Those that a template can be built from, and those that run."""
    found = {name for managed in cloud.managed_groups for name in managed.instance_types}
    for group in cloud.auto_scaling_groups or ():
        found.update(override.instance_type for override in group.overrides)
        found.update(instance.instance_type for instance in group.instances or ())
        if data := cloud.launch_data(group):
            found.add(data.instance_type)
    return found - {""}


def _instance_type(aws: Account, name: str) -> AwsReplies:
    # One at a time: a type that the region lacks fails the whole call, and clusters share each answer.
    return aws.describe("describe_instance_types", _INSTANCE_TYPES, lasts=True, InstanceTypes=[name])


def _all_instance_types(aws: Account) -> AwsReplies:
    return aws.describe("describe_instance_types", _INSTANCE_TYPES, lasts=True, PaginationConfig={"PageSize": 100})
