"""The autoscaler simulates with the scheduler code of its own minor version, which should be the cluster's."""

from decisions.cluster_autoscaler.observed import ObservedAutoscaler, kubelet_version
from decisions.cluster_autoscaler.versions import parse_version
from decisions.diagnosis.causes.version_skew import KUBELETS_MAY_LAG, Versions, VersionSkew
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame


def version_skew(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    own, server = autoscaler.version, parse_version(frame.server_version or "")
    cluster = server or kubelet_version(frame.cluster)
    # Before 1.12 the autoscaler had a numbering of its own.
    if own is None or cluster is None or own[:2] < (1, 12) or own[:2] == cluster[:2] or autoscaler.installation.hidden:
        return None
    if server is None and 0 < own.minor - cluster.minor <= KUBELETS_MAY_LAG:
        return None
    return VersionSkew(
        certainty=Certainty.CONFIRMED if server else Certainty.LIKELY,
        evidence=(Versions(own, cluster, is_from_kubelet=server is None),),
        autoscaler=own,
        cluster=cluster,
        is_from_kubelet=server is None,
    )
