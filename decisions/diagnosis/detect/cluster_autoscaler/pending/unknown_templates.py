"""Finds the autoscaler's reasons that belong to groups whose template is unknown."""

from collections import Counter
from collections.abc import Sequence

from decisions.cluster.names import GPU
from decisions.cluster.nodes import Taint
from decisions.cluster_autoscaler.messages.types import Reason, Skip
from decisions.cluster_autoscaler.simulator.limits import node_limit
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.causes.cluster_limit_reached import ClusterLimit, ClusterLimitReached, limit_flags
from decisions.diagnosis.causes.shared.caveats import OnlyUnknownTemplatesLeft
from decisions.diagnosis.causes.shared.no_fit import Tested
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.causes.template_missing_resource import TemplateMissingResource
from decisions.diagnosis.causes.untolerated_taint import UntoleratedTaint
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.placement import taints_in
from decisions.diagnosis.detection import Detection
from decisions.scheduler.filters.node_affinity import selector_of

_FROM_THE_INSTANCE_TYPE = ("cpu", "memory", "pods", GPU)
_FILTERS_TO_THE_SELECTOR = (None, "NodeUnschedulable", "TaintToleration", "NodeAffinity")


def leftover_reasons(pod_group: PodGroup) -> list[Reason]:
    """The reasons that no known group accounts for. Each group gives one: its first failed filter, or a skip."""
    known: Counter[object] = Counter()
    for name, failures in pod_group.grid.items():
        if pod_group.blocked[name] is Cause.CLUSTER_LIMIT_REACHED:
            known[Skip.CLUSTER_LIMIT] += 1
        elif failures and pod_group.blocked[name] is None:
            known[failures[0].plugin] += 1
    reasons = pod_group.recent.decline.reasons if pod_group.recent.decline else ()
    return [reason for reason in reasons if (reason.count or 1) > known[reason.plugin or reason.skip]]


def rules_out_unseen(pod_group: PodGroup, unseen: Sequence[NodeGroup]) -> bool:
    """Whether the autoscaler refused each of these groups for a taint that marks it as meant for other pods."""
    if any(pod_group.blocked.get(group.name) for group in unseen):
        return False
    known = Counter(
        failures[0].plugin for name, failures in pod_group.grid.items() if failures and not pod_group.blocked[name]
    )
    reasons = pod_group.recent.decline.reasons if pod_group.recent.decline else ()
    tainted = sum(reason.count or 1 for reason in reasons if reason.plugin == "TaintToleration")
    has_own = any(_is_own_taint(reason, pod_group, unseen) for reason in reasons)
    return tainted - known["TaintToleration"] >= len(unseen) and not has_own


def lacking_resource(pod_group: PodGroup, unseen: Sequence[NodeGroup]) -> Detection | None:
    """A group with no known template passed the pod's selector, and lacks what a template from zero often lacks."""
    requests = pod_group.context.simulation.snapshot.pod_info(pod_group.pod_template).requests
    short = {reason.text.rpartition("Insufficient ")[2] for reason in leftover_reasons(pod_group)} & requests.keys()
    at_zero = [group.name for group in unseen if not group.size and not pod_group.blocked.get(group.name)]
    if not at_zero or not short or not short.isdisjoint(_FROM_THE_INSTANCE_TYPE):
        return None
    resource = min(short)
    named = [name for name in at_zero if any(word in name for word in _words_asked_for(pod_group))]
    groups = tuple(named or at_zero)
    return TemplateMissingResource(
        on=Tested(groups),
        subject=groups[0] if len(groups) == 1 else "",
        certainty=Certainty.POSSIBLE,
        suspects=(Cause.POD_TOO_LARGE,),
        shortage=Shortage(resource, requests[resource], None),
        least=requests[resource],
    )


def passes_the_selector(pod_group: PodGroup) -> bool:
    """Whether such a group failed a filter that comes after the node selector."""
    return any(reason.plugin not in _FILTERS_TO_THE_SELECTOR for reason in leftover_reasons(pod_group))


def held_by_unseen(pod_group: PodGroup, unseen: Sequence[NodeGroup]) -> Detection | None:
    """For pods that no known group is made for."""
    reasons = leftover_reasons(pod_group)
    limit = node_limit(pod_group.context.simulation)
    caveat = OnlyUnknownTemplatesLeft(tuple(group.name for group in unseen))
    if limit and not limit.nodes_left:
        return ClusterLimitReached(limit=ClusterLimit(*limit)).qualified(caveat, Certainty.POSSIBLE)
    if limited := [reason.text for reason in reasons if reason.skip is Skip.CLUSTER_LIMIT]:
        return ClusterLimitReached(flags=limit_flags(limited)).qualified(caveat, Certainty.POSSIBLE)
    if reason := next((reason for reason in reasons if _is_own_taint(reason, pod_group, unseen)), None):
        taints = tuple(Taint(key, value, "") for key, value in taints_in([reason.text]).items())
        return UntoleratedTaint(
            on=Tested(caveat.groups), certainty=Certainty.POSSIBLE, taints=taints, caveats=(caveat,)
        )
    return None


def _is_own_taint(reason: Reason, pod_group: PodGroup, unseen: Sequence[NodeGroup]) -> bool:
    """Taints are tested first, so one counts only if it or its group name has a value that the pod asks for."""
    if reason.plugin != "TaintToleration":
        return False
    said = " ".join([reason.text.partition("taint")[2], *(group.name for group in unseen)])
    return any(word in said for word in _words_asked_for(pod_group))


def _words_asked_for(pod_group: PodGroup) -> list[str]:
    selector = selector_of(pod_group.pod_template.spec)
    terms = selector.node_selector_terms if selector else ()
    words = [value for term in terms for entry in term.match_expressions for value in entry.values]
    requests = pod_group.context.simulation.snapshot.pod_info(pod_group.pod_template).requests
    words += [name.rpartition("/")[2] for name, amount in requests.items() if amount and "/" in name]
    return [word for word in words if word not in ("", "true", "linux")]
