"""New nodes turn Ready before they are of use, so a second node is ordered."""

from collections.abc import Sequence
from shlex import join

from decisions.cluster.names import GPU, GPU_KEYS
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.scale_ups.history import StartupLag, TrackedScaleUp
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, listed

_GPU_LABELS = dict(zip(("aws", "gce", "azure"), GPU_KEYS, strict=True))


def startup_not_declared(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> Detection | None:
    step, lag = next(((step, step.lag) for step in burst if step.lag), (burst[0], None))
    if lag is None:
        return None
    if lag.taint:
        state = f"while they still had the taint {lag.taint}"
    else:
        state = f"before they offered {lag.resource}" if lag.resource else "before the pods could use them"
    return Unconverted(
        cause=Cause.STARTUP_NOT_DECLARED,
        certainty=Certainty.LIKELY if lag.taint or lag.resource else Certainty.POSSIBLE,
        subject=lag.group,
        at=step.at,
        summary=f"New nodes of {lag.group} turned Ready {state}. The autoscaler took them for finished, and asked for "
        f"another {counted(step.report.requested, 'node')} for the same pods of "
        f"{listed(list(step.report.workloads), 3)}."
        + ("" if lag.taint or lag.resource else " This assumes that a taint or a driver held them back."),
        evidence=(
            *burst[0].report.evidence[:1],
            *step.report.evidence[:1],
            Evidence(source="cluster", text=f"Between the two, nodes of {lag.group} turned Ready {state}."),
        ),
        fixes=_fixes(context, lag),
        waiting=Waiting(
            helps=True, summary="The spare nodes go after the scale-down delay. The next scale-up repeats it."
        ),
    )


def _fixes(context: AnalysisContext, lag: StartupLag) -> tuple[Fix, ...]:
    flag = "--startup-taint" if Change.STARTUP_AND_STATUS_TAINTS in context.simulation.behaviour else "--ignore-taint"
    if lag.taint and context.autoscaler.installation.hidden:
        return (Fix(summary=f"Rename {lag.taint} to begin with ignore-taint.cluster-autoscaler.kubernetes.io/."),)
    if lag.taint:
        return (Fix(summary=f"Add {flag}={lag.taint} to the autoscaler, so that such a node counts as starting."),)
    if lag.resource == GPU and (label := _GPU_LABELS.get(context.simulation.provider.name or "")):
        summary = f"Give the kubelets of {lag.group} the label {label}, so that the autoscaler waits for the GPU."
        return (Fix(summary=summary),)
    return (
        Fix(summary=f"Start the nodes of {lag.group} with a taint that goes once they work, and name it in {flag}."),
        Fix(
            summary="Watch the taints of the next new node.",
            when="check",
            command=join(
                ["kubectl", "get", "nodes", "--watch", "-o", "custom-columns=:metadata.name,:spec.taints[*].key"]
            ),
        ),
    )
