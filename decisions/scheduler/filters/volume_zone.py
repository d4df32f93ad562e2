"""A volume's zone and region labels must include the node's."""

from collections.abc import Sequence

from decisions.cluster.names import BETA_REGION, BETA_ZONE, REGION, ZONE
from decisions.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirement
from decisions.scheduler.filters.claims import claims_of, volume_of
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

_STABLE_KEYS = {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    falls_back = snapshot.features.volume_zone_fallback
    needs = [
        (claim.name, Requirement(key, "In", tuple(value.split("__"))))
        for claim in claims_of(pod_info.pod_template, snapshot.cluster)
        if (volume := volume_of(claim, snapshot.cluster))
        for key, value in volume.labels.items()
        if key in _STABLE_KEYS
    ]

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        labels = node_info.labels
        if _STABLE_KEYS.keys().isdisjoint(labels):
            return ()
        failures = []
        for claim, need in needs:
            value = labels.get(need.key, labels.get(_STABLE_KEYS[need.key]) if falls_back else None)
            if value not in need.values:
                detail = f"claim {claim} needs {need}, node has {value or 'no such label'}"
                reach = NodeSelector((NodeSelectorTerm((need,)),))
                failures.append(Failure("VolumeZone", Constraint.VOLUME_TOPOLOGY, detail, claim, reach))
        return failures

    return check if needs else None
