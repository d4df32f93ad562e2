"""One frame, seen by both witnesses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from decisions.cluster.nodes import Node
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.observed import Witness, observe
from decisions.cluster_autoscaler.simulator.cluster import World, build_world
from decisions.cluster_autoscaler.simulator.loop import open_hosts
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import Template
from decisions.diagnosis.detect.group_faults import group_fault
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory import Memory
from decisions.diagnosis.verdict import Verdict
from decisions.scheduler.node_info import Host


@dataclass(frozen=True)
class Scene:
    frame: Frame
    witness: Witness
    """What the autoscaler said."""
    world: World
    """What the re-run starts from."""
    memory: Memory
    """As it was before this frame."""
    options: Options
    faults: Mapping[str, Verdict]
    """Why a group cannot grow, limits aside. Such a group is `paused` in the world."""

    @property
    def cluster(self) -> ClusterState:
        return self.frame.cluster

    @cached_property
    def sees_all_pods(self) -> bool:
        """Without the running pods, every node would look empty."""
        return not self.frame.excerpt and len(self.cluster.unbound_pods) < len(self.cluster.pods)

    @cached_property
    def open_hosts(self) -> list[Host]:
        """The nodes whose room pending pods may use."""
        return [host for host in open_hosts(self.world) if self.sees_all_pods or not host.is_real]

    def was_raised(self, cause: str, subject: str) -> bool:
        """A finding that the last frame had does not lapse just because nodes are coming or going."""
        return (cause, subject) in self.memory.raised

    def age(self, moment: datetime | None) -> timedelta | None:
        now = self.witness.now
        return now - moment if now and moment else None

    def is_older(self, moment: datetime | None, span: timedelta) -> bool:
        """False when the age is unknown."""
        age = self.age(moment)
        return age is not None and age > span


def set_scene(frame: Frame, memory: Memory, options: Options) -> Scene:
    witness = observe(
        frame.cluster,
        frame.log,
        frame.metrics,
        frame.at,
        memory.testimony,
        options.autoscaler_version,
        frame.server_version,
    )
    return scene_with(witness, frame, memory, options)


def scene_with(witness: Witness, frame: Frame, memory: Memory, options: Options) -> Scene:
    shown = {
        name: Template(node, tuple(pod.shape for pod in pods), "snapshot")
        for name, (node, pods) in frame.templates.items()
    }
    world = build_world(
        frame.cluster,
        frame.cloud,
        witness,
        witness.now,
        ages_known=frame.timed,
        last_nodes=memory.last_nodes,
        group_label=options.group_label,
        exact=shown,
    )
    faults = {
        group.name: fault
        for group in world.groups.values()
        if group.managed is not False and (fault := group_fault(group.name, known_nodes(group, frame), frame, witness))
    }
    world = world.with_groups(*(replace(world.groups[name], paused=True) for name in faults))
    return Scene(frame, witness, world, memory, options, faults)


def known_nodes(group: NodeGroup, frame: Frame) -> tuple[Node, ...] | None:
    """None when the group may have nodes that we do not see, or cannot match to it."""
    is_known = "Node" in frame.cluster.listed and not frame.excerpt and len(group.nodes) >= group.ready
    return group.nodes if is_known else None
