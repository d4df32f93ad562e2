"""Whether Karpenter's controller can act at all."""

from decisions.diagnosis.detection import Detection
from decisions.diagnosis.karpenter_context import KarpenterContext


def controller_fault(context: KarpenterContext) -> Detection | None:
    """The fault, if there is one, holds for every pod that needs a new node."""
    return None
