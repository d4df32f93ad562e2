"""What kube-scheduler's filters do in each Kubernetes version."""


class SchedulerFeatures:
    """Those of Kubernetes 1.`minor`, with the feature gates at their defaults."""

    def __init__(self, minor: int) -> None:
        self.namespace_selector = minor >= 22  # affinity terms can select namespaces
        self.spread_counts_eligible_nodes = minor >= 24  # spread counts pods on eligible nodes alone
        self.spread_policies = minor >= 26  # node affinity and taint policies are read
        self.spread_min_domains = minor >= 27  # minDomains and matchLabelKeys are read
        self.empty_spread_selector_counts_none = minor >= 27  # an empty spread selector counts no pods
        self.read_write_once_pod = minor >= 27  # ReadWriteOncePod is enforced
        self.skips_zero_requests = minor >= 28  # a zero request passes on an overcommitted node
        self.knows_sidecars = minor >= 28  # a sidecar is recognised, and refused until they count
        self.sidecars_count = minor >= 29  # sidecars add to a pod's request
        self.volume_zone_fallback = minor >= 29  # a volume's beta zone label matches a node's stable one
        self.affinity_label_keys = minor >= 31  # affinity terms read matchLabelKeys
        self.in_place_resize = minor >= 33  # a pod that is being resized counts with its status's resources
        self.sidecar_ports = minor >= 34  # sidecars hold host ports
        self.pod_level_resources = minor >= 34  # pod-level requests replace the containers'
        self.restrictions_find_missing_claim = minor >= 36  # VolumeRestrictions is the first to miss a claim
