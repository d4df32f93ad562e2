"""One frame, seen by both witnesses."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from decisions.autoscaler.witness import Witness, observe
from decisions.cluster.state import ClusterState
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory import Memory
from decisions.estimator.template import Template
from decisions.estimator.world import World, build_world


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

    @property
    def cluster(self) -> ClusterState:
        return self.frame.cluster

    def age(self, moment: datetime | None) -> timedelta | None:
        return self.frame.at - moment if self.frame.at and moment else None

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
    shown = {
        name: Template(node, tuple(pod.shape for pod in pods), "snapshot")
        for name, (node, pods) in frame.templates.items()
    }
    world = build_world(
        frame.cluster,
        frame.cloud,
        witness,
        frame.at,
        ages_known=frame.timed,
        last_nodes=memory.last_nodes,
        group_label=options.group_label,
        exact=shown,
    )
    return Scene(frame, witness, world, memory, options)
