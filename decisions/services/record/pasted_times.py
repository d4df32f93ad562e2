"""Gives the analysis of a paste the times that its records need. Only storage uses these times."""

from collections import defaultdict
from datetime import datetime

from msgspec.structs import replace

from decisions.cluster.events import Event
from decisions.diagnosis.analysis import Analysis, PendingPod, Workload
from decisions.diagnosis.context.pod_group import pending_since
from decisions.diagnosis.frame import Frame

_WHILE_PENDING = ("FailedScheduling", "NotTriggerScaleUp", "TriggeredScaleUp")


def placed_at(analysis: Analysis, frame: Frame, at: datetime) -> Analysis:
    """Moves the analysis to `at`. A pod with no start of its own has been pending since its oldest event."""
    shift = at - (frame.at or at)
    events: dict[str, list[Event]] = defaultdict(list)
    for event in frame.cluster.events:
        if event.reason in _WHILE_PENDING:
            events[event.involved_object.name].append(event)
    names = {name for workload in analysis.workloads for name in workload.pods}

    def since(namespace: str, pod: PendingPod) -> datetime | None:
        about = events[pod.name] + (events[""] if len(names) == 1 else [])
        times = [event.first_seen for event in about if event.involved_object.namespace in ("", namespace)]
        if listed := frame.cluster.pods.get((namespace, pod.name)):
            times.append(pending_since(listed))
        first = min(filter(None, times), default=None)
        return first + shift if first else None

    def with_starts(workload: Workload) -> Workload:
        pods = tuple(replace(pod, since=pod.since or since(workload.namespace, pod)) for pod in workload.pending)
        oldest = min((pod.since for pod in pods if pod.since), default=None)
        return replace(workload, pending=pods, since=workload.since or oldest)

    return replace(analysis, at=at, workloads=tuple(map(with_starts, analysis.workloads)))
