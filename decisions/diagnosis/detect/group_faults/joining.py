"""Instances start, but do not become nodes that the autoscaler can count."""

import json
import shlex
from datetime import datetime, timedelta

from decisions.cluster.cloud import CloudInstance
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.messages.types import Kind, Message, short_name
from decisions.cluster_autoscaler.times import BEGINNING, newest
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults.backoff import is_before
from decisions.diagnosis.detect.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix
from decisions.diagnosis.words import counted, evidence_of, listed, span

# A cloud controller sets the provider id a little after the node registers.
_TIME_TO_GET_AN_ID = timedelta(minutes=2)
_SAME_LOOP = timedelta(seconds=5)


def provider_id_mismatch(group: NodeGroupEvidence) -> Detection | None:
    status, strays = group.status, _instances_without_nodes(group)
    is_counted = status is not None and bool(status.unregistered or status.long_unregistered)
    removals = _removals(group)
    if not (strays or is_counted or removals):
        return None
    by_id = {instance.id: instance for instance in strays}
    own = {node.name for node in group.nodes or ()}
    odd = [
        node
        for node in (group.frame.cluster.nodes.values() if strays else group.nodes or ())
        if _is_settled(node, group)
        and (_instance_named_by(node, by_id) or (node.name in own and not _has_usable_id(node, group)))
    ]
    if not odd:
        return None
    node = odd[0]
    instance = _instance_named_by(node, by_id)
    has = f"has the provider id {node.spec.provider_id}" if node.spec.provider_id else "has no provider id"
    right = instance.provider_id if instance else "PROVIDER_ID"
    patch = shlex.join(("kubectl", "patch", "node", node.name, "-p", json.dumps({"spec": {"providerID": right}})))
    now = Fix(summary="Set the node's provider id before the autoscaler deletes it.", when="now", command=patch)
    if node.spec.provider_id:
        now = Fix(summary="A provider id cannot be changed, so replace the node once the cause is fixed.", when="now")
    return Unconverted(
        cause=Cause.PROVIDER_ID_MISMATCH,
        certainty=Certainty.CONFIRMED if instance else Certainty.LIKELY,
        subject=group.subject,
        summary=f"{counted(len(odd), 'Ready node')} of {group.label} cannot be matched to an instance: {node.name} "
        f"{has}. The autoscaler deletes such an instance as unregistered after {span(group.provision_time)}.",
        evidence=(
            Evidence(source="cluster", text=f"{node.name} is Ready and {has}"),
            *group.status_evidence(),
            *evidence_of(*removals[-2:]),
        ),
        fixes=(
            now,
            Fix(summary="Run the cloud controller manager, or start the kubelet with the right --provider-id."),
        ),
        waiting=group.waiting(False, "Each new node is deleted in the same way."),
    )


def nodes_not_joining(group: NodeGroupEvidence) -> Detection | None:
    timeout = _timeout(group)
    overdue = _overdue_instances(group, timeout)
    unready = _never_ready(group, timeout)
    removals = _removals(group) if timeout else []
    launched = _launched_for(group, timeout) if timeout else []
    if not (overdue or unready or removals or launched):
        return None
    wait = span(group.provision_time)
    if said := [said for said in group.said(Kind.TIMED_OUT) if said.value]:
        wait = span(timedelta(seconds=said[-1].value or 0))
    evidence = [*(timeout or ()), *evidence_of(*removals[-2:])]
    ids = overdue or [said.node.rpartition("/")[2] for said in removals if said.node] or launched
    ids = list(dict.fromkeys(ids))
    if unready and not overdue:
        names = [node.name for node in unready]
        summary = f"New nodes of {group.label} register, but are not Ready after {wait}: {listed(names)}."
        ready = unready[0].condition("Ready")
        evidence.append(Evidence(source="cluster", text=f"{names[0]}: {ready.message if ready else ''} (not Ready)"))
        describe = shlex.join(("kubectl", "describe", "node", names[0]))
        check = Fix(summary="See what keeps it from being Ready.", when="check", command=describe)
        usual = "the network plugin's pod, the node's permissions and the kubelet's log"
    else:
        summary = f"The cloud starts instances for {group.label}, but they do not join the cluster within {wait}"
        summary += f": {listed(ids)}." if ids else "."
        if overdue or launched:
            evidence.append(Evidence(source="cloud", text=f"Launched, with no node: {listed(overdue or launched)}"))
        check = _boot_log(group, next(iter(overdue or ids), None))
        usual = "the image, the bootstrap user data, the node role's access to the cluster, and the route to its API"
    return Unconverted(
        cause=Cause.NODES_NOT_JOINING,
        certainty=Certainty.CONFIRMED if timeout else Certainty.LIKELY,
        subject=group.subject,
        summary=summary,
        evidence=tuple(evidence),
        fixes=(
            Fix(summary=f"Undo the last change to how the group's nodes start. Look at {usual}.", when="now"),
            *group.end_backoff(),
            Fix(summary="If the nodes are only slow to start, raise --max-node-provision-time."),
            check,
        ),
        waiting=group.waiting(False, "New instances will fail in the same way."),
    )


def _timeout(group: NodeGroupEvidence) -> tuple[Evidence, ...]:
    """The evidence of a scale-up that timed out, oldest first, unless a later one went well."""
    said = [said for said in group.said(Kind.TIMED_OUT) if group.holds(said.at, group.last_joined)]
    backoff = group.backoff
    return (*evidence_of(*said[-1:]), *(backoff.evidence if backoff and "timeout" in backoff.error else ()))


def _timed_out_at(group: NodeGroupEvidence, timeout: tuple[Evidence, ...]) -> datetime | None:
    since = group.backoff.since if group.backoff else None
    return newest(*(said.at for said in group.said(Kind.TIMED_OUT))) or since if timeout else None


def _removals(group: NodeGroupEvidence) -> list[Message]:
    """Recent removals of the group's real instances. Placeholders stand for instances that never started."""
    autoscaler = group.autoscaler
    removals = autoscaler.of_kind(Kind.REMOVING_UNREGISTERED)
    real = [said for said in removals if said.node and "placeholder" not in said.node]
    real = [said for said in real if group.holds(said.at, group.last_joined)]
    if not real:
        return []
    # These lines name an instance and no group.
    suspects = {said.group for said in autoscaler.of_kind(Kind.TIMED_OUT, Kind.REMOVING_UNREGISTERED) if said.group}
    statuses = autoscaler.status.groups.values() if autoscaler.status else ()
    suspects |= {status.name for status in statuses if status.scale_up == "Backoff" or status.long_unregistered}
    if set(map(short_name, suspects)) == {short_name(group.name)}:
        return real
    batches = [said for said in removals if said.group and said.at]
    stem = short_name(group.name).removesuffix("-grp")
    launched = {launch.instance for launch in group.launches}

    def is_own(said: Message) -> bool:
        node = said.node or ""
        near = {batch.group for batch in batches if said.at and batch.at and abs(batch.at - said.at) <= _SAME_LOOP}
        return near == {group.name} or f"/{stem}-" in node or f"/{stem}/" in node or node.split("/")[-1] in launched

    return list(filter(is_own, real))


def _instances_without_nodes(group: NodeGroupEvidence) -> list[CloudInstance]:
    if group.cloud is None or group.nodes is None or group.frame.is_partial:
        return []
    strays = [instance for instance in group.cloud.instances or () if instance.state == "running"]
    # The group's own nodes nearly always account for every instance, which spares a pass over the cluster.
    for nodes in (group.nodes, group.frame.cluster.nodes.values()):
        ids = {node.spec.provider_id for node in nodes} if strays else set()
        strays = [item for item in strays if ids.isdisjoint(_spellings(item, ids))]
    return strays


def _spellings(instance: CloudInstance, ids: set[str]) -> list[str]:
    if instance.zone:
        return [instance.provider_id]
    return [known for known in ids if known.endswith(f"/{instance.id}")]


def _instance_named_by(node: Node, instances: dict[str, CloudInstance]) -> CloudInstance | None:
    words = (node.spec.provider_id.rpartition("/")[2], node.name.partition(".")[0], *node.labels.values())
    return next(filter(None, map(instances.get, words)), None)


def _has_usable_id(node: Node, group: NodeGroupEvidence) -> bool:
    cloud = group.autoscaler.flags.text("cloud-provider")
    scheme = f"{cloud}://" if cloud in ("aws", "gce", "azure") else ""
    # A paste may simply leave the id out.
    return group.frame.is_partial or (bool(node.spec.provider_id) and node.spec.provider_id.startswith(scheme))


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
    status, asg = group.status, group.cloud
    registered = len(group.nodes) if group.nodes is not None else status.registered if status else None
    all_registered = asg is not None and registered is not None and registered >= len(asg.instances or ())
    if is_before(start, group.last_joined) or (group.nodes is None and all_registered):
        return []
    return [name for name, time in _launch_times(group).items() if start <= time <= end]


def _never_ready(group: NodeGroupEvidence, timeout: tuple[Evidence, ...]) -> list[Node]:
    end = _timed_out_at(group, timeout)
    late = []
    for node in group.nodes or ():
        created, ready = node.metadata.creation_timestamp, node.condition("Ready")
        # Unknown is the mark of a node that was lost, and a later change that of one that broke.
        if ready is None or ready.status != "False" or created is None:
            continue
        never = not is_before(created + _TIME_TO_GET_AN_ID, ready.last_transition_time)
        is_late = is_before(created, end) or is_before(created + group.provision_time, group.autoscaler.now)
        if never and is_late and (timeout or not is_before(created, group.last_joined)):
            late.append(node)
    return sorted(late, key=lambda node: node.metadata.creation_timestamp or BEGINNING, reverse=True)


def _boot_log(group: NodeGroupEvidence, instance: str | None) -> Fix:
    commands = group.commands
    scale_set = ("--name", group.name, "--instance-id", instance or "INSTANCE", "-g", "NODE_RESOURCE_GROUP")
    command = {
        "aws": commands.aws("ec2", "get-console-output", "--instance-id", instance or "INSTANCE", "--output", "text"),
        "gce": shlex.join(("gcloud", "compute", "instances", "get-serial-port-output", instance or "INSTANCE")),
        "azure": shlex.join(("az", "vmss", "get-instance-view", *scale_set)),
    }.get(commands.cloud or "")
    summary = "Read a new instance's boot log before the autoscaler deletes it."
    return Fix(summary=summary, when="check", command=command)
