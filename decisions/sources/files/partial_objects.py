"""What pastes tell in part, gathered over all the files of a frame."""

from collections.abc import Container
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.controllers import Controller, ControllerSpec, PodDisruptionBudget
from decisions.cluster.events import Event
from decisions.cluster.karpenter import NodePool
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.process import REGION_VARIABLES, Process, Variable
from decisions.cluster.state import ClusterObject
from decisions.cluster.wire import Metadata
from decisions.diagnosis.fragments import Fragments, ShownCondition
from decisions.providers.aws.replies import Activity


class AgedEvent(NamedTuple):
    """kubectl prints how long ago an event was, not when."""

    event: Event
    last: timedelta | None
    first: timedelta | None


class PartialObjects(Struct):
    pods: list[Pod] = []
    specs: list[Pod] = []
    nodes: list[Node] = []
    whole_pods: list[Pod] = []
    whole_nodes: list[Node] = []
    daemonsets: list[str] = []
    budgets: list[PodDisruptionBudget] = []
    groups: list[CloudGroup] = []
    conditions: list[ShownCondition] = []
    pools: list[NodePool] = []
    objects: list[ClusterObject] = []
    """Those of which a part does no harm among whole ones: volumes, claims and the status."""
    events: list[AgedEvent] = []
    activities: list[Activity] = []
    flags: list[str] = []
    is_scaled_to_zero: bool = False
    """Of the autoscaler's Deployment, as are the flags, the region and the versions."""
    region: str | None = None
    versions: set[str] = field(default_factory=set)
    server_versions: set[str] = field(default_factory=set)

    @property
    def is_empty(self) -> bool:
        """A version or a region alone is no evidence."""
        found = self.objects or self.events or self.activities or self.flags or self.is_scaled_to_zero
        return not found and self.fragments() == Fragments()

    def fragments(self) -> Fragments:
        return Fragments(
            tuple(self.pods),
            tuple(self.specs),
            tuple(self.nodes),
            tuple(self.daemonsets),
            tuple(self.budgets),
            tuple(self.groups),
            tuple(self.conditions),
            tuple(self.pools),
        )

    def timed_events(self, now: datetime | None) -> list[Event]:
        """Oldest first. Those with no age keep their order, after the rest.

        But a message quoted alone may be from any time, so it goes before a dated event on the same question.
        """
        dated = sorted((aged for aged in self.events if aged.last is not None), key=_oldest_first)
        newest = {_question(aged.event): aged.last for aged in dated}
        overruled = [
            aged._replace(last=newest[_question(aged.event)]) for aged in self.events if _is_overruled(aged, newest)
        ]
        rest = [aged for aged in self.events if not _is_overruled(aged, newest)]
        ordered = sorted([*overruled, *rest], key=_oldest_first)
        if now is None:
            return [aged.event for aged in ordered]
        return [
            replace(event, last_timestamp=now - (last or timedelta()), first_timestamp=now - first if first else None)
            for event, last, first in ordered
        ]

    def rerunnable(self, objects: list[ClusterObject]) -> list[ClusterObject]:
        """The described nodes and pods that can join these whole objects without misleading a re-run."""
        if not (self.whole_pods or self.whole_nodes):
            return []
        described = {pod.key for pod in self.whole_pods}
        known = described.union(item.key for item in objects if isinstance(item, Pod))
        # A node whose pods are known only by name would seem empty, or to hold pods that have no controller.
        unknown = {pod.node_name for pod in self.pods if pod.node_name and pod.key not in known}
        nodes = [] if any(node.name in unknown for node in self.whole_nodes) else self.whole_nodes
        has_nodes = nodes or any(isinstance(item, Node) for item in objects)
        return [*nodes, *self.whole_pods] if has_nodes else []

    def autoscaler(self) -> Controller | None:
        """The flags, version and region that the text names, in the form in which a cluster would show them."""
        version = only_version(self.versions)
        if not (self.flags or version or self.region or self.is_scaled_to_zero):
            return None
        process = Process(
            "cluster-autoscaler",
            image=f"cluster-autoscaler:v{version}" if version else "",
            args=tuple(dict.fromkeys(self.flags)),
            env=(Variable(REGION_VARIABLES[0], self.region),) if self.region else (),
        )
        namespace = next((pod.namespace for pod in self.pods if pod.process and pod.namespace), "kube-system")
        spec = ControllerSpec(replicas=0 if self.is_scaled_to_zero else None)
        return Controller(Metadata("cluster-autoscaler", namespace), "Deployment", spec, process)


def _oldest_first(aged: AgedEvent) -> timedelta:
    return -(aged.last or timedelta())


def _question(event: Event) -> str:
    return "TriggeredScaleUp" if event.reason == "NotTriggerScaleUp" else event.reason


def _is_overruled(aged: AgedEvent, dated: Container[str]) -> bool:
    return aged.last is None and not aged.event.type and _question(aged.event) in dated


def only_version(versions: set[str]) -> str | None:
    """None when the text names several, as a report of an upgrade does."""
    longest = max(versions, key=len, default="")
    return longest if longest and all(f"{longest}.".startswith(f"{other}.") for other in versions) else None
