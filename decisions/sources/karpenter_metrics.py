"""The few of Karpenter's metrics that are kept. Its histograms alone run to megabytes."""

import re

_CATALOGUE = "cloudprovider_instance_type_(?:offering_available|offering_price_estimate|cpu_cores|memory_bytes)"
_IN_USE = (
    f"{_CATALOGUE}|build_info|cluster_state_(?:synced|unsynced_time_seconds)|cloudprovider_errors_total"
    "|scheduler_(?:unschedulable|ignored)_pods_count|nodeclaims_(?:created|disrupted)_total"
    "|nodepools_(?:limit|usage|allowed_disruptions|nodes_consuming_budgets)"
    "|voluntary_disruption_(?:decisions_total|eligible_nodes|consolidation_timeouts_total)"
)
HEADER = "# HELP karpenter_ Only the families that Whyscale uses are kept.\n"


def metrics_in_use(text: str | None) -> str | None:
    return _only(_IN_USE, text)


def catalogue_metrics(text: str | None) -> str | None:
    """Those of instance types and offerings, which seldom change."""
    return _only(_CATALOGUE, text)


def _only(families: str, text: str | None) -> str | None:
    samples = re.findall(rf"\n(karpenter_(?:{families})[{{ ][^\r\n]*)", f"\n{text or ''}")
    return HEADER + "\n".join(samples) + "\n" if samples else None
