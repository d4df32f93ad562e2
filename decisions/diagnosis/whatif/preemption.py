"""The room that kube-scheduler makes for a pod, by evicting pods of lower priority."""

from decisions.cluster.pods import Pod, PodTemplate
from decisions.diagnosis.whatif.placement import Placement, by_template
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot


def preempt(placement: Placement) -> list[Pod]:
    """Binds the waiting pods that can preempt, and returns them. What becomes of their victims is left out."""
    replicas, snapshot = by_template(placement.candidates()), placement.context.simulation.snapshot
    if not replicas:
        return []
    lowest = min((_priority(one) for one in snapshot.cluster.pod_templates if _can_yield(one)), default=0)
    able = [one for one in replicas if _priority(one) > lowest and one.spec.preemption_policy != "Never"]
    node_infos, bound = placement.open_nodes() if able else [], []
    for template in sorted(able, key=_priority, reverse=True):
        pods, before = replicas[template], None
        # A node that a spread constraint refuses may pass in the next round.
        while pods and len(pods) != before:
            before = len(pods)
            for node_info in node_infos:
                while pods and _makes_room(template, node_info, snapshot):
                    bound.append(pods.pop())
                    placement.bind(bound[-1], node_info)
    return bound


def _makes_room(template: PodTemplate, node_info: NodeInfo, snapshot: Snapshot) -> bool:
    """Places one pod there if evictions allow it, the lowest priority first."""
    fit = fit_of(template, snapshot)
    lower = (one for one in node_info.residents if _priority(one.pod_template) < _priority(template))
    victims = sorted(
        (one for one in lower if _can_yield(one.pod_template)), key=lambda one: _priority(one.pod_template)
    )
    evicted: list[PodInfo] = []
    queue = [one for one in reversed(victims) for _ in range(node_info.residents[one])]
    while not fit.passes(node_info):
        if not queue:
            for victim in evicted:
                snapshot.place(victim, node_info)
            return False
        evicted.append(queue.pop())
        snapshot.place(evicted[-1], node_info, -1)
    snapshot.place(fit.pod_info, node_info)
    return True


def _priority(template: PodTemplate) -> int:
    return template.spec.priority or 0


def _can_yield(template: PodTemplate) -> bool:
    return not (template.is_daemon or template.is_mirror)
