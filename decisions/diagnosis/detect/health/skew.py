"""The autoscaler simulates with the scheduler code of its own minor version, which should be the cluster's."""

from decisions.cluster_autoscaler.observed import ObservedAutoscaler, kubelet_version
from decisions.cluster_autoscaler.versions import parse_version
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting

_KUBELETS_MAY_LAG = 3


def version_skew(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    own, server = autoscaler.version, parse_version(frame.server_version or "")
    cluster = server or kubelet_version(frame.cluster)
    # Before 1.12 the autoscaler had a numbering of its own.
    if own is None or cluster is None or own[:2] < (1, 12) or own[:2] == cluster[:2] or autoscaler.installation.hidden:
        return None
    if server is None and 0 < own.minor - cluster.minor <= _KUBELETS_MAY_LAG:
        return None
    minor = f"{cluster.major}.{cluster.minor}"
    what = "the cluster is" if server else "its newest kubelet is"
    wanted = (
        f"{minor}, the cluster's version" if server else "the minor version that `kubectl version` gives the server"
    )
    return Unconverted(
        cause=Cause.VERSION_SKEW,
        certainty=Certainty.CONFIRMED if server else Certainty.LIKELY,
        subject="autoscaler",
        summary=f"The autoscaler is {own} but {what} {minor}. It simulates with the scheduler of "
        f"{own.major}.{own.minor}, so it may judge pods differently from the real one.",
        evidence=(Evidence(source="cluster", text=f"autoscaler {own}; {'server' if server else 'kubelet'} {cluster}"),),
        fixes=(Fix(summary=f"Run the autoscaler's latest patch release of {wanted}, with that release's RBAC rules."),),
        waiting=Waiting(helps=False, summary="The versions stay apart until one is changed."),
    )
