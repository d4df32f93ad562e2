from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class UtilizationHigh(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.UTILIZATION_HIGH
    docs = Docs(
        meaning="The requests of the node's pods are above the utilization threshold. Real usage does not count.",
        confirm="See the allocated resources in `kubectl describe node`.",
        fix="Lower the requests, or raise `--scale-down-utilization-threshold`.",
    )

    resource: str | None = None
    share: float | None = None
    threshold: float | None = None

    def summary(self, context: WordingContext) -> str:
        resource = "CPU" if self.resource == "cpu" else self.resource or "CPU or memory"
        share = "too much" if self.share is None else f"{self.share:.0%}"
        threshold = "the utilization threshold" if self.threshold is None else f"{self.threshold:.0%}"
        return f"Pods request {share} of the node's {resource}. Scale-down needs less than {threshold}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "Requests count, not real usage. Lower the requests, or raise --scale-down-utilization-threshold.",
            flags=("scale-down-utilization-threshold",),
        )
