from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from decisions.diagnosis.changes.actions import RaiseMaximum
from decisions.diagnosis.changes.margins import limit_above
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted


class RequestState(Enum):
    UNREAD = auto()
    MISSING = auto()
    NOT_ACCEPTED = auto()
    NOT_PROVISIONED = auto()
    PROVISIONED = auto()
    EXPIRED = auto()
    FAILED = auto()


_FINAL = (RequestState.PROVISIONED, RequestState.EXPIRED, RequestState.FAILED)


class TooFewNodes(NamedTuple):
    """The group that comes nearest to holding the whole request."""

    group: str
    pods: int
    nodes: int
    size: int
    maximum: int


class ProvisioningRequestUnmet(Detection, frozen=True, kw_only=True):
    cause = Cause.PROVISIONING_REQUEST_UNMET
    docs = Docs(
        meaning="The pod waits on a ProvisioningRequest that is not provisioned. The autoscaler adds no node for the "
        "pod itself.",
        confirm="Read the conditions in `kubectl describe provisioningrequest`.",
        fix="Remove what stops the request, or create it again if it has failed or expired.",
    )

    request: str
    state: RequestState = RequestState.UNREAD
    only_checks: bool = False
    """Its class is check-capacity."""
    too_few: TooFewNodes | None = None

    def summary(self, context: WordingContext) -> str:
        state = {
            RequestState.UNREAD: "The input does not show that request.",
            RequestState.MISSING: "That request does not exist.",
            RequestState.NOT_ACCEPTED: "No autoscaler has accepted that request.",
            RequestState.NOT_PROVISIONED: "That request is not provisioned.",
            RequestState.PROVISIONED: "That request was provisioned, but no room is left for the pod.",
            RequestState.EXPIRED: "That request's booking has expired, or its capacity was revoked.",
            RequestState.FAILED: "That request has failed.",
        }[self.state]
        summary = (
            f"The autoscaler adds no node for the pod, because the pod waits for the ProvisioningRequest "
            f"{self.request}. {state}"
        )
        if self.only_checks:
            return f"{summary} The class check-capacity only looks for free room, and never adds a node."
        if short := self.too_few:
            return (
                f"{summary} The request needs {counted(short.nodes, 'new node')} at once for "
                f"{counted(short.pods, 'pod')}, and {context.name(short.group)} can add "
                f"{max(short.maximum - short.size, 0)} before its maximum of {short.maximum}. "
                "This assumes that the request's PodTemplates are like this pod."
            )
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if short := self.too_few:
            most = limit_above(short.size + short.nodes)
            summary = f"Raise the maximum of {context.name(short.group)} to {most}, or ask for fewer pods."
            yield Advice(summary, "now", RaiseMaximum({short.group: most}))
        if self.only_checks:
            yield Advice(
                "To get new nodes, use a request of the class best-effort-atomic-scale-up.autoscaling.x-k8s.io."
            )
        elif self.state is RequestState.MISSING:
            yield Advice("Create the request, or remove the pod's consume-provisioning-request annotation.", "now")
        elif self.state in _FINAL:
            yield Advice("Create the request again. The autoscaler does not retry this one.", "now")
        elif self.state is RequestState.NOT_ACCEPTED:
            yield Advice("See that the request's class is one that the autoscaler handles, and its PodTemplates exist.")
        command = context.pod.kubectl("describe", "provisioningrequest", self.request)
        yield check("Read the request's conditions.", command)

    def waiting(self, context: WordingContext) -> Waiting:
        if self.state in _FINAL or self.state is RequestState.MISSING:
            return Waiting(helps=False, summary="The autoscaler ignores the pod in every loop.")
        if self.too_few or self.then:
            return Waiting(helps=False, summary="The autoscaler retries the request, with the same result.")
        return Waiting(summary="The pod gets a node only when the request is provisioned, or other pods make room.")

    def related(self) -> tuple[Cause, ...]:
        return (Cause.MAX_SIZE_REACHED,) if self.too_few else ()
