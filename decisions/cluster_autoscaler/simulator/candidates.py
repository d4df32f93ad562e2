"""Which pending pods the autoscaler considers, and how it groups them."""

from collections.abc import Iterable
from datetime import timedelta

from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.state import ClusterState
from decisions.cluster.times import parse_duration
from decisions.cluster_autoscaler.flags import Flags
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.versions import Behaviour, Change


class PodRules:
    def __init__(self, cluster: ClusterState, flags: Flags, behaviour: Behaviour) -> None:
        self._cluster = cluster
        self._behaviour = behaviour
        self.cutoff = flags.integer("expendable-pods-priority-cutoff")
        self._delay = max(flags.duration("new-pod-scale-up-delay"), timedelta())
        self._bypassed = flags.items("bypassed-scheduler-names") if Change.BYPASSED_SCHEDULERS in behaviour else ()
        self._allowed = flags.items("allowed-scheduler-names") if Change.ALLOWED_SCHEDULERS in behaviour else ()
        self._keeps_never_preempt = (
            Change.NEVER_PREEMPT_KEPT in behaviour and Change.NEVER_PREEMPT_EXPENDABLE_AGAIN not in behaviour
        )

    def priority(self, pod_template: PodTemplate) -> int | None:
        """A manifest names its class; the API server fills in the number."""
        named = self._cluster.priority_classes.get(pod_template.spec.priority_class_name)
        return named.value if pod_template.spec.priority is None and named else pod_template.spec.priority

    def is_expendable(self, pod_template: PodTemplate) -> bool:
        priority = self.priority(pod_template)
        if priority is None or (self._keeps_never_preempt and pod_template.spec.preemption_policy == "Never"):
            return False
        return priority < self.cutoff

    def is_seen_as_unschedulable(self, pod: Pod) -> bool:
        scheduler = pod.pod_template.spec.scheduler_name
        if pod.node_name or (self._allowed and scheduler not in self._allowed):
            return False
        if pod.deleted and Change.IGNORES_TERMINATING_PODS in self._behaviour:
            return False
        is_unprocessed = pod.scheduled is None or (pod.scheduled.status == "False" and not pod.scheduled.reason)
        return pod.is_unschedulable or (is_unprocessed and scheduler in self._bypassed)

    def awaits_preemption(self, pod: Pod) -> bool:
        counts_anyway = Change.ANY_NOMINATION_COUNTS in self._behaviour
        return bool(pod.nominated_node) and (counts_anyway or pod.nominated_node in self._cluster.nodes)

    def delay(self, pod_template: PodTemplate) -> timedelta:
        """How old a pod must be."""
        annotation = pod_template.annotations.scale_up_delay
        own = parse_duration(annotation) if annotation and Change.POD_DELAY_ANNOTATION in self._behaviour else None
        return max(self._delay, own) if own else self._delay


def batches_of(pods: Iterable[Pod]) -> list[Batch]:
    """Highest priority first, which is the order in which they are offered the room that exists."""
    counts: dict[tuple[PodTemplate, bool], int] = {}
    for pod in pods:
        key = pod.pod_template, pod.identity is not None or pod.pod_template.owner is None
        counts[key] = counts.get(key, 0) + 1
    batches = [Batch(pod_template, count, alone) for (pod_template, alone), count in counts.items()]
    return sorted(batches, key=lambda batch: -(batch.pod_template.spec.priority or 0))
