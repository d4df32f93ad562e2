"""Changes to node groups and to what new nodes carry, made to a World."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from decisions.cluster import names
from decisions.cluster.errors import InputError
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod, Shape
from decisions.cluster.podspec import NodeAffinity
from decisions.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirement
from decisions.cluster.wire import Metadata
from decisions.cluster_autoscaler.simulator.cluster import World
from decisions.cluster_autoscaler.simulator.daemonsets import Daemons, runs_on
from decisions.cluster_autoscaler.simulator.membership import GROUP_LABELS
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.template import Template
from decisions.diagnosis.detect.simulated.labels import in_zone
from decisions.diagnosis.whatif.changes import Changes, NewGroup
from decisions.diagnosis.whatif.rollout import UNSCHEDULABLE
from decisions.diagnosis.words import listed
from decisions.scheduler.fit import fit_of

_USUAL_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", names.HOSTNAME: "new"}
_USUAL_SLOTS = 110


def regroup(world: World, before: World, changes: Changes, daemons: Sequence[Shape]) -> World:
    """`before` is the cluster as it is, which alone can tell what is in backoff and what the templates are."""
    zones = sorted(
        {zone for group in before.groups.values() for zone in group.zones}
        | {node.zone or "" for node in before.cluster.nodes.values()} - {""}
    )
    if unknown := [zone for zone in changes.lost_zones if zone not in zones]:
        raise InputError(f"there is no zone {unknown[0]}. There are {listed(zones, 8) or 'none'}")
    world = world.with_groups(
        *(
            replace(group, paused=before.groups[name].paused)
            for name, group in world.groups.items()
            if name in before.groups
        )
    )
    for new in changes.groups:
        if new.name in world.groups:
            raise InputError(f"there is a group {new.name} already")
        world = world.with_groups(_new_group(new, world))
    for name, most in changes.maxima.items():
        world = world.with_groups(replace(_find(name, world), max=most))
    for host in list(world.snapshot.hosts.values()):
        if not host.is_real and names.zone_of(host.labels) in changes.lost_zones:
            world.snapshot.remove(host)
    surviving = filter(None, (_outside(changes.lost_zones, group) for group in world.groups.values()))
    return replace(world, groups={group.name: _carrying(daemons, group) for group in surviving})


def start_daemons(world: World, daemons: Sequence[Shape]) -> list[Pod]:
    """Puts their pods on the nodes that exist or are coming, and returns those that find no room."""
    left = []
    for shape in daemons:
        fit = fit_of(shape, world.snapshot)
        for host in world.snapshot.hosts.values():
            if world.readiness.get(host.name) is Readiness.UNREADY or not runs_on(shape, host.node):
                continue
            if not [
                failure
                for failure in fit.failures(host)
                if failure.plugin not in ("NodeUnschedulable", "TaintToleration")
            ]:
                world.snapshot.place(fit.demand, host)
            elif host.is_real:
                left.append(_pinned(shape, host.name))
    return left


def _pinned(shape: Shape, node: str) -> Pod:
    selector = NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))
    affinity = structs.replace(shape.spec.affinity, node_affinity=NodeAffinity(selector))
    pinned = structs.replace(shape, spec=structs.replace(shape.spec, affinity=affinity))
    return Pod(
        f"{shape.owner.name if shape.owner else 'daemon'}-{node}", pinned, phase="Pending", scheduled=UNSCHEDULABLE
    )


def _find(name: str, world: World) -> NodeGroup:
    group = world.groups.get(name) or next((group for group in world.groups.values() if name in group.aliases), None)
    if group is None:
        raise InputError(f"there is no group {name}. There are {listed(list(world.groups), 8) or 'none'}")
    return group


def _new_group(new: NewGroup, world: World) -> NodeGroup:
    if new.like is None:
        template = Template(Node(Metadata(new.name, labels=_USUAL_LABELS))).with_resources({"pods": _USUAL_SLOTS})
        zone = new.zone or next((zone for group in world.groups.values() for zone in group.zones), None)
    else:
        model = _find(new.like, world)
        if (known := model.real or model.template) is None:
            raise InputError(f"the nodes of {new.like} are unknown, so give {new.name} its cpu and memory")
        template = known.with_labels({key: new.name for key in GROUP_LABELS if key in known.labels})
        zone = new.zone or names.zone_of(known.labels)
    if zone:
        in_use = {key for node in world.cluster.nodes.values() for key in names.ZONE_KEYS if key in node.labels}
        template = in_zone(template, zone, {names.ZONE, *in_use})
    template = template.with_labels(new.labels).with_resources(new.resources)
    template = template.with_taints(template.node.spec.taints + new.taints)
    kept = tuple(shape for shape in template.pods if shape.is_mirror or runs_on(shape, template.node))
    pods = (*kept, *Daemons(world.cluster, world.behaviour).wanted_on(template.node, kept))
    return NodeGroup(
        new.name, Template(template.node, pods), 0, new.max, 0, managed=True, zones=(zone,) if zone else ()
    )


def _outside(lost: Sequence[str], group: NodeGroup) -> NodeGroup | None:
    zones = tuple(zone for zone in group.zones if zone not in lost)
    if zones == group.zones:
        return group
    if not zones:
        return None
    template = group.template
    if template and names.zone_of(template.labels) in lost:
        template = in_zone(template, zones[0])
    return replace(group, zones=zones, template=template, variants=())


def _carrying(daemons: Sequence[Shape], group: NodeGroup) -> NodeGroup:
    def with_daemons(template: Template | None) -> Template | None:
        if template is None:
            return None
        return structs.replace(
            template, pods=(*template.pods, *(shape for shape in daemons if runs_on(shape, template.node)))
        )

    return replace(group, template=with_daemons(group.template), real=with_daemons(group.real)) if daemons else group
