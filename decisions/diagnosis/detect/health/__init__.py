"""Whether the autoscaler can act at all, from what it and the cloud say. None of it needs nodes or pods."""

from typing import Literal

from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.analysis import Autoscaler
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.health.discovery import no_node_groups
from decisions.diagnosis.detect.health.down import autoscaler_down, is_looping, is_replaced_by_karpenter
from decisions.diagnosis.detect.health.failing import access_denied, bad_flag, loops_fail, loops_stall
from decisions.diagnosis.detect.health.gaps import autoscaler_gaps
from decisions.diagnosis.detect.health.halted import cluster_unhealthy
from decisions.diagnosis.detect.health.skew import version_skew
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Verdict
from decisions.diagnosis.words import clock_time

__all__ = ["autoscaler_gaps", "autoscaler_health", "version_skew"]

_State = Literal["running", "down", "failing", "halted", "hidden", "unknown"]

_FAULTS = (access_denied, bad_flag, autoscaler_down, loops_fail, loops_stall, cluster_unhealthy, no_node_groups)
_STATES: dict[Cause, _State] = {Cause.AUTOSCALER_DOWN: "down", Cause.CLUSTER_UNHEALTHY: "halted"}


def autoscaler_health(frame: Frame, autoscaler: ObservedAutoscaler) -> tuple[Autoscaler, Verdict | None]:
    """The verdict, if there is one, holds for every pod that needs a new node."""
    verdict = next(filter(None, (find(frame, autoscaler) for find in _FAULTS)), None)
    if verdict and verdict.cause is Cause.AUTOSCALER_DOWN and is_replaced_by_karpenter(frame, autoscaler):
        state, summary = _STATES[verdict.cause], "No autoscaler runs, and Karpenter provides nodes here."
        verdict = None
    elif verdict:
        state, summary = _STATES.get(verdict.cause, "failing"), verdict.summary
    else:
        state, summary = _without_fault(frame, autoscaler)
    pod = autoscaler.installation.leader or next(iter(autoscaler.installation.pods), None)
    report = Autoscaler(
        version=str(autoscaler.version) if autoscaler.version else None,
        modelled_as=str(autoscaler.behaviour.version),
        state=state,
        summary=summary,
        pod=pod.key if pod else None,
        last_loop=autoscaler.last_loop,
        flags=_flags_set(autoscaler),
    )
    return report, verdict


def _without_fault(frame: Frame, autoscaler: ObservedAutoscaler) -> tuple[_State, str]:
    installation, last = autoscaler.installation, autoscaler.last_loop
    loop = f" Its last known loop was at {clock_time(last)}." if last else ""
    if installation.hidden and installation.platform:
        return (
            "hidden",
            f"{installation.platform.upper()} runs the autoscaler, if it is switched on, out of sight.{loop}",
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
