"""No new node would be beside the pods that this one needs."""

from decisions.diagnosis.causes.pod_affinity_unmet import PodAffinityUnmet
from decisions.diagnosis.causes.shared.no_fit import as_preferred
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.terms import Term


def pod_affinity_unmet(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.AFFINITY), failed.trial
    if not failures or not isinstance(term := failures[0].subject, Term):
        return None
    domains = sorted(failed.context.simulation.snapshot.topology.selected((term.selection,), term.key).counts)
    unbound = (pod.pod_template for pod in failed.context.cluster.unbound_pods)
    others = (template for template in unbound if template.labels != trial.pod_template.labels)
    has_key = term.key in trial.template.labels
    is_early = not domains and has_key and any(map(term.selection.selects, others))
    found = PodAffinityUnmet(
        on=failed.on,
        certainty=Certainty.POSSIBLE if is_early else Certainty.LIKELY,
        term=term,
        domains=tuple(domains),
        nodes=tuple(domain for domain in domains if domain in failed.context.hostnames),
        lacks_key=not has_key,
        others_pending=is_early,
    )
    return Obstacle(found, trial.after(found.with_affinity(as_preferred)))
