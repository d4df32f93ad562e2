"""Whether the autoscaler can act at all, from what it and the cloud say. None of it needs nodes or pods."""

from typing import Literal

from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.analysis import Autoscaler
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.health.discovery import no_node_groups
from decisions.diagnosis.detect.health.down import autoscaler_down, is_looping, is_replaced_by_karpenter
from decisions.diagnosis.detect.health.failing import access_denied, bad_flag, cannot_watch, loops_fail, loops_stall
from decisions.diagnosis.detect.health.halted import cluster_unhealthy
from decisions.diagnosis.detect.health.skew import version_skew
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Verdict
from decisions.diagnosis.wording import summary_of
from decisions.diagnosis.words import clock_time

__all__ = ["Frame", "Unconverted", "Verdict", "autoscaler_fault", "clock_time", "report_autoscaler", "version_skew"]

_State = Literal["running", "down", "failing", "halted", "hidden", "unknown"]

_FAULTS = (access_denied, bad_flag, autoscaler_down, loops_fail, loops_stall, cluster_unhealthy, no_node_groups)
_STATES: dict[Cause, _State] = {Cause.AUTOSCALER_DOWN: "down", Cause.CLUSTER_UNHEALTHY: "halted"}


def autoscaler_fault(context: AnalysisContext) -> Detection | None:
    """The fault, if there is one, holds for every pod that needs a new node."""
    frame, autoscaler = context.partial.frame, context.partial.autoscaler
    fault = next(filter(None, (find(frame, autoscaler) for find in _FAULTS)), None)
    if fault and fault.cause is Cause.AUTOSCALER_DOWN and is_replaced_by_karpenter(frame, autoscaler):
        return None
    return fault or (cannot_watch(autoscaler) if frame.is_partial else None)


def report_autoscaler(context: AnalysisContext, fault: Detection | None) -> Autoscaler:
    autoscaler = context.partial.autoscaler
    if fault:
        state, summary = _STATES.get(fault.cause, "failing"), summary_of(fault, context.wording)
    else:
        state, summary = _without_fault(context)
    pod = autoscaler.installation.leader or next(iter(autoscaler.installation.pods), None)
    return Autoscaler(
        version=str(autoscaler.version) if autoscaler.version else None,
        modelled_as=str(autoscaler.behaviour.version),
        state=state,
        summary=summary,
        pod=pod.key if pod else None,
        last_loop=context.wording.time(autoscaler.last_loop),
        flags=_flags_set(autoscaler),
    )


def _without_fault(context: AnalysisContext) -> tuple[_State, str]:
    frame, autoscaler = context.partial.frame, context.partial.autoscaler
    if is_replaced_by_karpenter(frame, autoscaler) and autoscaler_down(frame, autoscaler):
        return "down", "No Cluster Autoscaler runs, and Karpenter provides nodes here."
    installation, last = autoscaler.installation, context.wording.clock(autoscaler.last_loop)
    loop = f" The last known loop was at {last}." if last else ""
    if installation.hidden and installation.platform:
        return (
            "hidden",
            f"{installation.platform.upper()} runs the autoscaler, if it is enabled, on its own control plane.{loop}",
        )
    if is_looping(autoscaler):
        return "running", f"The autoscaler is running.{loop}"
    return "unknown", f"The evidence does not show whether an autoscaler is running.{loop}"


def _flags_set(autoscaler: ObservedAutoscaler) -> dict[str, str] | None:
    flags = autoscaler.flags
    if not flags.known:
        return None
    given = flags.given
    if not autoscaler.installation.flags.known:
        # The log lists every flag, set or not.
        given = {name: values for name, values in given.items() if not flags.is_default(name)}
    return {name: " ".join(values) for name, values in given.items()}
