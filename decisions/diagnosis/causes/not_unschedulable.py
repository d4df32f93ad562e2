from collections.abc import Iterator
from enum import Enum, auto

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import PodRef, WordingContext


class Blocker(Enum):
    NOT_STARTED = auto()
    IMAGE = auto()
    MOUNT = auto()
    ATTACH = auto()
    SANDBOX = auto()
    GATE = auto()
    DELETION = auto()
    SCHEDULER_NOT_ALLOWED = auto()
    SCHEDULER_REASON = auto()
    NO_SCHEDULER = auto()
    QUOTA = auto()
    NOT_CREATED = auto()


UNNAMED_WORKLOAD = "a workload that the text does not name"
"""The subject of a finding whose event names no object."""
_BOUND = "The pod is bound to {}, but"
_SUMMARY_AND_FIX = {
    Blocker.NOT_STARTED: (f"{_BOUND} has not started.", "Look for image, volume or init container errors."),
    Blocker.IMAGE: (f"{_BOUND} its image cannot be pulled.", "Correct the image's name or the registry credentials."),
    Blocker.MOUNT: (f"{_BOUND} a volume cannot be mounted.", "Fix the volume, or the Secret or ConfigMap behind it."),
    Blocker.ATTACH: (f"{_BOUND} a volume cannot be attached.", "See which node still has the volume attached."),
    Blocker.SANDBOX: (f"{_BOUND} its sandbox cannot be created.", "Check the CNI plugin and the runtime on {}."),
    Blocker.GATE: (
        "A scheduling gate holds the pod ({}).",
        "Find out why the controller that set the gate has not removed it.",
    ),
    Blocker.DELETION: ("The pod is being deleted.", "See which finalizer holds the pod."),
    Blocker.SCHEDULER_NOT_ALLOWED: (
        "The pod's scheduler, {}, is not in --allowed-scheduler-names.",
        "Add {} to --allowed-scheduler-names.",
    ),
    Blocker.SCHEDULER_REASON: ("The scheduler left the pod with the reason {}.", "Read the scheduler's message."),
    Blocker.NO_SCHEDULER: ("The pod's scheduler, {}, has not processed the pod.", "Check that {} is running."),
    Blocker.QUOTA: ("A ResourceQuota forbids the workload's pods.", "Raise the quota, or lower the pods' requests."),
    Blocker.NOT_CREATED: ("The controller cannot create its pods.", "Fix the error in the FailedCreate event."),
}


class NotUnschedulable(Detection, frozen=True, kw_only=True):
    cause = Cause.NOT_UNSCHEDULABLE
    docs = Docs(
        meaning="The pod is Pending for another reason: it has a scheduling gate, no scheduler has processed it, or "
        "it has a node and has not started in five minutes.",
        confirm="`kubectl describe pod` shows no `Unschedulable` condition.",
        fix="Remove the gate, start the pod's scheduler, or fix its image or volume.",
    )

    blocker: Blocker
    name: str = ""
    """Of the node, the gates, the scheduler or the scheduler's reason."""
    about: PodRef | None = None
    """The object of the event, for a finding."""

    def summary(self, context: WordingContext) -> str:
        why = _SUMMARY_AND_FIX[self.blocker][0].format(self.name or "a node")
        if self.blocker in (Blocker.DELETION, Blocker.SCHEDULER_NOT_ALLOWED):
            return f"{why} The autoscaler ignores such pods."
        return f"{why} This is not caused by the autoscaler, which acts only on pods marked Unschedulable."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        pod = self.about or context.pod
        flags = ("allowed-scheduler-names",) if self.blocker is Blocker.SCHEDULER_NOT_ALLOWED else ()
        yield Advice(_SUMMARY_AND_FIX[self.blocker][1].format(self.name or "the pod's node"), "now", flags=flags)
        command = {
            Blocker.QUOTA: pod.kubectl("describe", "resourcequota"),
            Blocker.NOT_CREATED: pod.kubectl("get", "events", "--field-selector=reason=FailedCreate"),
        }.get(self.blocker, pod.show("describe"))
        what = "the namespace's quotas" if self.blocker is Blocker.QUOTA else "the latest events"
        yield check(f"Read {what}.", command)

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(summary="A new node would not change this.")
