"""A cohort and its verdict, as the Workload that people read."""

from msgspec.structs import asdict, replace

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.analysis import FilterFailure, GroupFit, LogLine, PendingPod, Room, Share, Workload
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.pending.pod_group import PodGroup, pending_since
from decisions.diagnosis.verdict import Evidence, Verdict
from decisions.diagnosis.words import evidence_of, listed, shortened
from decisions.scheduler.node_info import allocatable_of, capacity_of

_ROOM_FOR_MORE = 200


def present(pod_group: PodGroup, verdict: Verdict, nearest: str | None, blocked: dict[str, Cause | None]) -> Workload:
    context = pod_group.context
    kind, name = pod_group.workload
    group = context.simulation.groups.get(nearest or "")
    template = group and ((verdict.cause is Cause.TEMPLATE_TOO_GENEROUS and group.real) or group.template)
    said = pod_group.word.outcome or pod_group.word.latest()
    rerun = _rerun(pod_group, group, blocked)
    names = [pod.name for pod in pod_group.pods]
    return Workload(
        **asdict(replace(verdict, evidence=_evidence(pod_group, verdict, rerun))),
        namespace=pod_group.pod_template.namespace,
        kind=kind,
        name=name,
        pods=tuple(names),
        pending=tuple(PendingPod(name=pod.name, uid=pod.uid, since=pending_since(pod)) for pod in pod_group.pods),
        since=pod_group.since,
        groups=tuple(_group_fit(pod_group, name, cause) for name, cause in blocked.items()),
        nearest_group=nearest,
        room=_room(pod_group, template) if template else (),
        said=shortened(said.text) if said else None,
        rerun=rerun,
        log=tuple(
            LogLine(text=shortened(record.raw), about=about) for record, about in context.autoscaler.log_around(names)
        ),
        not_modelled=pod_group.not_modelled,
    )


def merge_arrivals(workloads: list[Workload]) -> list[Workload]:
    """Pods of one workload that all wait for nodes in good order are one entry, whichever groups those are of."""
    merged: dict[object, Workload] = {}
    for position, entry in enumerate(workloads):
        fits = tuple((group.fits, tuple(failure.plugin for failure in group.failures)) for group in entry.groups)
        is_arriving = entry.cause is Cause.SCALE_UP_IN_PROGRESS
        key = (entry.namespace, entry.kind, entry.name, entry.certainty, fits) if is_arriving else position
        if first := merged.get(key):
            entry = replace(
                first,
                summary=first.summary if len(first.summary) > _ROOM_FOR_MORE else f"{first.summary} {entry.summary}",
                pods=first.pods + entry.pods,
                pending=first.pending + entry.pending,
                since=min(filter(None, (first.since, entry.since)), default=None),
            )
        merged[key] = entry
    return list(merged.values())


def _evidence(pod_group: PodGroup, verdict: Verdict, rerun: str | None) -> tuple[Evidence, ...]:
    condition = pod_group.pods[0].scheduled
    found = [*evidence_of(pod_group.word.outcome), *verdict.evidence]
    found += [Evidence(source="re-run", text=rerun)] if rerun else []
    if condition and condition.message and condition.status == "False":
        found.append(Evidence(source="cluster", text=shortened(condition.message), at=condition.last_transition_time))
    return tuple({evidence.text: evidence for evidence in found}.values())


def _rerun(pod_group: PodGroup, nearest: NodeGroup | None, blocked: dict[str, Cause | None]) -> str | None:
    if node := pod_group.node_info:
        return f"It fits {node.name if node.is_real else f'an upcoming node of {node.group}'}."
    if not pod_group.grid:
        return None
    if pod_group.fitting:
        notes = [
            f"{group.name} ({cause})" if (cause := blocked[group.name]) else group.name for group in pod_group.fitting
        ]
        return f"It fits a new node of {listed(notes)}."
    failures = pod_group.grid.get(nearest.name) if nearest else None
    detail = (
        f" On {nearest.name}, the nearest: {'; '.join(f.detail for f in failures)}." if nearest and failures else ""
    )
    return (
        f"It fits no group whose template is known.{detail}"
        if len(pod_group.grid) < len(blocked)
        else f"It fits no group's template.{detail}"
    )


def _group_fit(pod_group: PodGroup, name: str, blocked: Cause | None) -> GroupFit:
    failures = pod_group.grid.get(name)
    said = None
    if pod_group.word.current:
        refusal = pod_group.word.refusal_on(name)
        skips = pod_group.context.autoscaler.about_group(name, Kind.SKIPPED) if blocked else []
        said = (
            (", ".join(reason.text for reason in refusal.reasons) or refusal.text)
            if refusal
            else skips[-1].text
            if skips
            else None
        )
    return GroupFit(
        name=name,
        fits=None if failures is None else not failures,
        blocked=blocked,
        failures=tuple(
            FilterFailure(
                plugin=failure.plugin,
                detail=failure.detail,
                resource=None if failure.requested is None else failure.key,
                requested=failure.requested,
                available=failure.available,
            )
            for failure in failures or ()
        ),
        said=said and shortened(said),
    )


def _room(pod_group: PodGroup, template: NodeTemplate) -> tuple[Room, ...]:
    pod_info = pod_group.context.simulation.snapshot.pod_info
    requests, capacity, allocatable = (
        pod_info(pod_group.pod_template).requests,
        capacity_of(template.node),
        allocatable_of(template.node),
    )
    rooms = []
    for resource in dict.fromkeys(["cpu", "memory", *(name for name, amount in requests.items() if amount)]):
        sizes = (
            (daemon_key(pod_template)[1], pod_info(pod_template).requests.get(resource, 0))
            for pod_template in template.pods
        )
        shares = tuple(
            Share(name=name, amount=amount) for name, amount in sorted(sizes, key=lambda pair: -pair[1]) if amount
        )
        usable = allocatable.get(resource, 0)
        whole = max(capacity.get(resource, 0), usable)
        free = usable - sum(share.amount for share in shares)
        rooms.append(
            Room(
                resource=resource,
                capacity=whole,
                reserved=whole - usable,
                daemonsets=shares,
                free=free,
                requested=requests.get(resource, 0),
            )
        )
    return tuple(rooms)
