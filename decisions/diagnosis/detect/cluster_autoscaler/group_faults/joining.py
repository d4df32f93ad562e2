"""Instances start, but do not become nodes that the autoscaler can count."""

from datetime import datetime, timedelta

from decisions.cluster.cloud import CloudInstance
from decisions.cluster.nodes import Node
from decisions.cluster.times import BEGINNING, duration_of, is_before, newest
from decisions.cluster_autoscaler.messages.types import Kind, Message, short_name
from decisions.diagnosis.causes.nodes_not_joining import InstancesWithoutNodes, NodeNotReady, NodesNotJoining
from decisions.diagnosis.causes.provider_id_mismatch import ProviderId, ProviderIdMismatch
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detection import Detection, Observation
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

# A cloud controller sets the provider id a little after the node registers.
_TIME_TO_GET_AN_ID = timedelta(minutes=2)
_SAME_LOOP = timedelta(seconds=5)


def provider_id_mismatch(group: NodeGroupEvidence) -> Detection | None:
    status, orphans = group.status, _instances_without_nodes(group)
    is_counted = status is not None and bool(status.unregistered or status.long_unregistered)
    removals = _removals(group)
    if not (orphans or is_counted or removals):
        return None
    by_id = {instance.id: instance for instance in orphans}
    own = {node.name for node in group.nodes or ()}
    unmatched = [
        node
        for node in (group.frame.cluster.nodes.values() if orphans else group.nodes or ())
        if _is_settled(node, group)
        and (_instance_named_by(node, by_id) or (node.name in own and not _has_usable_id(node, group)))
    ]
    if not unmatched:
        return None
    node = unmatched[0]
    instance = _instance_named_by(node, by_id)
    shown = ProviderId(node.name, node.spec.provider_id, is_ready=True)
    found = ProviderIdMismatch(
        certainty=Certainty.CONFIRMED if instance else Certainty.LIKELY,
        count=len(unmatched),
        node=node.name,
        actual=node.spec.provider_id,
        expected=instance.provider_id if instance else None,
        evidence=(shown, *group.status_evidence(), *evidence_of(*removals[-2:])),
    )
    return group.fault(found)


def nodes_not_joining(group: NodeGroupEvidence) -> Detection | None:
    timeout = _timeout(group)
    overdue = _overdue_instances(group, timeout)
    unready = _never_ready(group, timeout)
    removals = _removals(group) if timeout else []
    launched = _launched_for(group, timeout) if timeout else []
    if not (overdue or unready or removals or launched):
        return None
    seconds = next((message.value for message in reversed(group.messages(Kind.TIMED_OUT)) if message.value), None)
    removed = [message.node.rpartition("/")[2] for message in removals if message.node]
    evidence: list[Evidence | Observation] = [*timeout, *evidence_of(*removals[-2:])]
    unready = [] if overdue else unready
    if unready:
        ready = unready[0].condition("Ready")
        evidence.append(NodeNotReady(unready[0].name, ready.message if ready else ""))
    elif overdue or launched:
        evidence.append(InstancesWithoutNodes(tuple(overdue or launched), source="cloud"))
    found = NodesNotJoining(
        certainty=Certainty.CONFIRMED if timeout else Certainty.LIKELY,
        waited=duration_of(seconds) if seconds else group.provision_time,
        instances=tuple(dict.fromkeys(overdue or removed or launched)),
        unready_nodes=tuple(node.name for node in unready),
        evidence=tuple(evidence),
    )
    return group.fault(found)


def _timeout(group: NodeGroupEvidence) -> tuple[Evidence, ...]:
    """The evidence of a scale-up that timed out, oldest first, unless a later one went well."""
    messages = [message for message in group.messages(Kind.TIMED_OUT) if group.holds(message.at, group.last_joined)]
    backoff = group.backoff
    return (*evidence_of(*messages[-1:]), *(backoff.evidence if backoff and "timeout" in backoff.error else ()))


def _timed_out_at(group: NodeGroupEvidence, timeout: tuple[Evidence, ...]) -> datetime | None:
    since = group.backoff.since if group.backoff else None
    return newest(*(message.at for message in group.messages(Kind.TIMED_OUT))) or since if timeout else None


def _removals(group: NodeGroupEvidence) -> list[Message]:
    """Recent removals of the group's real instances. Placeholders stand for instances that never started."""
    autoscaler = group.autoscaler
    removals = autoscaler.of_kind(Kind.REMOVING_UNREGISTERED)
    real = [message for message in removals if message.node and "placeholder" not in message.node]
    real = [message for message in real if group.holds(message.at, group.last_joined)]
    if not real:
        return []
    # These lines name an instance and no group.
    suspects = {
        message.group for message in autoscaler.of_kind(Kind.TIMED_OUT, Kind.REMOVING_UNREGISTERED) if message.group
    }
    statuses = autoscaler.status.groups.values() if autoscaler.status else ()
    suspects |= {status.name for status in statuses if status.scale_up == "Backoff" or status.long_unregistered}
    if set(map(short_name, suspects)) == {short_name(group.name)}:
        return real
    batches = [message for message in removals if message.group and message.at]
    stem = short_name(group.name).removesuffix("-grp")
    launched = {launch.instance for launch in group.launches}

    def is_own(message: Message) -> bool:
        node = message.node or ""
        near = {
            batch.group for batch in batches if message.at and batch.at and abs(batch.at - message.at) <= _SAME_LOOP
        }
        return near == {group.name} or f"/{stem}-" in node or f"/{stem}/" in node or node.split("/")[-1] in launched

    return list(filter(is_own, real))


def _instances_without_nodes(group: NodeGroupEvidence) -> list[CloudInstance]:
    if group.cloud is None or group.nodes is None or group.frame.is_partial:
        return []
    orphans = [instance for instance in group.cloud.instances or () if instance.state == "running"]
    # The group's own nodes nearly always account for every instance, which spares a pass over the cluster.
    for nodes in (group.nodes, group.frame.cluster.nodes.values()):
        ids = {node.spec.provider_id for node in nodes} if orphans else set()
        orphans = [item for item in orphans if ids.isdisjoint(_provider_ids(item, ids))]
    return orphans


def _provider_ids(instance: CloudInstance, ids: set[str]) -> list[str]:
    if instance.zone:
        return [instance.provider_id]
    return [known for known in ids if known.endswith(f"/{instance.id}")]


def _instance_named_by(node: Node, instances: dict[str, CloudInstance]) -> CloudInstance | None:
    words = (node.spec.provider_id.rpartition("/")[2], node.name.partition(".")[0], *node.labels.values())
    return next(filter(None, map(instances.get, words)), None)


def _has_usable_id(node: Node, group: NodeGroupEvidence) -> bool:
    provider = group.autoscaler.provider
    # Without the flag, the provider is itself inferred from the nodes' ids.
    prefix = provider.id_prefix if group.autoscaler.flags.text("cloud-provider") == provider.name else ""
    # A paste may simply leave the id out.
    return group.frame.is_partial or (bool(node.spec.provider_id) and node.spec.provider_id.startswith(prefix))


def _is_settled(node: Node, group: NodeGroupEvidence) -> bool:
    created = node.metadata.creation_timestamp
    return node.is_ready and created is not None and is_before(created + _TIME_TO_GET_AN_ID, group.autoscaler.now)


def _launch_times(group: NodeGroupEvidence) -> dict[str, datetime]:
    done = (launch for launch in group.launches if launch.outcome == "succeeded")
    return {launch.instance: launch.at for launch in done if launch.at}


def _overdue_instances(group: NodeGroupEvidence, timeout: tuple[Evidence, ...]) -> list[str]:
    times = _launch_times(group)
    ids = [instance.id for instance in _instances_without_nodes(group)]
    if timeout:
        return [name for name in ids if not is_before(_timed_out_at(group, timeout), times.get(name))]
    late = [
        name for name in ids if name in times and is_before(times[name] + group.provision_time, group.autoscaler.now)
    ]
    # One bad instance among good ones does not stop the group.
    return [name for name in late if not is_before(times[name], group.last_joined)]


def _launched_for(group: NodeGroupEvidence, timeout: tuple[Evidence, ...]) -> list[str]:
    """Instances that were launched for the request that timed out, when no node came of any."""
    end = _timed_out_at(group, timeout)
    if end is None:
        return []
    start = end - group.provision_time - _TIME_TO_GET_AN_ID
    status, cloud = group.status, group.cloud
    all_registered = (
        cloud and status and status.registered is not None and status.registered >= len(cloud.instances or ())
    )
    if is_before(start, group.last_joined) or (group.nodes is None and all_registered):
        return []
    return [name for name, time in _launch_times(group).items() if start <= time <= end]


def _never_ready(group: NodeGroupEvidence, timeout: tuple[Evidence, ...]) -> list[Node]:
    end = _timed_out_at(group, timeout)
    late = []
    for node in group.nodes or ():
        created, ready = node.metadata.creation_timestamp, node.condition("Ready")
        # Status Unknown means a lost node, and a later transition means a node that was Ready before.
        if ready is None or ready.status != "False" or created is None:
            continue
        never = not is_before(created + _TIME_TO_GET_AN_ID, ready.last_transition_time)
        is_late = is_before(created, end) or is_before(created + group.provision_time, group.autoscaler.now)
        if never and is_late and (timeout or not is_before(created, group.last_joined)):
            late.append(node)
    return sorted(late, key=lambda node: node.metadata.creation_timestamp or BEGINNING, reverse=True)
