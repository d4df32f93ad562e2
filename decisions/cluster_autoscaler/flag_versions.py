"""The flags that a fix may advise, and the first version that has each. An unknown flag stops the autoscaler."""

from decisions.cluster_autoscaler.versions import OLDEST, Version

_IN_EVERY_VERSION = (
    *("balance-similar-node-groups", "balancing-ignore-label", "ignore-taint", "expendable-pods-priority-cutoff"),
    *("nodes", "node-group-auto-discovery", "max-nodes-total", "cores-total", "memory-total", "gpu-total"),
    *("max-node-provision-time", "max-total-unready-percentage", "ok-total-unready-count", "scale-up-from-zero"),
    *("new-pod-scale-up-delay", "scan-interval", "expander", "min-replica-count", "scale-down-enabled"),
    *("scale-down-utilization-threshold", "scale-down-unneeded-time", "scale-down-delay-after-add"),
    *("skip-nodes-with-system-pods", "skip-nodes-with-local-storage", "write-status-configmap", "cloud-provider"),
)
FIRST_VERSIONS = dict.fromkeys(_IN_EVERY_VERSION, OLDEST) | {
    "feature-gates": Version(1, 22, 3),
    "max-nodes-per-scaleup": Version(1, 24, 1),
    "balancing-label": Version(1, 25, 0),
    "enforce-node-group-min-size": Version(1, 26, 0),
    "scale-down-unready-enabled": Version(1, 27, 0),
    "skip-nodes-with-custom-controller-pods": Version(1, 27, 0),
    "startup-taint": Version(1, 29, 0),
    "status-taint": Version(1, 29, 0),
    "scale-down-delay-type-local": Version(1, 29, 2),
    "enable-provisioning-requests": Version(1, 30, 0),
    "enable-dynamic-resource-allocation": Version(1, 32, 0),
    "blocking-system-pod-distruption-timeout": Version(1, 33, 0),
    "allowed-scheduler-names": Version(1, 35, 0),
}


def has_flag(name: str, version: Version | None) -> bool | None:
    """None when that depends on a version that is not known."""
    if FIRST_VERSIONS[name] == OLDEST:
        return True
    return None if version is None else version >= FIRST_VERSIONS[name]
