"""Karpenter's state."""

from typing import Literal

from decisions.diagnosis.analysis import Autoscaler
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.health import activity_of
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.wording.verdicts import summary_of

_State = Literal["running", "down", "failing", "hidden", "unknown"]


def report_karpenter(context: KarpenterContext, fault: Detection | None) -> Autoscaler:
    installation, activity = context.karpenter.installation, activity_of(context)
    state: _State = "unknown"
    summary = "The evidence does not show whether Karpenter is running."
    if fault:
        state, summary = (
            "down" if fault.cause is Cause.AUTOSCALER_DOWN else "failing",
            summary_of(fault, context.wording),
        )
    elif installation.is_hidden:
        state, summary = "hidden", f"{installation.hidden} runs Karpenter on its own control plane."
    elif activity.is_recent:
        state, summary = "running", "Karpenter is running."
    pod = next(iter(installation.replicas.pods), None)
    return Autoscaler(
        kind="karpenter",
        version=str(installation.version) if installation.version else None,
        modelled_as=context.karpenter.settings.features.version,
        state=state,
        summary=summary,
        pod=pod.key if pod else None,
        last_loop=context.wording.time(activity.last_loop),
        flags=installation.given,
    )
