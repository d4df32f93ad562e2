"""New nodes turn Ready before pods can use them, so a second node is ordered."""

from collections.abc import Sequence

from decisions.diagnosis.causes.startup_not_declared import StartupNotDeclared
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp


def startup_not_declared(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> Detection | None:
    step = next((step for step in burst if step.lag), None)
    if step is None or step.lag is None:
        return None
    return StartupNotDeclared(
        certainty=Certainty.LIKELY if step.lag.taint or step.lag.resource else Certainty.POSSIBLE,
        subject=step.lag.group,
        at=step.at,
        nodes=step.report.requested,
        taint=step.lag.taint,
        resource=step.lag.resource,
        workloads=step.report.workloads,
        evidence=(*burst[0].report.evidence[:1], *step.report.evidence[:1]),
    )
