"""What the causes of why a node stays have in common."""

from datetime import datetime

from decisions.cluster_autoscaler.messages.types import Block
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Caveat, Detection
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


class NodeDetection(Detection, frozen=True, kw_only=True):
    """A NodeReport shows only the first fix."""

    pod: str | None = None
    """The pod that keeps the node, as `namespace/name`."""

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The node stays for as long as this is true.")


class BlockingPod(NodeDetection, frozen=True, kw_only=True):
    """A pod that the autoscaler will not evict."""

    block: Block
    detail: str = ""
    """The name of the volume or PodDisruptionBudget, the controller's kind, or the annotation's value."""
    other_pods: tuple[str, ...] = ()

    def reason(self) -> str:
        raise NotImplementedError

    def summary(self, context: WordingContext) -> str:
        summary = f"{f'The pod {self.pod}' if self.pod else 'A pod'} blocks scale-down: {self.reason()}."
        return f"{summary} Also blocking: {listed(list(self.other_pods), 3)}." if self.other_pods else summary


class RerunDiffers(Caveat, frozen=True):
    cause: Cause

    def sentence(self, context: WordingContext) -> str:
        if self.cause is Cause.UNKNOWN:
            return "This is from the autoscaler's log, and the re-run cannot confirm it."
        return f"This is from the autoscaler's log. The re-run gives another cause: {self.cause}."


class AutoscalerDiffers(Caveat, frozen=True):
    cause: Cause

    def sentence(self, context: WordingContext) -> str:
        return f"The autoscaler's last message about the node gives another cause: {self.cause}."


class FromKarpenterEvent(Caveat, frozen=True):
    at: datetime | None
    rerun: Cause | None = None
    """What the re-run gives instead."""

    def sentence(self, context: WordingContext) -> str:
        when = f" of {clock}" if (clock := context.clock(self.at)) else ""
        other = f" The re-run gives another cause: {self.rerun}." if self.rerun else ""
        return f"This is from Karpenter's event{when}.{other}"


class PartialRerun(Caveat, frozen=True):
    def sentence(self, context: WordingContext) -> str:
        return "This assumes that the instance types and prices that were read are all that Karpenter has."


class Drifted(Caveat, frozen=True):
    def sentence(self, context: WordingContext) -> str:
        return "The node has drifted, and this also stops its replacement."


def ending(words: str, moment: datetime | None, context: WordingContext) -> str:
    """The words with a time and date after them, or nothing where the time is not known."""
    return f"{words} {clock} on {moment:%Y-%m-%d}" if (clock := context.clock(moment)) else ""


def hourly(price: float, context: WordingContext) -> str:
    return f"{price:.4g} {context.currency} an hour"
