from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class NoRoomElsewhere(Detection, frozen=True, kw_only=True):
    cause = Cause.NO_ROOM_ELSEWHERE
    docs = Docs(
        meaning="One of its pods fits on no other node.",
        confirm="The log says that it found no place for the pod.",
        fix="Lower that pod's requests, or loosen its placement rules.",
    )
