"""What the autoscaler last said about some pods."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property

from msgspec import Struct

from decisions.cluster.pods import Pod
from decisions.cluster.times import BEGINNING
from decisions.cluster_autoscaler.messages.types import Kind, Message, Skip, short_name
from decisions.diagnosis.context.analysis_context import AnalysisContext

_OUTCOMES = (Kind.NOT_TRIGGERED, Kind.TRIGGERED, Kind.FITS_UPCOMING, Kind.FITS_EXISTING, Kind.CONSUMES_REQUEST)
_KINDS = (*_OUTCOMES, Kind.REFUSED, Kind.UNSCHEDULABLE, Kind.EXPENDABLE, Kind.TOO_NEW, Kind.AWAITS_PREEMPTION)
# An event is repeated every five minutes, and a log line in every loop.
EVENT_HOLDS = timedelta(minutes=11)
LINE_HOLDS = timedelta(minutes=2)


class PodMessages(Struct, frozen=True, dict=True):
    current: Sequence[Message] = ()
    """Those that are recent enough to describe the present, oldest first."""
    triggers: Sequence[Message] = ()
    """Every scale-up that the pods are known to have caused."""

    def latest(self, *kinds: Kind) -> Message | None:
        return next((said for said in reversed(self.current) if not kinds or said.kind in kinds), None)

    @property
    def outcome(self) -> Message | None:
        return self.latest(*_OUTCOMES)

    @property
    def decline(self) -> Message | None:
        """The NotTriggerScaleUp event, unless a later message replaces it."""
        outcome = self.outcome
        return outcome if outcome and outcome.kind is Kind.NOT_TRIGGERED else None

    @property
    def sees_no_room(self) -> bool:
        said = self.latest(Kind.UNSCHEDULABLE, *_OUTCOMES)
        return said is not None and said.kind is not Kind.FITS_EXISTING

    def refusal_on(self, group: str) -> Message | None:
        return self._refusals.get(short_name(group)) if self._refusals else None

    @cached_property
    def _refusals(self) -> dict[str, Message]:
        return {short_name(said.group or ""): said for said in self.current if said.kind is Kind.REFUSED}

    def skips(self, *skips: Skip) -> bool:
        return bool(self.decline and any(reason.skip in skips for reason in self.decline.reasons))


def messages_about(pods: Sequence[Pod], context: AnalysisContext) -> PodMessages:
    autoscaler = context.autoscaler
    if not autoscaler.messages:
        return PodMessages()
    # A StatefulSet's pod reuses the name of the one before it.
    messages = [
        said
        for pod in pods
        for said in autoscaler.about_pod(pod.namespace, pod.name, *_KINDS)
        if not (said.uid and pod.uid and said.uid != pod.uid)
    ]
    messages.sort(key=lambda said: said.at or BEGINNING)
    line_holds = LINE_HOLDS + autoscaler.flags.duration("scan-interval")
    current = [
        said
        for said in messages
        if not (context.frame.timed and context.is_older(said.at, line_holds if said.source == "log" else EVENT_HOLDS))
    ]
    return PodMessages(current, [said for said in messages if said.kind is Kind.TRIGGERED])
