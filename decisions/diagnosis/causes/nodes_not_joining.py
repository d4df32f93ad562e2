from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class NodesNotJoining(Detection, frozen=True, kw_only=True):
    cause = Cause.NODES_NOT_JOINING
    docs = Docs(
        meaning="Instances start, but do not register or become ready.",
        confirm="Scale-ups time out, and unregistered instances are deleted.",
        fix="Read a new instance's boot log. Check its image, user data, role and route to the API.",
    )
