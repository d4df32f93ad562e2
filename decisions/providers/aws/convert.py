"""Turns AWS's replies into the neutral cloud model."""

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.cloud import (
    CloudActivity,
    CloudGroup,
    CloudInstance,
    CloudState,
    Declaration,
    InstanceState,
    Outcome,
    TerminationReason,
)
from decisions.cluster.nodes import Taint
from decisions.cluster.prices import MIXED, ON_DEMAND, SPOT
from decisions.providers.aws.replies import (
    Activity,
    AutoScalingGroup,
    AwsReplies,
    Instance,
    LaunchData,
    ManagedGroup,
    Override,
)
from decisions.providers.aws.templates import EFFECTS, translated_taints
from decisions.providers.aws.userdata import kubelet_settings

_POD_SLOTS = "110"
_OUTCOMES: dict[str, Outcome] = {"Successful": "succeeded", "Failed": "failed", "Cancelled": "cancelled"}
_NO_LAUNCH = ("Updating", "Attaching", "Moving", "Removing", "Deleting", "Suspending", "Resuming", "Executing")
# The cause of a scale-down, an instance refresh or a user's request has none of these phrases.
_REASONS = {
    "to balance": TerminationReason.ZONE_REBALANCING,
    "spot instance interruption": TerminationReason.SPOT_INTERRUPTION,
    "rebalance recommendation": TerminationReason.SPOT_REBALANCING,
    "health check": TerminationReason.HEALTH_CHECK,
}


def cloud_state(replies: AwsReplies) -> CloudState:
    groups = {group.name: _group(group, replies) for group in replies.auto_scaling_groups or ()}
    return CloudState(
        groups,
        has_groups=replies.auto_scaling_groups is not None,
        activities=tuple(map(_activity, replies.activities)),
        pools=tuple(map(_pool, replies.managed_groups)),
        provider="aws" if groups or replies.activities else None,
    )


def _group(reply: AutoScalingGroup, replies: AwsReplies) -> CloudGroup:
    launch, managed = replies.launch_data(reply), replies.managed_group(reply)
    machines = [(item.instance_type, item.weighted_capacity) for item in reply.overrides]
    machines += [(item.instance_type, item.weighted_capacity) for item in reply.instances or ()]
    launched = launch.instance_type if launch else ""
    suspended = {process.process_name for process in reply.suspended_processes}
    group = CloudGroup(
        reply.name,
        reply.min_size,
        reply.max_size,
        reply.desired_capacity,
        zones=list(reply.availability_zones),
        instances=None if reply.instances is None else tuple(_instance(item, reply) for item in reply.instances),
        tags=reply.tag_values,
        has_all_tags=reply.tags is not None,
        launches_suspended="Launch" in suspended,
        zone_rebalancing_suspended="AZRebalance" in suspended,
        instance_type=(reply.overrides[0].instance_type if reply.overrides else launched) or None,
        instance_types=list(dict.fromkeys(filter(None, [name for name, _ in machines] or [launched]))),
        mixes_types=len(reply.overrides) > 1,
        weights=list(dict.fromkeys((name, int(text)) for name, text in machines if _is_weight(text))),
        has_launch_settings=launch is not None,
        declared=declaration_in(reply.tag_values),
        buys=_buys(reply, launch),
    )
    _set_capacity(group, reply, replies)
    disks = []
    if launch:
        group.labels, group.taints = kubelet_settings(launch.user_data)
        disks += [device.ebs.volume_size for device in launch.block_device_mappings]
    if managed:
        group.pool = _pool(managed)
        resources = {**group.declared.resources, **declaration_in(managed.tags).resources}
        group.declared = replace(group.declared, resources=resources)
        group.labels |= {"eks.amazonaws.com/nodegroup": managed.nodegroup_name} | managed.labels
        if managed.capacity_type:
            group.labels["eks.amazonaws.com/capacityType"] = managed.capacity_type
        group.taints += translated_taints(managed.taints)
        disks.append(managed.disk_size)
    group.disk_bytes = max((size << 30 for size in disks if size), default=None)
    return group


def _buys(reply: AutoScalingGroup, launch: LaunchData | None) -> str | None:
    shares = reply.mixed_instances_policy.instances_distribution
    if shares.on_demand_percentage_above_base_capacity < 100:
        return MIXED if shares.on_demand_percentage_above_base_capacity or shares.on_demand_base_capacity else SPOT
    if launch is None:
        return None
    return SPOT if launch.spot_price else launch.instance_market_options.market_type or ON_DEMAND


def _set_capacity(group: CloudGroup, reply: AutoScalingGroup, replies: AwsReplies) -> None:
    sources: list[Override | LaunchData | None] = [*reply.overrides[:1], replies.launch_data(reply)]
    if known := next((entry for entry in replies.instance_types if entry.name == group.instance_type), None):
        cpus, mebibytes, gpus = known.cpus.count, known.memory_info.mib, sum(gpu.count for gpu in known.gpu_info.gpus)
        if "arm64" in known.processor_info.supported_architectures:
            group.architecture = "arm64"
    elif least := next((source.instance_requirements for source in sources if source), None):
        cpus, mebibytes, gpus = least.cpus.min, least.memory_mib.min, least.gpus
    else:
        return
    group.capacity = {"cpu": str(cpus), "memory": f"{mebibytes}Mi", "pods": _POD_SLOTS, names.GPU: str(gpus)}


def _pool(managed: ManagedGroup) -> CloudGroup:
    return CloudGroup(
        managed.nodegroup_name,
        instance_types=list(managed.instance_types),
        labels=managed.labels,
        taints=managed.taints,
        capacity_type=managed.capacity_type,
    )


def declaration_in(tags: dict[str, str]) -> Declaration:
    def section(name: str) -> dict[str, str]:
        prefix = f"{names.NODE_TEMPLATE_TAG}{name}/"
        return {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}

    taints = (Taint(key, *text.rsplit(":", 1)) for key, text in section("taint").items() if ":" in text)
    valid = tuple(taint for taint in taints if taint.effect in EFFECTS.values())
    return Declaration(section("label"), section("resources"), valid)


def _instance(item: Instance, group: AutoScalingGroup) -> CloudInstance:
    of_type = (
        override.weighted_capacity for override in group.overrides if override.instance_type == item.instance_type
    )
    weight, zone = item.weighted_capacity or next(of_type, ""), item.availability_zone
    state: InstanceState = "running" if item.lifecycle_state == "InService" else "starting"
    if item.lifecycle_state.startswith(("Termin", "Standby", "Warm")):
        state = "leaving"
    provider_id = f"aws:///{zone}/{item.instance_id}"
    units = int(weight) if _is_weight(weight) else 1
    return CloudInstance(item.instance_id, provider_id, item.instance_type, zone, state, units)


def _is_weight(text: str) -> bool:
    return text.isdecimal() and len(text) < 6


def _activity(reply: Activity) -> CloudActivity:
    outcome, instance = _OUTCOMES.get(reply.status_code, "pending"), reply.description.rpartition(" ")[2]
    words = (reply.description, reply.cause, reply.status_message or reply.description)
    if reply.description.startswith("Terminating"):
        reason = next((reason for phrase, reason in _REASONS.items() if phrase in reply.cause.lower()), None)
        return CloudActivity(reply.group, "termination", outcome, reply.start_time, instance, reason, *words)
    if reply.description.startswith("Detaching"):
        return CloudActivity(reply.group, "detachment", outcome, reply.start_time, instance, None, *words)
    if reply.description.startswith(_NO_LAUNCH):
        return CloudActivity(reply.group, "other", outcome, reply.start_time, "", None, *words)
    return CloudActivity(reply.group, "launch", outcome, reply.start_time, instance, None, *words)
