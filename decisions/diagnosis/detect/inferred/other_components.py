"""What others than the autoscaler say in a paste: kubelets, controllers and Karpenter."""

import re
import shlex
from collections.abc import Container, Iterable, Iterator
from datetime import datetime

from decisions.cluster.events import Event
from decisions.cluster_autoscaler.times import BEGINNING
from decisions.diagnosis.caveats import KarpenterAlso
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.partial_cluster import PartialCluster
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import shortened

NO_NODE_HELPS = Waiting(summary="No new node would change this.")

_IMAGE = re.compile(r"ImagePullBackOff|ErrImage|InvalidImageName|Failed to pull image|Back-off pulling image")
_CANNOT_START = {
    "FailedMount": ("a volume cannot be mounted", "Mend the volume, or the Secret or ConfigMap behind it."),
    "FailedAttachVolume": ("a volume cannot be attached", "See which node still holds the volume."),
    "FailedCreatePodSandBox": ("its sandbox cannot be made", "Look at the network plugin and runtime on its node."),
}
_RECOVERIES = ("Started", "SuccessfulCreate")
_KARPENTER = re.compile(
    r"incompatible with (?:nodepool|provisioner)|no instance type (?:satisfied|has enough)|Failed to schedule pod, "
    r"|Pod should schedule on"
)
_MOST_FAULTS = 20


def start_failure(pod_group: PodGroup, partial: PartialCluster) -> tuple[str, str, Evidence] | None:
    """Why a pod that has a node does not start, the fix, and the line that says so."""
    events = (event for event in reversed(partial.events_about(pod_group.pod_names)) if _why_not_started(event))
    event = next(events, None)
    why = _why_not_started(event) if event else None
    return (*why, _quoted(event)) if event and why else None


def faults_of_others(events: Iterable[Event], told: Container[str] = ()) -> Iterator[Detection]:
    """Pods that were never made, and those that have a node and do not start. `told` names pods that have a verdict."""
    standing: dict[tuple[str, str, str], Event] = {}
    for event in sorted(events, key=_in_order):
        about = event.involved_object
        key = about.kind, about.namespace, about.name
        if event.reason in _RECOVERIES:
            standing.pop(key, None)
        elif event.reason == "FailedCreate" or (_why_not_started(event) and about.name not in told):
            standing[key] = event
    # The autoscaler's own pod is a matter for its health.
    faults = [event for event in standing.values() if "cluster-autoscaler" not in event.involved_object.name]
    for event in faults[-_MOST_FAULTS:]:
        about = event.involved_object
        namespace = about.namespace or "NAMESPACE"
        check: tuple[str, ...]
        if why := _why_not_started(event):
            summary, fix = f"It has a node, but {why[0]}", why[1]
            check = ("describe", "pod", about.name or "POD")
        elif "quota" in event.message:
            summary, fix = "A ResourceQuota forbids its pods", "Raise the quota, or bring the pods' requests within it."
            check = ("describe", "resourcequota")
        else:
            summary, fix = "Its controller cannot create its pods", "Mend what the message names."
            check = ("get", "events", "--field-selector=reason=FailedCreate")
        yield Unconverted(
            cause=Cause.NOT_UNSCHEDULABLE,
            certainty=Certainty.LIKELY,
            subject="/".join(filter(None, (about.namespace, about.name)))
            if about.name
            else "a workload that the text does not name",
            summary=f"{summary}. That is not the autoscaler's doing: it acts only on pods that wait for a node.",
            evidence=(_quoted(event),),
            fixes=(
                Fix(summary=fix, when="now"),
                Fix(
                    summary="See whether it still holds.",
                    when="check",
                    command=shlex.join(("kubectl", "-n", namespace, *check)),
                ),
            ),
            waiting=NO_NODE_HELPS,
        )


def karpenter_said(pod_group: PodGroup, partial: PartialCluster) -> list[Evidence]:
    """Its last word on the pods, if it had one."""
    return [_quoted(event) for event in partial.events_about(pod_group.pod_names) if is_from_karpenter(event)][-1:]


def with_karpenter(verdict: Detection, pod_group: PodGroup, partial: PartialCluster, is_alone: bool) -> Detection:
    """`is_alone` when the Cluster Autoscaler said nothing of the pod."""
    said = karpenter_said(pod_group, partial)
    if not said or verdict.cause is Cause.NOT_UNSCHEDULABLE:
        return verdict
    unread = "Whyscale does not read Karpenter's decisions; its own words are in the evidence."
    if not is_alone:
        return verdict.qualified(KarpenterAlso()).with_evidence(*said)
    return Unconverted(
        cause=Cause.UNKNOWN,
        certainty=Certainty.POSSIBLE,
        summary=f"Karpenter handles this pod, and nothing here shows that the Cluster Autoscaler does. {unread}",
        evidence=tuple(dict.fromkeys((*said, *verdict.evidence))),
        fixes=(
            Fix(
                summary="Compare the pod with each NodePool's requirements and limits.",
                when="check",
                command="kubectl get nodepools.karpenter.sh -o yaml",
            ),
        ),
    )


def _in_order(event: Event) -> tuple[datetime, bool]:
    """A controller makes the pods that it may and is refused the rest, all within one second."""
    return event.last_seen or BEGINNING, event.reason == "FailedCreate" and event.last_seen is not None


def is_from_karpenter(event: Event) -> bool:
    return event.component == "karpenter" or bool(_KARPENTER.search(event.message))


def _why_not_started(event: Event) -> tuple[str, str] | None:
    if _IMAGE.search(event.message):
        return "its image cannot be pulled", "Correct the image's name, or the credentials for its registry."
    return _CANNOT_START.get(event.reason)


def _quoted(event: Event) -> Evidence:
    return Evidence(source="event", text=shortened(event.message), at=event.last_seen)
