"""Every cause code. A code is part of the contract: it is never renamed or reused."""

from enum import StrEnum
from typing import Literal

AutoscalerKind = Literal["cluster-autoscaler", "karpenter"]
AUTOSCALER_NAMES: dict[str, str] = {"cluster-autoscaler": "Cluster Autoscaler", "karpenter": "Karpenter"}


class Section(StrEnum):
    NOT_A_CANDIDATE = "The pod is not a candidate"
    AUTOSCALER = "The autoscaler cannot act"
    CANNOT_GROW = "A group would fit, but cannot grow"
    NODE_NEVER_COMES = "The autoscaler waits for a node that will not come"
    NO_TEMPLATE = "No template fits"
    OTHERWISE = "Otherwise"
    FINDING = "Findings about a group or a scale-up"
    NODE = "Why a node stays"


class Cause(StrEnum):
    """In the order in which causes are tried. `label` is a short heading for people."""

    label: str
    section: Section

    def __new__(cls, code: str, label: str = "", section: Section = Section.OTHERWISE) -> "Cause":
        cause = str.__new__(cls, code)
        cause._value_, cause.label, cause.section = code, label, section
        return cause

    def label_for(self, autoscaler: str) -> str:
        """In the terms of that kind of autoscaler. For a total over both kinds, join them with a space."""
        if "karpenter" not in autoscaler or self not in _KARPENTER_LABELS:
            return self.label
        alone, with_both = _KARPENTER_LABELS[self]
        return alone if autoscaler == "karpenter" else with_both

    NOT_UNSCHEDULABLE = "not-unschedulable", "Pending for another reason", Section.NOT_A_CANDIDATE
    DAEMONSET_POD = "daemonset-pod", "DaemonSet pod on a full node", Section.NOT_A_CANDIDATE
    POD_UNSUPPORTED = "pod-unsupported", "Karpenter ignores the pod", Section.NOT_A_CANDIDATE
    LOW_PRIORITY = "low-priority", "Priority too low for a scale-up", Section.NOT_A_CANDIDATE
    TOO_NEW = "too-new", "Too new for a scale-up", Section.NOT_A_CANDIDATE
    AWAITING_PREEMPTION = "awaiting-preemption", "Waiting for preemption", Section.NOT_A_CANDIDATE
    AUTOSCALER_DOWN = "autoscaler-down", "The autoscaler is down", Section.AUTOSCALER
    AUTOSCALER_ERROR = "autoscaler-error", "The autoscaler's loops fail", Section.AUTOSCALER
    CLUSTER_UNHEALTHY = "cluster-unhealthy", "Too many unready nodes", Section.AUTOSCALER
    NO_NODE_GROUPS = "no-node-groups", "The autoscaler has no groups", Section.AUTOSCALER
    GROUP_NOT_DISCOVERED = "group-not-discovered", "The group is not managed", Section.AUTOSCALER
    CLOUD_ACCESS_DENIED = "cloud-access-denied", "The cloud refuses access", Section.AUTOSCALER
    AUTOSCALER_NOT_SYNCED = "autoscaler-not-synced", "One NodeClaim halts Karpenter", Section.AUTOSCALER
    MAX_SIZE_REACHED = "max-size-reached", "Group at its maximum", Section.CANNOT_GROW
    CLUSTER_LIMIT_REACHED = "cluster-limit-reached", "Cluster at its limit", Section.CANNOT_GROW
    CLOUD_CAPACITY = "cloud-capacity", "The cloud has no capacity", Section.CANNOT_GROW
    CLOUD_QUOTA = "cloud-quota", "A cloud quota ran out", Section.CANNOT_GROW
    CLOUD_ERROR = "cloud-error", "The cloud failed", Section.CANNOT_GROW
    NODES_NOT_JOINING = "nodes-not-joining", "Nodes do not join", Section.CANNOT_GROW
    PROVIDER_ID_MISMATCH = "provider-id-mismatch", "Wrong provider id", Section.CANNOT_GROW
    GROUP_BACKOFF = "group-backoff", "Group in backoff", Section.CANNOT_GROW
    NODE_CLASS_NOT_READY = "node-class-not-ready", "The node class is not ready", Section.CANNOT_GROW
    NODE_POOL_INVALID = "node-pool-invalid", "The NodePool is invalid", Section.CANNOT_GROW
    NODE_NOT_INITIALIZED = "node-not-initialized", "The node does not finish starting", Section.NODE_NEVER_COMES
    WEIGHTED_CAPACITY = "weighted-capacity", "Target counts weights", Section.NODE_NEVER_COMES
    PHANTOM_NODE = "phantom-node", "A node that never comes", Section.NODE_NEVER_COMES
    TEMPLATE_TOO_GENEROUS = "template-too-generous", "Template too generous", Section.NODE_NEVER_COMES
    DAEMONSET_OVERHEAD = "daemonset-overhead", "DaemonSets take the room", Section.NO_TEMPLATE
    POD_TOO_LARGE = "pod-too-large", "No node has what it asks for", Section.NO_TEMPLATE
    TEMPLATE_MISSING_LABEL = "template-missing-label", "Template lacks a label", Section.NO_TEMPLATE
    TEMPLATE_MISSING_RESOURCE = "template-missing-resource", "Template lacks a resource", Section.NO_TEMPLATE
    STALE_TEMPLATE = "stale-template", "Stale template", Section.NO_TEMPLATE
    NO_MATCHING_GROUP = "no-matching-group", "No group matches", Section.NO_TEMPLATE
    NO_MATCHING_INSTANCE_TYPE = "no-matching-instance-type", "No instance type matches", Section.NO_TEMPLATE
    MIN_VALUES_UNMET = "min-values-unmet", "Too few instance types", Section.NO_TEMPLATE
    UNTOLERATED_TAINT = "untolerated-taint", "Taint not tolerated", Section.NO_TEMPLATE
    MULTI_ZONE_GROUP = "multi-zone-group", "Group simulated in one zone", Section.NO_TEMPLATE
    ANTI_AFFINITY_DAEMONSET = "anti-affinity-daemonset", "Anti-affinity to a DaemonSet", Section.NO_TEMPLATE
    ANTI_AFFINITY_COPIED_LABEL = "anti-affinity-copied-label", "Copied per-node label", Section.NO_TEMPLATE
    ANTI_AFFINITY_UNMET = "anti-affinity-unmet", "Every domain is taken", Section.NO_TEMPLATE
    POD_AFFINITY_UNMET = "pod-affinity-unmet", "Pod affinity cannot be met", Section.NO_TEMPLATE
    TOPOLOGY_SPREAD_UNMET = "topology-spread-unmet", "Topology spread cannot be met", Section.NO_TEMPLATE
    SPREAD_FOREIGN_DOMAIN = "spread-foreign-domain", "Spread counts a domain out of reach", Section.NO_TEMPLATE
    VOLUME_ZONE = "volume-zone", "No group in the volume's zone", Section.NO_TEMPLATE
    VOLUME_UNBOUND = "volume-unbound", "Volume missing or unbound", Section.NO_TEMPLATE
    HOST_PORT_CONFLICT = "host-port-conflict", "Host port taken", Section.NO_TEMPLATE
    CLAIM_UNMET = "claim-unmet", "No node has the claimed devices", Section.NO_TEMPLATE
    PROVISIONING_REQUEST_UNMET = "provisioning-request-unmet", "ProvisioningRequest not met", Section.NO_TEMPLATE
    SCALE_UP_IN_PROGRESS = "scale-up-in-progress", "A node is on its way", Section.OTHERWISE
    AUTOSCALER_DISAGREES = "autoscaler-disagrees", "Fits a group, but gets no node", Section.OTHERWISE
    SCHEDULER_DISAGREES = "scheduler-disagrees", "Seems to fit a node, but is not scheduled", Section.OTHERWISE
    UNKNOWN = "unknown", "Not enough evidence", Section.OTHERWISE
    OVER_PROVISIONING = "over-provisioning", "Far more nodes than needed", Section.FINDING
    SLOW_SCALE_UP = "slow-scale-up", "Scale-up in many small steps", Section.FINDING
    ZONE_IMBALANCE = "zone-imbalance", "Zones out of balance", Section.FINDING
    GROUPS_NOT_SIMILAR = "groups-not-similar", "Sibling groups are not balanced", Section.FINDING
    MIXED_INSTANCE_SIZES = "mixed-instance-sizes", "Mixed sizes in one group", Section.FINDING
    FLAPPING = "flapping", "Group grows and shrinks", Section.FINDING
    STARTUP_NOT_DECLARED = "startup-not-declared", "Nodes report Ready too early", Section.FINDING
    CAPACITY_FALLBACK = "capacity-fallback", "Fell back to a costlier offering", Section.FINDING
    CLOUD_TERMINATED_NODE = "cloud-terminated-node", "The cloud removed a node", Section.FINDING
    VERSION_SKEW = "version-skew", "Autoscaler version skew", Section.FINDING
    BELOW_MINIMUM = "below-minimum", "Group below its minimum", Section.FINDING
    CONSOLIDATION_CHURN = "consolidation-churn", "Nodes replaced again and again", Section.FINDING
    FORCED_DISRUPTION = "forced-disruption", "Protected pods removed by force", Section.FINDING
    MASS_DRIFT = "mass-drift", "Many nodes replaced for one change", Section.FINDING
    NOT_AUTOSCALED = "not-autoscaled", "In no managed group", Section.NODE
    MIN_SIZE_REACHED = "min-size-reached", "Group at its minimum", Section.NODE
    SCALE_DOWN_DISABLED = "scale-down-disabled", "Scale-down disabled", Section.NODE
    UTILIZATION_HIGH = "utilization-high", "In use", Section.NODE
    POD_NOT_REPLICATED = "pod-not-replicated", "A pod has no controller", Section.NODE
    POD_LOCAL_STORAGE = "pod-local-storage", "A pod has local storage", Section.NODE
    POD_KUBE_SYSTEM = "pod-kube-system", "A kube-system pod has no budget", Section.NODE
    POD_NOT_SAFE_TO_EVICT = "pod-not-safe-to-evict", "A pod is not safe to evict", Section.NODE
    POD_DISRUPTION_BUDGET = "pod-disruption-budget", "A PodDisruptionBudget blocks eviction", Section.NODE
    NO_ROOM_ELSEWHERE = "no-room-elsewhere", "No room elsewhere", Section.NODE
    SCALE_DOWN_PENDING = "scale-down-pending", "Waiting for its timer", Section.NODE
    SCALE_DOWN_STARVED = "scale-down-starved", "Its timer keeps restarting", Section.NODE
    SCALE_DOWN_FAILED = "scale-down-failed", "Removal failed", Section.NODE
    NODE_DISRUPTION_BUDGET = "node-disruption-budget", "The NodePool's disruption budget", Section.NODE
    NO_CHEAPER_NODE = "no-cheaper-node", "No cheaper node would do", Section.NODE
    SPOT_TO_SPOT_BLOCKED = "spot-to-spot-blocked", "Spot cannot replace spot", Section.NODE
    POD_PREFERENCE = "pod-preference", "A pod's preference blocks the move", Section.NODE
    SAVING_TOO_SMALL = "saving-too-small", "The saving is too small", Section.NODE


_KARPENTER_LABELS = {
    Cause.AUTOSCALER_DOWN: ("Karpenter is down", "An autoscaler is down"),
    Cause.AUTOSCALER_ERROR: ("Karpenter is failing", "An autoscaler is failing"),
    Cause.NO_NODE_GROUPS: ("There is no NodePool", "An autoscaler has no group or NodePool"),
    Cause.MAX_SIZE_REACHED: ("NodePool at its limit", "Group or NodePool at its limit"),
    Cause.NO_MATCHING_GROUP: ("No NodePool matches", "No group or NodePool matches"),
    Cause.VOLUME_ZONE: ("No NodePool in the volume's zone", "No group or NodePool in the volume's zone"),
    Cause.AUTOSCALER_DISAGREES: ("Fits a NodePool, but gets no node", "Fits a group or NodePool, but gets no node"),
    Cause.NOT_AUTOSCALED: ("In no NodePool", "In no managed group or NodePool"),
    Cause.MIN_SIZE_REACHED: ("NodePool at its fixed size", "Group or NodePool at its minimum"),
    Cause.SCALE_DOWN_DISABLED: ("Disruption disabled", "Scale-down or disruption disabled"),
}
"""The label for Karpenter alone, and the one that holds for both autoscalers."""


class Certainty(StrEnum):
    CONFIRMED = "confirmed"
    """Direct evidence, or the autoscaler and the re-run agree."""
    LIKELY = "likely"
    """Only one of those two sources supports it."""
    POSSIBLE = "possible"
    """It rests on an assumption, which the summary states."""

    def at_most(self, limit: "Certainty") -> "Certainty":
        return max(self, limit, key=list(Certainty).index)


# Waiting that the cluster's owner chose, or that ends by itself. It needs no person.
EXPECTED_WAITS = frozenset(
    {Cause.SCALE_UP_IN_PROGRESS, Cause.TOO_NEW, Cause.AWAITING_PREEMPTION, Cause.LOW_PRIORITY, Cause.NOT_UNSCHEDULABLE}
)

# Findings whose subject is the workload of a burst of scale-ups.
BURST_CAUSES = (Cause.OVER_PROVISIONING, Cause.SLOW_SCALE_UP)
