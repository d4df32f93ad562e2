from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class PodLocalStorage(Detection, frozen=True, kw_only=True):
    cause = Cause.POD_LOCAL_STORAGE
    docs = Docs(
        meaning="A pod uses `emptyDir` or `hostPath`.",
        confirm="See the pod's volumes.",
        fix="Annotate it `safe-to-evict-local-volumes`, if the data may be lost.",
    )
