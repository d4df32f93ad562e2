"""Changes to node groups and to the DaemonSets of new nodes, made to a SimulatedCluster."""

from collections.abc import Sequence

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.errors import InputError
from decisions.cluster.nodes import Node
from decisions.cluster.pods import PodTemplate
from decisions.cluster.wire import Metadata
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.daemonsets import Daemons, runs_on
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.context.wording_builder import group_ref
from decisions.diagnosis.whatif.changes import MOST_PODS, Changes, NewGroup, NewType
from decisions.diagnosis.whatif.instance_types import template_of_type
from decisions.diagnosis.words import listed
from decisions.providers import GROUP_LABELS
from decisions.providers.names import GroupNames, display_names, groups_named, select_groups

_USUAL_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", names.HOSTNAME: "new"}
_USUAL_SLOTS = 110


def change_groups(
    simulation: SimulatedCluster, before: SimulatedCluster, changes: Changes, daemons: Sequence[PodTemplate]
) -> SimulatedCluster:
    """`before` is the cluster as it is, which alone can tell what is in backoff and what the templates are."""
    simulation = simulation.with_groups(
        *(
            replace(group, paused=before.groups[name].paused)
            for name, group in simulation.groups.items()
            if name in before.groups
        )
    )
    for new in changes.groups:
        if new.name in simulation.groups:
            raise InputError(f"there is a group {new.name} already")
        simulation = simulation.with_groups(_new_group(new, simulation))
    for name, most in changes.maxima.items():
        simulation = simulation.with_groups(*(replace(group, max=most) for group in find_groups(name, simulation)))
    simulation = _resized(simulation, before, changes)
    if changes.threshold is not None:
        flags = simulation.flags.changed("scale-down-utilization-threshold", str(changes.threshold))
        simulation = replace(simulation, flags=flags)
    for node_info in list(simulation.snapshot.node_infos.values()):
        if not node_info.is_real and names.zone_of(node_info.labels) in changes.lost_zones:
            simulation.snapshot.remove(node_info)
    remaining = filter(None, (_without_zones(changes.lost_zones, group) for group in simulation.groups.values()))
    return replace(simulation, groups={group.name: _with_daemons(daemons, group) for group in remaining})


def find_groups(text: str, simulation: SimulatedCluster) -> list[NodeGroup]:
    """One group, or one pool in all its zones."""
    groups = simulation.groups
    shown = display_names([group_ref(group) for group in groups.values()])
    known = [GroupNames(name, shown[name], group.aliases) for name, group in groups.items()]
    if selected := select_groups(text, known):
        return [groups[one.name] for one in selected]
    if several := [one.display_name for one in groups_named(text, known)]:
        raise InputError(f"{text} matches several groups: {listed(several, 8)}. Give more of the name")
    raise InputError(f"there is no group {text}. There are {listed(list(shown.values()), 8) or 'none'}")


def _resized(simulation: SimulatedCluster, before: SimulatedCluster, changes: Changes) -> SimulatedCluster:
    """With the new instance types and minimums."""
    for name, kind in changes.instance_types.items():
        for group in () if name in before.cluster.node_pools else find_groups(name, before):
            simulation = _with_type(group, kind, simulation, before)
    for name, least in changes.minima.items():
        for group in find_groups(name, simulation):
            if group.max is not None and least > group.max:
                raise InputError(f"a minimum of {least} is above the maximum of {name}, which is {group.max}")
            simulation = simulation.with_groups(replace(group, min=least))
    for name in [*changes.instance_types, *changes.minima]:
        for group in () if name in before.cluster.node_pools else find_groups(name, simulation):
            simulation = _at_its_minimum(group, simulation)
    return simulation


def _with_type(
    group: NodeGroup, kind: NewType, simulation: SimulatedCluster, before: SimulatedCluster
) -> SimulatedCluster:
    """The rollout has taken the group's nodes away."""
    if (known := group.real or group.template) is None or group.managed is False:
        raise InputError(f"{group.name} is not autoscaled, or its nodes are unknown, so its type cannot be changed")
    for node_info in [one for one in simulation.snapshot.node_infos.values() if one.group == group.name]:
        simulation.snapshot.remove(node_info)
    most, template = simulation.groups.get(group.name, group).max, template_of_type(known, kind, before.cluster)
    return simulation.with_groups(
        replace(group, template=template, real=None, variants=(), nodes=(), target=0, ready=0, upcoming=0, max=most)
    )


def _at_its_minimum(group: NodeGroup, simulation: SimulatedCluster) -> SimulatedCluster:
    if (missing := (group.min or 0) - group.size) <= 0:
        return simulation
    if group.template is None or missing > MOST_PODS:
        raise InputError(f"{group.name} cannot be grown to its minimum: its nodes are unknown, or they are too many")
    simulation.add_nodes(group.name, group.template, missing)
    return simulation.with_groups(replace(group, target=group.min, upcoming=group.upcoming + missing))


def _new_group(new: NewGroup, simulation: SimulatedCluster) -> NodeGroup:
    if new.like is None:
        template = NodeTemplate(Node(Metadata(new.name, labels=_USUAL_LABELS))).with_resources({"pods": _USUAL_SLOTS})
        zone = new.zone or next((zone for group in simulation.groups.values() for zone in group.zones), None)
    else:
        model = max(
            find_groups(new.like, simulation), key=lambda group: (bool(group.template), new.zone in group.zones)
        )
        if (known := model.real or model.template) is None:
            raise InputError(f"the nodes of {new.like} are unknown, so give {new.name} its cpu and memory")
        template = known.with_labels({key: new.name for key in GROUP_LABELS if key in known.labels})
        zone = new.zone or names.zone_of(known.labels)
    if zone:
        in_use = {key for node in simulation.cluster.nodes.values() for key in names.ZONE_KEYS if key in node.labels}
        template = template.in_zone(zone, {names.ZONE, *in_use})
    template = template.with_labels(new.labels).with_resources(new.resources)
    template = template.with_taints(template.node.spec.taints + new.taints)
    kept = tuple(
        pod_template for pod_template in template.pods if pod_template.is_mirror or runs_on(pod_template, template.node)
    )
    pods = (*kept, *Daemons(simulation.cluster, simulation.behaviour).wanted_on(template.node, kept))
    return NodeGroup(
        new.name, NodeTemplate(template.node, pods), 0, new.max, 0, managed=True, zones=(zone,) if zone else ()
    )


def _without_zones(lost: Sequence[str], group: NodeGroup) -> NodeGroup | None:
    zones = tuple(zone for zone in group.zones if zone not in lost)
    if zones == group.zones:
        return group
    if not zones:
        return None
    template = group.template
    if template and names.zone_of(template.labels) in lost:
        template = template.in_zone(zones[0])
    return replace(group, zones=zones, template=template, variants=())


def _with_daemons(daemons: Sequence[PodTemplate], group: NodeGroup) -> NodeGroup:
    def with_daemons(template: NodeTemplate | None) -> NodeTemplate | None:
        if template is None:
            return None
        return replace(
            template,
            pods=(*template.pods, *(pod_template for pod_template in daemons if runs_on(pod_template, template.node))),
        )

    return replace(group, template=with_daemons(group.template), real=with_daemons(group.real)) if daemons else group
