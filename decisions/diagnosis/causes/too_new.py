from collections.abc import Iterator
from datetime import datetime, timedelta

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import span


class TooNew(Detection, frozen=True, kw_only=True):
    cause = Cause.TOO_NEW
    docs = Docs(
        meaning="The pod is younger than the scale-up delay.",
        confirm="See `--new-pod-scale-up-delay` and the pod's `pod-scale-up-delay` annotation.",
        fix="Wait, or shorten the delay.",
    )

    delay: timedelta | None = None
    until: datetime | None = None

    def summary(self, context: WordingContext) -> str:
        delay = f" of {span(self.delay)}" if self.delay else ""
        ends = f", which ends at {clock}" if (clock := context.clock(self.until)) else ""
        return f"The pod is younger than the autoscaler's scale-up delay{delay}{ends}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "To react sooner, lower --new-pod-scale-up-delay or the pod's pod-scale-up-delay annotation.",
            without_flags="To react sooner, lower the pod's pod-scale-up-delay annotation, if it has one.",
            flags=("new-pod-scale-up-delay",),
        )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=True, until=self.until, summary="The autoscaler considers the pod after the delay.")
