"""Gathers everything that the text says of each pending workload."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from decisions.cluster.pods import Pod, PodAnnotations, Shape
from decisions.cluster.podspec import PodSpec
from decisions.cluster.wire import Owner
from decisions.cluster_autoscaler.messages.match import understand
from decisions.cluster_autoscaler.messages.types import Kind, Reason, Statement
from decisions.diagnosis.detect.inferred.partial_cluster import Lore
from decisions.diagnosis.verdict import Fix

PENDING_KINDS = (
    *(Kind.EXPENDABLE, Kind.AWAITS_PREEMPTION, Kind.FITS_EXISTING, Kind.FITS_UPCOMING, Kind.FITS_NOWHERE, Kind.TOO_NEW),
    *(Kind.UNSCHEDULABLE, Kind.REFUSED, Kind.TRIGGERED, Kind.NOT_TRIGGERED, Kind.FAILED_SCHEDULING),
)
_EVENTS = (Kind.TRIGGERED, Kind.NOT_TRIGGERED, Kind.FAILED_SCHEDULING)
_SIGNS_OF_UNNAMED_PODS = (Kind.NO_OPTIONS, Kind.MAX_NODES_TOTAL, Kind.SKIPPED)
# Generated suffixes have no vowels.
OF_DEPLOYMENT = re.compile(r"(.+)-[b-df-hj-np-tv-z0-9]{6,10}-[b-df-hj-np-tv-z0-9]{5}")
GENERATED_NAME = re.compile(r"(.+)-[b-df-hj-np-tv-z0-9]{5}")
_PLACED = ("Scheduled", "Started", "Pulled")
_PLAIN_SPEC = PodSpec()


@dataclass
class Story:
    """Pods of one workload. With no name, whichever pods the text speaks of without naming them."""

    name: str = ""
    kind: str = "Pod"
    namespace: str = ""
    pods: dict[str, None] = field(default_factory=dict)
    sketches: list[Pod] = field(default_factory=list)
    said: list[Statement] = field(default_factory=list)
    """Oldest first."""
    shape: Shape = field(default_factory=Shape)

    @property
    def spec(self) -> PodSpec:
        return self.shape.spec

    def of_kind(self, *kinds: Kind) -> list[Statement]:
        return [said for said in self.said if said.kind in kinds]

    def latest(self, *kinds: Kind) -> Statement | None:
        return next((said for said in reversed(self.said) if said.kind in kinds), None)

    @property
    def scheduler_reasons(self) -> tuple[Reason, ...]:
        refusal = self.latest(Kind.FAILED_SCHEDULING)
        return refusal.reasons if refusal else ()

    def check(self, summary: str, verb: str = "get") -> Fix:
        """The command that shows the pod: its whole spec, or with `describe` its events."""
        words = ["kubectl", "-n", self.namespace or "NAMESPACE", verb, "pod", next(iter(self.pods), "POD")]
        return Fix(summary=summary, when="check", command=shlex.join(words + ["-o", "yaml"] * (verb == "get")))


def story_of(pod: Pod, lore: Lore) -> Story:
    kind, name = lore.frame.cluster.workload_of(pod.shape, pod.name)
    own = lore.witness.about_pod(pod.namespace, pod.name, *PENDING_KINDS)
    unnamed = _unnamed(lore) if lore.frame.excerpt and len(lore.frame.cluster.unbound_pods) == 1 else []
    condition = understand(pod.scheduled.message) if pod.scheduled and pod.scheduled.message else None
    said = [*([replace(condition, source="event")] if condition else ()), *unnamed, *own]
    return Story(name, kind, pod.namespace, {pod.name: None}, [pod], said, pod.shape)


def untold_stories(lore: Lore) -> list[Story]:
    """Of the pods that the cluster's objects do not hold."""
    frame, witness = lore.frame, lore.witness
    placed = {event.involved_object.name for event in frame.cluster.events if event.reason in _PLACED}
    placed.update(pod.name for pod in frame.fragments.pods if pod.phase not in ("", "Pending"))
    pending = [pod for pod in frame.fragments.pods if pod.phase == "Pending" or pod.name not in placed]
    placed -= {pod.name for pod in pending}
    over = placed.union(name for _, name in frame.cluster.pods)
    stories: dict[str, Story] = {}
    for pod in pending:
        if pod.name and pod.name not in over and pod.process is None:
            _story_for(stories, pod.name, pod.namespace).sketches.append(pod)
    for said in witness.of_kind(*PENDING_KINDS):
        if said.pod and said.pod not in over:
            _story_for(stories, said.pod, said.namespace or "").said.append(said)
    found = [story for story in stories.values() if story.said or any(pod.phase for pod in story.sketches)]
    if "" not in placed and not (frame.excerpt and len(frame.cluster.unbound_pods) == 1):
        _add_unnamed(found, lore, anything_named=bool(over & {said.pod for said in witness.of_kind(*PENDING_KINDS)}))
    _give_shapes(found, lore, [pod for pod in pending if not pod.name])
    return found


def _unnamed(lore: Lore) -> list[Statement]:
    return [said for said in lore.witness.of_kind(*_EVENTS) if not said.pod]


def _add_unnamed(stories: list[Story], lore: Lore, anything_named: bool) -> None:
    unnamed = _unnamed(lore)
    if unnamed and len(stories) == 1:
        own = {id(said) for said in (*stories[0].said, *unnamed)}
        stories[0].said = [said for said in lore.witness.statements if id(said) in own]
    elif unnamed or (not stories and not anything_named and lore.witness.latest(*_SIGNS_OF_UNNAMED_PODS)):
        stories.append(Story(said=unnamed))


def _story_for(stories: dict[str, Story], pod: str, namespace: str) -> Story:
    deployment = OF_DEPLOYMENT.fullmatch(pod)
    generated = deployment or GENERATED_NAME.fullmatch(pod)
    name = generated[1] if generated else pod
    story = stories.setdefault(name, Story(name, "Deployment" if deployment else "Pod"))
    if namespace and story.namespace not in ("", namespace):
        story = stories.setdefault(f"{namespace}/{name}", Story(name, story.kind))
    story.namespace = story.namespace or namespace
    story.pods[pod] = None
    return story


def _give_shapes(stories: list[Story], lore: Lore, unnamed: list[Pod]) -> None:
    frame = lore.frame
    controllers = [Pod(item.name, item.new_shape()) for item in frame.cluster.controllers.values() if not item.process]
    specs = [*controllers, *frame.fragments.specs]
    by_name = {spec.name: spec for spec in specs}
    for story in stories:
        named = by_name.get(story.name) or by_name.get(story.name.rpartition("-")[0] or story.name)
        parts = [*story.sketches, *([named] if named and named.name else ())]
        if len(stories) == 1:
            workloads = [spec for spec in specs if spec.name and not spec.shape.is_daemon]
            parts += workloads if not story.name and len(workloads) == 1 else []
            parts += [*unnamed, *(spec for spec in specs if not spec.name)]
            story.sketches += unnamed
        story.shape = _merged([part.shape for part in parts])
        if story.name in frame.fragments.daemonsets:
            story.shape = _merged([Shape("", owner=Owner("DaemonSet", story.name, controller=True)), story.shape])
        _name_after_owner(story)


def _name_after_owner(story: Story) -> None:
    owner = story.shape.owner
    story.namespace = story.namespace or story.shape.namespace
    if owner and owner.name and owner.kind != "ReplicaSet":
        story.kind, story.name = owner.kind, owner.name
    elif story.kind == "Pod" and len(story.pods) == 1:
        story.name = next(iter(story.pods))


def _merged(shapes: Sequence[Shape]) -> Shape:
    """Each field from the first shape that tells it."""
    fields: dict[str, Any] = {}
    for name in PodSpec.__struct_fields__:
        values: Iterable[object] = (getattr(shape.spec, name) for shape in shapes)
        if name == "containers":
            values = (shape.spec.containers for shape in shapes if _asks_for_something(shape.spec))
        fields[name] = next(
            (value for value in values if value != getattr(_PLAIN_SPEC, name)), getattr(_PLAIN_SPEC, name)
        )
    return Shape(
        next((shape.namespace for shape in shapes if shape.namespace), ""),
        next((shape.labels for shape in shapes if shape.labels), {}),
        PodSpec(**fields),
        next((shape.owner for shape in shapes if shape.owner), None),
        next((shape.annotations for shape in shapes if shape.annotations != PodAnnotations()), PodAnnotations()),
    )


def _asks_for_something(spec: PodSpec) -> bool:
    return any(item.resources.requests or item.resources.limits or item.ports for item in spec.containers)
