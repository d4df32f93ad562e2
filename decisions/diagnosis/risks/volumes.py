"""Pods that their volumes tie to a zone or a node."""

from decisions.cluster.names import ZONE_KEYS
from decisions.cluster.pods import PodTemplate
from decisions.cluster.state import ClusterState
from decisions.cluster.storage import PersistentVolume
from decisions.scheduler.filters.claims import claims_of, volume_of


def is_zonal(template: PodTemplate, cluster: ClusterState) -> bool:
    """Whether a volume keeps it in one zone. A local volume does, and a regional disk does not."""
    for volume in _volumes(template, cluster):
        zones = {zone for key in ZONE_KEYS if key in volume.labels for zone in volume.labels[key].split("__")}
        reach = _reach(volume)
        zones |= {zone for key, values in reach.items() if _is_zone_key(key) for zone in values}
        if len(zones) == 1 or _is_one_node(reach):
            return True
    return False


def is_local(template: PodTemplate, cluster: ClusterState) -> bool:
    return any(_is_one_node(_reach(volume)) for volume in _volumes(template, cluster))


def _volumes(template: PodTemplate, cluster: ClusterState) -> list[PersistentVolume]:
    return [volume for claim in claims_of(template, cluster) if (volume := volume_of(claim, cluster))]


def _reach(volume: PersistentVolume) -> dict[str, set[str]]:
    required, reach = volume.spec.node_affinity.required, dict[str, set[str]]()
    for term in required.node_selector_terms if required else ():
        for rule in (*term.match_expressions, *term.match_fields):
            if rule.operator == "In":
                reach.setdefault(rule.key, set()).update(filter(None, rule.values))
    return reach


def _is_zone_key(key: str) -> bool:
    return key in ZONE_KEYS or key.endswith("/zone")


def _is_one_node(reach: dict[str, set[str]]) -> bool:
    """Each local storage driver has its own label for the node's name."""
    return any(key.lower().endswith(("hostname", "node", "nodename", "nodeid", "metadata.name")) for key in reach)
