"""Reads the events of kubelets and controllers."""

import re
from collections.abc import Container, Iterable, Iterator
from datetime import datetime

from decisions.cluster.events import Event
from decisions.cluster.times import BEGINNING
from decisions.diagnosis.causes.not_unschedulable import UNNAMED_WORKLOAD, Blocker, NotUnschedulable
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.wording_context import PodRef
from decisions.diagnosis.words import shortened

_IMAGE = re.compile(r"ImagePullBackOff|ErrImage|InvalidImageName|Failed to pull image|Back-off pulling image")
_CANNOT_START = {
    "FailedMount": Blocker.MOUNT,
    "FailedAttachVolume": Blocker.ATTACH,
    "FailedCreatePodSandBox": Blocker.SANDBOX,
}
_RECOVERIES = ("Started", "SuccessfulCreate")
_MOST_FAULTS = 20


def start_failure(pod_group: PodGroup) -> tuple[Blocker, tuple[Evidence, ...]] | None:
    """Why a pod that has a node does not start, and the event that says so."""
    for event in reversed(pod_group.context.partial.events_about(pod_group.pod_names)):
        if blocker := _why_not_started(event):
            return blocker, (_quoted(event),)
    return None


def faults_of_others(events: Iterable[Event], explained: Container[str] = ()) -> Iterator[Detection]:
    """Pods that were never created, or have a node and do not start. `explained` names pods that have a verdict."""
    unresolved: dict[tuple[str, str, str], Event] = {}
    for event in sorted(events, key=_in_order):
        about = event.involved_object
        key = about.kind, about.namespace, about.name
        if event.reason in _RECOVERIES:
            unresolved.pop(key, None)
        elif event.reason == "FailedCreate" or (_why_not_started(event) and about.name not in explained):
            unresolved[key] = event
    # The autoscaler's own pod is reported under its health.
    faults = [event for event in unresolved.values() if "cluster-autoscaler" not in event.involved_object.name]
    for event in faults[-_MOST_FAULTS:]:
        about = event.involved_object
        not_created = Blocker.QUOTA if "quota" in event.message else Blocker.NOT_CREATED
        subject = "/".join(filter(None, (about.namespace, about.name)))
        yield NotUnschedulable(
            subject=subject if about.name else UNNAMED_WORKLOAD,
            evidence=(_quoted(event),),
            blocker=_why_not_started(event) or not_created,
            about=PodRef(about.namespace, about.name),
        )


def _in_order(event: Event) -> tuple[datetime, bool]:
    """A controller makes the pods that it may and is refused the rest, all within one second."""
    return event.last_seen or BEGINNING, event.reason == "FailedCreate" and event.last_seen is not None


def _why_not_started(event: Event) -> Blocker | None:
    return Blocker.IMAGE if _IMAGE.search(event.message) else _CANNOT_START.get(event.reason)


def _quoted(event: Event) -> Evidence:
    return Evidence(source="event", text=shortened(event.message), at=event.last_seen)
