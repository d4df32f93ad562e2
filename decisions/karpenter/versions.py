"""Everything that differs between Karpenter versions, in one table."""

import re
from datetime import timedelta
from typing import NamedTuple

OLDEST_MINOR, NEWEST_MINOR = 0, 14
REGISTRATION_TIMEOUT = timedelta(minutes=15)
"""Karpenter deletes a NodeClaim whose node has not joined by then."""
_VERSION = re.compile(r"v?([01])\.(\d{1,3})(?:\.(\d{1,3}))?(?:[-+].*)?", re.ASCII)


class KarpenterVersion(NamedTuple):
    major: int
    minor: int
    patch: int | None

    def __str__(self) -> str:
        return ".".join(str(part) for part in self if part is not None)


def parse_karpenter_version(text: str) -> KarpenterVersion | None:
    """None for a tag such as `latest`, a commit or a vendor's own numbering."""
    match = _VERSION.fullmatch(text)
    return KarpenterVersion(int(match[1]), int(match[2]), int(match[3]) if match[3] else None) if match else None


class KarpenterFeatures:
    """What Karpenter 1.`minor` does."""

    def __init__(self, minor: int = NEWEST_MINOR) -> None:
        self.minor = minor = min(max(minor, OLDEST_MINOR), NEWEST_MINOR)
        self.version = f"1.{minor}"
        self.learns_memory = minor >= 1  # from the real nodes of a type
        self.spread_policies = minor >= 3  # spread reads matchLabelKeys and the two node policies
        self.daemonset_ports = minor >= 4  # DaemonSets' host ports count
        self.has_preference_policy = minor >= 4
        self.has_min_values_policy = minor >= 6
        self.refuses_resource_claims = minor >= 7
        self.restricts_kubernetes_labels = minor <= 8  # a pod may not select most keys under kubernetes.io
        self.volumes_join_node_affinity = minor <= 8  # so that a volume's zone also limits a spread's domains
        self.node_limit = minor >= 11  # limits.nodes is tested
        self.several_pdbs_block = minor >= 7  # a pod that two PodDisruptionBudgets select keeps its node
        self.costless_pods_are_empty = minor >= 14  # a node is empty when evicting its pods costs nothing
        self.wait_shields_destinations = minor >= 14  # a node within consolidateAfter takes no consolidated pods
        self.timed_do_not_disrupt = minor >= 12
        self.tries_every_volume_term = minor >= 13
        self.overhead_by_instance_type = minor >= 14  # a DaemonSet is charged only to the types that it can run on


def features_of(version: KarpenterVersion | None) -> KarpenterFeatures:
    """Those of the nearest version that is modelled."""
    if version is None:
        return KarpenterFeatures()
    return KarpenterFeatures(version.minor if version.major else OLDEST_MINOR)
