from collections.abc import Iterator

from decisions.cluster_autoscaler.flags import threshold_flag
from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class UtilizationHigh(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.UTILIZATION_HIGH
    docs = Docs(
        meaning="The requests of the node's pods are above the utilization threshold. Real usage does not count.",
        confirm="See the allocated resources in `kubectl describe node`.",
        fix="Lower the requests, or raise `--scale-down-utilization-threshold`. A GPU node goes by "
        "`--scale-down-gpu-utilization-threshold`.",
    )

    resource: str | None = None
    share: float | None = None
    threshold: float | None = None
    is_gpu: bool = False
    is_set_by_group: bool = False

    def summary(self, context: WordingContext) -> str:
        resource = "CPU" if self.resource == "cpu" else self.resource or "CPU or memory"
        share = "too much" if self.share is None else f"{self.share:.0%}"
        threshold = "the utilization threshold" if self.threshold is None else f"{self.threshold:.0%}"
        return f"Pods request {share} of the node's {resource}. Scale-down needs less than {threshold}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        lower, flag = "Requests count, not real usage. Lower the requests", threshold_flag(self.is_gpu)
        if self.is_set_by_group:
            yield Advice(f"{lower}, or raise the node group's own autoscaling option {flag.replace('-', '')}.")
        else:
            yield Advice(f"{lower}, or raise --{flag}.", flags=(flag,), without_flags=f"{lower}.")
