"""Gathers everything that the text says of each pending workload."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from decisions.cluster.pods import Pod, PodAnnotations, PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster.wire import Owner
from decisions.cluster_autoscaler.messages.match import understand
from decisions.cluster_autoscaler.messages.types import Kind, Message, Reason
from decisions.diagnosis.detect.inferred.partial_cluster import PartialCluster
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
class PartialPodGroup:
    """Pods of one workload. With no name, whichever pods the text speaks of without naming them."""

    name: str = ""
    kind: str = "Pod"
    namespace: str = ""
    pods: dict[str, None] = field(default_factory=dict)
    partials: list[Pod] = field(default_factory=list)
    said: list[Message] = field(default_factory=list)
    """Oldest first."""
    pod_template: PodTemplate = field(default_factory=PodTemplate)

    @property
    def spec(self) -> PodSpec:
        return self.pod_template.spec

    def of_kind(self, *kinds: Kind) -> list[Message]:
        return [said for said in self.said if said.kind in kinds]

    def latest(self, *kinds: Kind) -> Message | None:
        return next((said for said in reversed(self.said) if said.kind in kinds), None)

    @property
    def scheduler_reasons(self) -> tuple[Reason, ...]:
        refusal = self.latest(Kind.FAILED_SCHEDULING)
        return refusal.reasons if refusal else ()

    def check(self, summary: str, verb: str = "get") -> Fix:
        """The command that shows the pod: its whole spec, or with `describe` its events."""
        words = ["kubectl", "-n", self.namespace or "NAMESPACE", verb, "pod", next(iter(self.pods), "POD")]
        return Fix(summary=summary, when="check", command=shlex.join(words + ["-o", "yaml"] * (verb == "get")))


def pod_group_of(pod: Pod, partial: PartialCluster) -> PartialPodGroup:
    kind, name = partial.frame.cluster.workload_of(pod.pod_template, pod.name)
    own = partial.autoscaler.about_pod(pod.namespace, pod.name, *PENDING_KINDS)
    unnamed = _unnamed(partial) if partial.frame.is_partial and len(partial.frame.cluster.unbound_pods) == 1 else []
    condition = understand(pod.scheduled.message) if pod.scheduled and pod.scheduled.message else None
    said = [*([replace(condition, source="event")] if condition else ()), *unnamed, *own]
    return PartialPodGroup(name, kind, pod.namespace, {pod.name: None}, [pod], said, pod.pod_template)


def unlisted_pod_groups(partial: PartialCluster) -> list[PartialPodGroup]:
    """Of the pods that the cluster's objects do not hold."""
    frame, autoscaler = partial.frame, partial.autoscaler
    placed = {event.involved_object.name for event in frame.cluster.events if event.reason in _PLACED}
    placed.update(pod.name for pod in frame.fragments.pods if pod.phase not in ("", "Pending"))
    pending = [pod for pod in frame.fragments.pods if pod.phase == "Pending" or pod.name not in placed]
    placed -= {pod.name for pod in pending}
    over = placed.union(name for _, name in frame.cluster.pods)
    pod_groups: dict[str, PartialPodGroup] = {}
    for pod in pending:
        if pod.name and pod.name not in over and pod.process is None:
            _pod_group_for(pod_groups, pod.name, pod.namespace).partials.append(pod)
    for said in autoscaler.of_kind(*PENDING_KINDS):
        if said.pod and said.pod not in over:
            _pod_group_for(pod_groups, said.pod, said.namespace or "").said.append(said)
    found = [
        pod_group for pod_group in pod_groups.values() if pod_group.said or any(pod.phase for pod in pod_group.partials)
    ]
    if "" not in placed and not (frame.is_partial and len(frame.cluster.unbound_pods) == 1):
        _add_unnamed(
            found, partial, anything_named=bool(over & {said.pod for said in autoscaler.of_kind(*PENDING_KINDS)})
        )
    _give_templates(found, partial, [pod for pod in pending if not pod.name])
    return found


def _unnamed(partial: PartialCluster) -> list[Message]:
    return [said for said in partial.autoscaler.of_kind(*_EVENTS) if not said.pod]


def _add_unnamed(pod_groups: list[PartialPodGroup], partial: PartialCluster, anything_named: bool) -> None:
    unnamed = _unnamed(partial)
    if unnamed and len(pod_groups) == 1:
        own = {id(said) for said in (*pod_groups[0].said, *unnamed)}
        pod_groups[0].said = [said for said in partial.autoscaler.messages if id(said) in own]
    elif unnamed or (not pod_groups and not anything_named and partial.autoscaler.latest(*_SIGNS_OF_UNNAMED_PODS)):
        pod_groups.append(PartialPodGroup(said=unnamed))


def _pod_group_for(pod_groups: dict[str, PartialPodGroup], pod: str, namespace: str) -> PartialPodGroup:
    deployment = OF_DEPLOYMENT.fullmatch(pod)
    generated = deployment or GENERATED_NAME.fullmatch(pod)
    name = generated[1] if generated else pod
    pod_group = pod_groups.setdefault(name, PartialPodGroup(name, "Deployment" if deployment else "Pod"))
    if namespace and pod_group.namespace not in ("", namespace):
        pod_group = pod_groups.setdefault(f"{namespace}/{name}", PartialPodGroup(name, pod_group.kind))
    pod_group.namespace = pod_group.namespace or namespace
    pod_group.pods[pod] = None
    return pod_group


def _give_templates(pod_groups: list[PartialPodGroup], partial: PartialCluster, unnamed: list[Pod]) -> None:
    frame = partial.frame
    controllers = [
        Pod(item.name, item.new_pod_template()) for item in frame.cluster.controllers.values() if not item.process
    ]
    specs = [*controllers, *frame.fragments.specs]
    by_name = {spec.name: spec for spec in specs}
    for pod_group in pod_groups:
        named = by_name.get(pod_group.name) or by_name.get(pod_group.name.rpartition("-")[0] or pod_group.name)
        parts = [*pod_group.partials, *([named] if named and named.name else ())]
        if len(pod_groups) == 1:
            workloads = [spec for spec in specs if spec.name and not spec.pod_template.is_daemon]
            parts += workloads if not pod_group.name and len(workloads) == 1 else []
            parts += [*unnamed, *(spec for spec in specs if not spec.name)]
            pod_group.partials += unnamed
        pod_group.pod_template = _merged([part.pod_template for part in parts])
        if pod_group.name in frame.fragments.daemonsets:
            pod_group.pod_template = _merged(
                [PodTemplate("", owner=Owner("DaemonSet", pod_group.name, controller=True)), pod_group.pod_template]
            )
        _name_after_owner(pod_group)


def _name_after_owner(pod_group: PartialPodGroup) -> None:
    owner = pod_group.pod_template.owner
    pod_group.namespace = pod_group.namespace or pod_group.pod_template.namespace
    if owner and owner.name and owner.kind != "ReplicaSet":
        pod_group.kind, pod_group.name = owner.kind, owner.name
    elif pod_group.kind == "Pod" and len(pod_group.pods) == 1:
        pod_group.name = next(iter(pod_group.pods))


def _merged(pod_templates: Sequence[PodTemplate]) -> PodTemplate:
    """Each field from the first shape that tells it."""
    fields: dict[str, Any] = {}
    for name in PodSpec.__struct_fields__:
        values: Iterable[object] = (getattr(pod_template.spec, name) for pod_template in pod_templates)
        if name == "containers":
            values = (
                pod_template.spec.containers for pod_template in pod_templates if _asks_for_something(pod_template.spec)
            )
        fields[name] = next(
            (value for value in values if value != getattr(_PLAIN_SPEC, name)), getattr(_PLAIN_SPEC, name)
        )
    return PodTemplate(
        next((pod_template.namespace for pod_template in pod_templates if pod_template.namespace), ""),
        next((pod_template.labels for pod_template in pod_templates if pod_template.labels), {}),
        PodSpec(**fields),
        next((pod_template.owner for pod_template in pod_templates if pod_template.owner), None),
        next(
            (
                pod_template.annotations
                for pod_template in pod_templates
                if pod_template.annotations != PodAnnotations()
            ),
            PodAnnotations(),
        ),
    )


def _asks_for_something(spec: PodSpec) -> bool:
    return any(item.resources.requests or item.resources.limits or item.ports for item in spec.containers)
