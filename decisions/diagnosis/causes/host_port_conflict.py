from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class HostPortConflict(Detection, frozen=True, kw_only=True):
    cause = Cause.HOST_PORT_CONFLICT
    docs = Docs(
        meaning="A DaemonSet pod holds its host port on every node.",
        confirm="Compare the `hostPort` of both.",
        fix="Drop or change one of the ports.",
    )
