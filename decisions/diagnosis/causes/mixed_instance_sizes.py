from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class MixedInstanceSizes(Detection, frozen=True, kw_only=True):
    cause = Cause.MIXED_INSTANCE_SIZES
    docs = Docs(
        meaning="The nodes of one group differ in CPU or memory, so the estimate depends on which one is the sample.",
        confirm="`kubectl get nodes -L node.kubernetes.io/instance-type`.",
        fix="Keep one size in each group. Several instance types of that size are fine.",
    )
