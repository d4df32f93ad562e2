"""The autoscaler's state, as an Analysis shows it."""

from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.analysis import Autoscaler, AutoscalerState
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.health.down import (
    autoscaler_down,
    is_looping,
    is_replaced_by_karpenter,
)
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.wording.verdicts import summary_of

_STATES: dict[Cause, AutoscalerState] = {Cause.AUTOSCALER_DOWN: "down", Cause.CLUSTER_UNHEALTHY: "halted"}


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


def _without_fault(context: AnalysisContext) -> tuple[AutoscalerState, str]:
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
