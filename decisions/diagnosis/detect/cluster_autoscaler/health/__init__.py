"""Whether the autoscaler can act at all, from what it and the cloud say. None of it needs nodes or pods."""

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.health.discovery import no_node_groups
from decisions.diagnosis.detect.cluster_autoscaler.health.down import autoscaler_down, is_replaced_by_karpenter
from decisions.diagnosis.detect.cluster_autoscaler.health.failing import (
    access_denied,
    bad_flag,
    cannot_watch,
    loops_fail,
    loops_stall,
)
from decisions.diagnosis.detect.cluster_autoscaler.health.halted import cluster_unhealthy
from decisions.diagnosis.detect.cluster_autoscaler.health.skew import version_skew
from decisions.diagnosis.detection import Detection

__all__ = ["autoscaler_fault", "version_skew"]

_FAULTS = (access_denied, bad_flag, autoscaler_down, loops_fail, loops_stall, cluster_unhealthy, no_node_groups)


def autoscaler_fault(context: AnalysisContext) -> Detection | None:
    """The fault, if there is one, holds for every pod that needs a new node."""
    frame, autoscaler = context.partial.frame, context.partial.autoscaler
    fault = next(filter(None, (find(frame, autoscaler) for find in _FAULTS)), None)
    if fault and fault.cause is Cause.AUTOSCALER_DOWN and is_replaced_by_karpenter(frame, autoscaler):
        return None
    return fault or (cannot_watch(autoscaler) if frame.is_partial else None)
