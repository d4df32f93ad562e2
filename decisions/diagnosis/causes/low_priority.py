from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class LowPriority(Detection, frozen=True, kw_only=True):
    cause = Cause.LOW_PRIORITY
    docs = Docs(
        meaning="Its priority is below `--expendable-pods-priority-cutoff`.",
        confirm="Compare `spec.priority` with the flag, which is -10 by default.",
        fix="Raise its priority class, if it should get nodes.",
    )
