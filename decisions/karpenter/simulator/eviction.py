"""Which pods Karpenter would move, and which it may not evict."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from decisions.cluster.controllers import PodDisruptionBudget
from decisions.cluster.karpenter import DISRUPTED_TAINT
from decisions.cluster.nodes import Taint
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.state import ClusterState
from decisions.cluster.times import parse_duration
from decisions.karpenter.disruption_checks import Check, DisruptionBlock
from decisions.karpenter.versions import KarpenterFeatures

_DISRUPTED = Taint(DISRUPTED_TAINT, effect="NoSchedule")


def would_move(template: PodTemplate) -> bool:
    kind = template.owner.kind if template.owner else ""
    return kind not in ("DaemonSet", "Node") and (not template.terminating or kind == "StatefulSet")


def eviction_cost(template: PodTemplate) -> float:
    """Without the pod-deletion-cost annotation, which is not read."""
    return min(max(1 + (template.spec.priority or 0) / 2**25, 0), 10)


class Evictions:
    def __init__(self, cluster: ClusterState, features: KarpenterFeatures, now: datetime | None) -> None:
        self._features, self._now = features, now
        self._by_label: defaultdict[tuple[str, ...], list[PodDisruptionBudget]] = defaultdict(list)
        for budget in cluster.budgets:
            if selector := budget.spec.selector:
                self._by_label[budget.namespace, *min(selector.match_labels.items(), default=())].append(budget)
        self._covering: dict[PodTemplate, list[PodDisruptionBudget]] = {}

    def by_annotation(self, pods: Sequence[Pod]) -> DisruptionBlock | None:
        ends: dict[str, datetime | None] = {}
        for pod in pods:
            if not (value := pod.pod_template.annotations.do_not_disrupt) or pod.pod_template.terminating:
                continue
            duration = parse_duration(value) if self._features.timed_do_not_disrupt else None
            started = (pod.scheduled and pod.scheduled.last_transition_time) or pod.created
            end = started + duration if started and duration else None
            if value == "true" or (duration and not (end and self._now and end <= self._now)):
                ends[pod.key] = end
        if not ends:
            return None
        until = None if None in ends.values() else max(filter(None, ends.values()))
        return DisruptionBlock(
            Check.POD_ANNOTATION, tuple(sorted(ends, key=lambda key: (ends[key] is not None, key))), until=until
        )

    def by_pdb(self, pods: Sequence[Pod]) -> DisruptionBlock | None:
        holds = [hold for pod in (pods if self._by_label else ()) if (hold := self._pdb_hold(pod))]
        holds.sort(key=lambda hold: (not hold.is_sure, hold.pods))
        return holds[0]._replace(pods=tuple(hold.pods[0] for hold in holds)) if holds else None

    def budgets_of(self, template: PodTemplate) -> list[PodDisruptionBudget]:
        if template not in self._covering:
            keys = ((template.namespace, *label) for label in ((), *template.labels.items()))
            near = (budget for key in keys for budget in self._by_label.get(key, ()))
            found = [one for one in near if one.spec.selector and one.spec.selector.matches(template.labels)]
            is_exempt = found and (template.is_mirror or template.spec.tolerates(_DISRUPTED))
            self._covering[template] = [] if is_exempt else found
        return self._covering[template]

    def _pdb_hold(self, pod: Pod) -> DisruptionBlock | None:
        budgets = self.budgets_of(pod.pod_template)
        if not budgets or pod.pod_template.terminating:
            return None
        if len(budgets) > 1 and self._features.several_pdbs_block:
            return DisruptionBlock(Check.SEVERAL_PDBS, (pod.key,), tuple(sorted(budget.name for budget in budgets)))
        for budget in budgets:
            status, lets_unready_go = budget.status, budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
            is_unready = pod.phase == "Pending" or status.current_healthy == 0
            if status.disruptions_allowed == 0 and not (lets_unready_go and is_unready):
                all_ready = status.current_healthy is not None and status.current_healthy == status.expected_pods
                return DisruptionBlock(Check.PDB, (pod.key,), (budget.name,), is_sure=all_ready or not lets_unready_go)
        return None
