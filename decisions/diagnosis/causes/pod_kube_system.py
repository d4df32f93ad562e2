from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class PodKubeSystem(Detection, frozen=True, kw_only=True):
    cause = Cause.POD_KUBE_SYSTEM
    docs = Docs(
        meaning="A kube-system pod has no disruption budget.",
        confirm="`kubectl -n kube-system get pdb` has none for it.",
        fix="Give it one.",
    )
