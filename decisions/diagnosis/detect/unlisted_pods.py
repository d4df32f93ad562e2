"""Gathers what the messages and a paste say of each pending workload."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from decisions.cluster.names import GENERATED_NAME
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster.wire import Owner
from decisions.cluster_autoscaler.messages.match import understand
from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.context.pod_group import PodGroup

MOST_WORKLOADS = 200
PENDING_KINDS = (
    *(Kind.EXPENDABLE, Kind.AWAITS_PREEMPTION, Kind.FITS_EXISTING, Kind.FITS_UPCOMING, Kind.FITS_NOWHERE, Kind.TOO_NEW),
    *(Kind.UNSCHEDULABLE, Kind.REFUSED, Kind.TRIGGERED, Kind.NOT_TRIGGERED, Kind.FAILED_SCHEDULING),
    Kind.CONSUMES_REQUEST,
)
_MAY_NAME_NO_POD = (
    *(Kind.TRIGGERED, Kind.NOT_TRIGGERED, Kind.FAILED_SCHEDULING, Kind.REFUSED, Kind.FITS_UPCOMING),
    Kind.CONSUMES_REQUEST,
)
_SIGNS_OF_UNNAMED_PODS = (Kind.NO_OPTIONS, Kind.MAX_NODES_TOTAL, Kind.SKIPPED)
# Generated suffixes have no vowels.
OF_DEPLOYMENT = re.compile(r"(.+)-[b-df-hj-np-tv-z0-9]{6,10}-[b-df-hj-np-tv-z0-9]{5}")
_PLACED = ("Scheduled", "Started", "Pulled")
_PLAIN_SPEC = PodSpec()


def with_messages(pod_group: PodGroup) -> PodGroup:
    """Listed pods, with all that was said of the first."""
    partial, pod = pod_group.context.partial, pod_group.pods[0]
    own = partial.autoscaler.about_pod(pod.namespace, pod.name, *PENDING_KINDS)
    unnamed = _unnamed(partial) if partial.frame.is_partial and len(partial.frame.cluster.unbound_pods) == 1 else []
    condition = understand(pod.scheduled.message) if pod.scheduled and pod.scheduled.message else None
    said = [*([replace(condition, source="event")] if condition else ()), *unnamed, *own]
    return replace(pod_group, said=said)


def unlisted_pod_groups(context: AnalysisContext, also: Iterable[str] = ()) -> list[PodGroup]:
    """Groups the pending pods that are not among the cluster's objects. `also` has the keys of more such pods."""
    partial = context.partial
    frame, autoscaler = partial.frame, partial.autoscaler
    placed = {event.involved_object.name for event in frame.cluster.events if event.reason in _PLACED}
    placed.update(pod.name for pod in frame.fragments.pods if pod.phase not in ("", "Pending"))
    pending = [pod for pod in frame.fragments.pods if pod.phase == "Pending" or pod.name not in placed]
    placed -= {pod.name for pod in pending}
    over = placed.union(name for _, name in frame.cluster.pods)
    pod_groups: dict[str, PodGroup] = {}
    for pod in pending:
        if pod.name and pod.name not in over and pod.process is None:
            _pod_group_for(context, pod_groups, pod.name, pod.namespace).pods.append(pod)
    for said in autoscaler.of_kind(*PENDING_KINDS):
        if said.pod and said.pod not in over:
            _pod_group_for(context, pod_groups, said.pod, said.namespace or "").said.append(said)
    keys = (key.rpartition("/") for key in also)
    named = {
        id(_pod_group_for(context, pod_groups, name, namespace)) for namespace, _, name in keys if name not in over
    }
    found = [one for one in pod_groups.values() if one.said or id(one) in named or any(pod.phase for pod in one.pods)]
    if "" not in placed and not (frame.is_partial and len(frame.cluster.unbound_pods) == 1):
        _add_unnamed(
            found, context, anything_named=bool(over & {said.pod for said in autoscaler.of_kind(*PENDING_KINDS)})
        )
    _give_templates(found, partial, [pod for pod in pending if not pod.name])
    return found


def may_have_unseen_owner(pod_group: PodGroup) -> bool:
    has_no_owner = pod_group.pod_template.owner is None and pod_group.kind == "Pod"
    return has_no_owner and all(map(GENERATED_NAME.fullmatch, pod_group.pod_names))


def _unnamed(partial: PartialCluster) -> list[Message]:
    return [said for said in partial.autoscaler.of_kind(*_MAY_NAME_NO_POD) if not said.pod]


def _add_unnamed(pod_groups: list[PodGroup], context: AnalysisContext, anything_named: bool) -> None:
    partial = context.partial
    unnamed = _unnamed(partial)
    if unnamed and len(pod_groups) == 1:
        own = {id(said) for said in (*pod_groups[0].said, *unnamed)}
        pod_groups[0].said = [said for said in partial.autoscaler.messages if id(said) in own]
    elif unnamed or (not pod_groups and not anything_named and partial.autoscaler.latest(*_SIGNS_OF_UNNAMED_PODS)):
        pod_groups.append(PodGroup(context, said=unnamed))


def _pod_group_for(context: AnalysisContext, pod_groups: dict[str, PodGroup], pod: str, namespace: str) -> PodGroup:
    deployment = OF_DEPLOYMENT.fullmatch(pod)
    generated = deployment or GENERATED_NAME.fullmatch(pod)
    name = generated[1] if generated else pod
    pod_group = pod_groups.setdefault(name, PodGroup(context, kind="Deployment" if deployment else "Pod", name=name))
    if namespace and pod_group.namespace not in ("", namespace):
        pod_group = pod_groups.setdefault(f"{namespace}/{name}", PodGroup(context, kind=pod_group.kind, name=name))
    pod_group.namespace = pod_group.namespace or namespace
    pod_group.pod_names[pod] = None
    return pod_group


def _give_templates(pod_groups: list[PodGroup], partial: PartialCluster, unnamed: list[Pod]) -> None:
    frame = partial.frame
    controllers = [
        Pod(item.name, item.new_pod_template()) for item in frame.cluster.controllers.values() if not item.process
    ]
    specs = [*controllers, *frame.fragments.specs]
    by_name = {spec.name: spec for spec in specs}
    for pod_group in pod_groups:
        named = by_name.get(pod_group.name) or by_name.get(pod_group.name.rpartition("-")[0] or pod_group.name)
        parts = [*pod_group.pods, *([named] if named and named.name else ())]
        if len(pod_groups) == 1:
            workloads = [spec for spec in specs if spec.name and not spec.pod_template.is_daemon]
            parts += workloads if not pod_group.name and len(workloads) == 1 else []
            parts += [*unnamed, *(spec for spec in specs if not spec.name)]
            pod_group.pods += unnamed
        pod_group.pod_template = _merged([part.pod_template for part in parts])
        if pod_group.name in frame.fragments.daemonsets:
            pod_group.pod_template = _merged(
                [PodTemplate("", owner=Owner("DaemonSet", pod_group.name, controller=True)), pod_group.pod_template]
            )
        _name_after_owner(pod_group)


def _name_after_owner(pod_group: PodGroup) -> None:
    owner = pod_group.pod_template.owner
    pod_group.namespace = pod_group.namespace or pod_group.pod_template.namespace
    if owner and owner.name and owner.kind != "ReplicaSet":
        pod_group.kind, pod_group.name = owner.kind, owner.name
    elif pod_group.kind == "Pod" and len(pod_group.pod_names) == 1:
        pod_group.name = next(iter(pod_group.pod_names))


def _merged(templates: Sequence[PodTemplate]) -> PodTemplate:
    """Each field from the first template that sets it."""
    specs = [template.spec for template in templates]
    fields = {name: _first_set(specs, name, _PLAIN_SPEC) for name in PodSpec.__struct_fields__}
    fields["containers"] = _first_set([spec for spec in specs if _asks_for_something(spec)], "containers", _PLAIN_SPEC)
    metadata = {
        name: _first_set(templates, name, PodTemplate("")) for name in ("namespace", "labels", "owner", "annotations")
    }
    return PodTemplate(spec=PodSpec(**fields), **metadata)


def _first_set(items: Iterable[object], field: str, blank: object) -> Any:
    default = getattr(blank, field)
    return next((value for item in items if (value := getattr(item, field)) != default), default)


def _asks_for_something(spec: PodSpec) -> bool:
    return any(item.resources.requests or item.resources.limits or item.ports for item in spec.containers)
