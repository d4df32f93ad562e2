"""Everything that differs between Karpenter versions, in one table."""

OLDEST_MINOR, NEWEST_MINOR = 0, 14
ASSUMED_MINOR = 13
"""The version that the re-run was compared with."""


class KarpenterFeatures:
    """What Karpenter 1.`minor` does."""

    def __init__(self, minor: int = ASSUMED_MINOR) -> None:
        self.minor = minor = min(max(minor, OLDEST_MINOR), NEWEST_MINOR)
        self.spread_policies = minor >= 3  # spread reads matchLabelKeys and the two node policies
        self.daemonset_ports = minor >= 4  # DaemonSets' host ports count
        self.refuses_resource_claims = minor >= 7
        self.most_instance_types = 600 if minor >= 7 else 60  # in one NodeClaim
        self.launch_timeout_minutes = 5 if minor >= 7 else 15
        self.restricts_kubernetes_labels = minor <= 8  # a pod may not select most keys under kubernetes.io
        self.volumes_join_node_affinity = minor <= 8  # so that a volume's zone also limits a spread's domains
        self.node_limit = minor >= 11  # limits.nodes is tested
        self.timed_do_not_disrupt = minor >= 12
        self.tries_every_volume_term = minor >= 13
        self.overhead_by_instance_type = minor >= 14  # a DaemonSet is charged only to the types that it can run on
