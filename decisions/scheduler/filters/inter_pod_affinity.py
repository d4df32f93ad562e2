"""Required pod affinity and anti-affinity, the pod's own and that of the pods already placed."""

from collections.abc import Sequence

from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot
from decisions.scheduler.terms import Term, resolve

PLUGIN = "InterPodAffinity"


def affinity_of(pod_info: PodInfo, snapshot: Snapshot) -> list[Term]:
    pod_template = pod_info.pod_template
    terms = pod_template.spec.affinity.pod_affinity.required
    return [resolve(term, pod_template, snapshot.cluster, snapshot.features) for term in terms]


def repulsions(pod_info: PodInfo, snapshot: Snapshot) -> list[tuple[dict[str, int], Failure]]:
    """For each anti-affinity term that concerns the pod: the domains that it rules out, and the failure."""
    topology = snapshot.topology
    own = [
        (
            topology.selected((term.selection,), term.key).counts,
            _failure(
                Constraint.ANTI_AFFINITY, f"avoids {term.selection} in the same {term.key}, and one is there", term
            ),
        )
        for term in pod_info.anti_affinity
    ]
    return own + [
        (
            counter.counts,
            _failure(Constraint.EXISTING_ANTI_AFFINITY, f"a pod in the same {term.key} avoids {term.selection}", term),
        )
        for term, counter in topology.repelling(pod_info)
    ]


def attractions(pod_info: PodInfo, snapshot: Snapshot) -> list[tuple[dict[str, int], Failure]]:
    """For each affinity term: the domains that meet it, and the failure elsewhere."""
    if not pod_info.pod_template.spec.affinity.pod_affinity.required:
        return []
    wanted = affinity_of(pod_info, snapshot)
    selections = tuple(term.selection for term in wanted)
    return [
        (
            snapshot.topology.selected(selections, term.key).counts,
            _failure(Constraint.AFFINITY, f"needs {term.selection} in the same {term.key}, and none is there", term),
        )
        for term in wanted
    ]


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    wanted, ruled_out = attractions(pod_info, snapshot), repulsions(pod_info, snapshot)
    if not (wanted or ruled_out):
        return None
    selects_itself = all(term.selection.selects(pod_info.pod_template) for term in affinity_of(pod_info, snapshot))

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        labels = node_info.labels
        failures = [failure for counts, failure in ruled_out if labels.get(failure.key) in counts]
        if not wanted:
            return failures
        # The first pod of a set that wants to stay together may go anywhere that has the keys.
        is_first = selects_itself and not any(counts for counts, _ in wanted)
        return [
            failure
            for counts, failure in wanted
            if failure.key not in labels or not (is_first or labels[failure.key] in counts)
        ] + failures

    return check


def _failure(rule: Constraint, detail: str, term: Term) -> Failure:
    return Failure(PLUGIN, rule, detail, term.key, term)
