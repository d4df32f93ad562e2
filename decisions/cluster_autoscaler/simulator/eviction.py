"""Which pods keep their node from being drained."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.times import duration_of
from decisions.cluster_autoscaler.messages.types import Block
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.versions import Change

_BUILT_IN_CONTROLLERS = ("ReplicaSet", "ReplicationController", "Job", "StatefulSet")
_OVERDUE = timedelta(seconds=30)


class Blockage(NamedTuple):
    block: Block
    pod: Pod
    detail: str = ""
    """The volume, the budget or the controller."""


class EvictionRules:
    """Budgets are spent as nodes are drained, so that two nodes cannot count on one disruption."""

    def __init__(self, simulation: SimulatedCluster, now: datetime | None) -> None:
        self._simulation, self._flags, self._behaviour, self._now = (
            simulation,
            simulation.flags,
            simulation.behaviour,
            now,
        )
        self._budgets_of = simulation.snapshot.cache.budget_finder(simulation.cluster)
        self._allowed = {
            (budget.namespace, budget.name): budget.status.disruptions_allowed for budget in simulation.cluster.budgets
        }
        self._closed = {key for key, allowed in self._allowed.items() if allowed is not None and allowed < 1}
        self._known: dict[PodTemplate, tuple[list[tuple[Block, str]], list[str]]] = {}
        self._skips_system = self._flags.enabled("skip-nodes-with-system-pods")
        self._skips_storage = self._flags.enabled("skip-nodes-with-local-storage")
        self._skips_custom = self._flags.enabled("skip-nodes-with-custom-controller-pods")
        self._fewest_replicas = self._flags.integer("min-replica-count")

    def blockages(self, pods: Iterable[Pod]) -> list[Blockage]:
        """The first rule that each blocking pod breaks."""
        found = []
        for pod in pods:
            blocks, budgets = self._known.get(pod.pod_template) or self._learn(pod.pod_template)
            if not (blocks or budgets) or self._is_overdue(pod):
                continue
            # An old kube-system pod is drainable, which ends the rules: the later ones are not looked at.
            if blocks and self._has_aged_out(blocks[0][0], pod):
                continue
            holding = [Blockage(block, pod, detail) for block, detail in blocks]
            holding += [
                Blockage(Block.DISRUPTION_BUDGET, pod, name)
                for name in budgets
                if (allowed := self._allowed[pod.namespace, name]) is not None and allowed < 1
            ]
            found += holding[:1]
        return found

    def lasting_blockages(self, pods: Iterable[Pod]) -> Iterator[Blockage]:
        """Every rule that each pod breaks. A budget that allows any disruption only sets the pace."""
        for pod in pods:
            blocks, budgets = self._known.get(pod.pod_template) or self._learn(pod.pod_template)
            if not (blocks or budgets) or self._is_overdue(pod) or (blocks and self._has_aged_out(blocks[0][0], pod)):
                continue
            yield from (Blockage(block, pod, detail) for block, detail in blocks)
            closed = (name for name in budgets if (pod.namespace, name) in self._closed)
            yield from (Blockage(Block.DISRUPTION_BUDGET, pod, name) for name in closed)

    def spend_budgets(self, pods: Iterable[Pod]) -> None:
        for pod in pods if self._allowed else ():
            for name in self._known[pod.pod_template][1]:
                if (allowed := self._allowed[pod.namespace, name]) is not None:
                    self._allowed[pod.namespace, name] = allowed - 1

    def _learn(self, pod_template: PodTemplate) -> tuple[list[tuple[Block, str]], list[str]]:
        stays_put = pod_template.is_daemon or pod_template.is_mirror
        budgets = [] if stays_put else self._budgets_of(pod_template)
        blocks = [] if stays_put else self._controller_blocks(pod_template)
        if not stays_put and pod_template.annotations.safe_to_evict != "true":
            blocks += self._own_blocks(pod_template, bool(budgets))
        known = self._known[pod_template] = blocks, budgets
        return known

    def _controller_blocks(self, pod_template: PodTemplate) -> list[tuple[Block, str]]:
        owner, cluster = pod_template.owner, self._simulation.cluster
        if owner is None or not self._skips_custom or owner.kind not in cluster.listed:
            return []
        controller = cluster.controllers.get((owner.kind, pod_template.namespace, owner.name))
        if controller is None:
            return [(Block.CONTROLLER_MISSING, f"{owner.kind} {owner.name}")]
        replicas = controller.spec.replicas
        too_few = owner.kind.startswith("Replica") and replicas is not None and replicas < self._fewest_replicas
        return [(Block.MIN_REPLICAS, f"{owner.kind} {owner.name}")] if too_few else []

    def _own_blocks(self, pod_template: PodTemplate, has_budget: bool) -> list[tuple[Block, str]]:
        blocks, owner, setting = [], pod_template.owner, pod_template.annotations.safe_to_evict
        if setting == "on-completion" and Change.ON_COMPLETION_PODS in self._behaviour:
            return [(Block.NOT_SAFE_TO_EVICT, setting)]
        if owner is None or (self._skips_custom and owner.kind not in _BUILT_IN_CONTROLLERS):
            blocks.append((Block.NOT_REPLICATED, owner.kind if owner else ""))
        if pod_template.namespace == "kube-system" and self._skips_system and not has_budget:
            blocks.append((Block.KUBE_SYSTEM, ""))
        if setting == "false":
            blocks.append((Block.NOT_SAFE_TO_EVICT, setting))
        if self._skips_storage and pod_template.spec.volumes and (volumes := self._local_volumes(pod_template)):
            blocks.append((Block.LOCAL_STORAGE, ",".join(volumes)))
        return blocks

    def _local_volumes(self, pod_template: PodTemplate) -> list[str]:
        annotated = pod_template.annotations.safe_to_evict_local_volumes.split(",")
        exempt = annotated if Change.LOCAL_VOLUME_ANNOTATION in self._behaviour else []
        movable_medium = "Memory" if Change.MEMORY_EMPTY_DIR_MOVES in self._behaviour else None
        return [
            volume.name
            for volume in pod_template.spec.volumes
            if (volume.host_path or (volume.empty_dir and volume.empty_dir.medium != movable_medium))
            and volume.name not in exempt
        ]

    def _is_overdue(self, pod: Pod) -> bool:
        if not (pod.deleted and self._now):
            return False
        return self._now - pod.deleted > duration_of(pod.pod_template.spec.termination_grace_period_seconds) + _OVERDUE

    def _has_aged_out(self, block: Block, pod: Pod) -> bool:
        if block is not Block.KUBE_SYSTEM or Change.SYSTEM_PODS_TIME_OUT not in self._behaviour:
            return False
        timeout = self._flags.duration("blocking-system-pod-distruption-timeout")
        return bool(pod.created and self._now and self._now - pod.created > timeout)
