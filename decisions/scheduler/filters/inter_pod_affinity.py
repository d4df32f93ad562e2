"""Required pod affinity and anti-affinity, the pod's own and that of the pods already placed."""

from collections.abc import Sequence

from decisions.scheduler.filters.failure import Check, Failure, Rule
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.snapshot import Snapshot
from decisions.scheduler.terms import Term, resolve

PLUGIN = "InterPodAffinity"


def affinity_of(demand: Demand, snapshot: Snapshot) -> list[Term]:
    shape = demand.shape
    terms = shape.spec.affinity.pod_affinity.required
    return [resolve(term, shape, snapshot.cluster, snapshot.behaviour) for term in terms]


def repulsions(demand: Demand, snapshot: Snapshot) -> list[tuple[dict[str, int], Failure]]:
    """For each anti-affinity term that concerns the pod: the domains that it rules out, and the failure."""
    tallies = snapshot.tallies
    own = [
        (
            tallies.selected((term.selection,), term.key).counts,
            _failure(Rule.ANTI_AFFINITY, f"avoids {term.selection} in the same {term.key}, and one is there", term),
        )
        for term in demand.anti_affinity
    ]
    return own + [
        (
            tally.counts,
            _failure(Rule.EXISTING_ANTI_AFFINITY, f"a pod in the same {term.key} avoids {term.selection}", term),
        )
        for term, tally in tallies.repelling(demand)
    ]


def prepare(demand: Demand, snapshot: Snapshot) -> Check | None:
    wanted = affinity_of(demand, snapshot)
    selections = tuple(term.selection for term in wanted)
    attractions = [
        (
            snapshot.tallies.selected(selections, term.key).counts,
            _failure(Rule.AFFINITY, f"needs {term.selection} in the same {term.key}, and none is there", term),
        )
        for term in wanted
    ]
    selects_itself = all(selection.selects(demand.shape) for selection in selections)
    ruled_out = repulsions(demand, snapshot)

    def check(host: Host) -> Sequence[Failure]:
        labels = host.labels
        failures = [failure for counts, failure in ruled_out if labels.get(failure.key) in counts]
        if not attractions:
            return failures
        # The first pod of a set that wants to stay together may go anywhere that has the keys.
        is_first = selects_itself and not any(counts for counts, _ in attractions)
        return [
            failure
            for counts, failure in attractions
            if failure.key not in labels or not (is_first or labels[failure.key] in counts)
        ] + failures

    return check if attractions or ruled_out else None


def _failure(rule: Rule, detail: str, term: Term) -> Failure:
    return Failure(PLUGIN, rule, detail, term.key, term)
