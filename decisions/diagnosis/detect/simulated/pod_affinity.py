"""No new node would be beside the pods that this one needs."""

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.podspec import PodAffinity, WeightedTerm
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import domain_noun
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.words import listed
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.terms import Term


def pod_affinity_unmet(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.AFFINITY), failed.trial
    if not failures or not isinstance(term := failures[0].subject, Term):
        return None
    own, noun = trial.spec.affinity.pod_affinity, domain_noun(term.key)
    domains = sorted(failed.context.simulation.snapshot.topology.selected((term.selection,), term.key).counts)
    preferred = _with(trial, PodAffinity((), own.preferred + tuple(WeightedTerm(100, entry) for entry in own.required)))
    proposals = [Proposal("Make that affinity preferred, if the pods can work apart.", preferred)]
    waiting = (
        pod.pod_template
        for pod in failed.context.cluster.unbound_pods
        if pod.pod_template.labels != trial.pod_template.labels
    )
    is_early = not domains and term.key in trial.template.labels and any(map(term.selection.selects, waiting))
    if not domains:
        summary = f"It must share a {noun} with {term.selection}, and no such pod runs."
        if term.key not in trial.template.labels:
            summary = f"It must share a {noun} with {term.selection}, but new nodes have no such label."
        fix = f"Start the {term.selection}, or correct the term's selector."
        if is_early:
            summary = f"It must share a {noun} with {term.selection}, which have no node yet."
            fix = f"See what holds up the {term.selection}. It can follow only once they have a node."
        proposals.insert(0, Proposal(fix, when="now"))
    elif term.key == names.HOSTNAME:
        summary = (
            f"It must share a node with {term.selection}. Their nodes have no room for it, and a new node "
            "has none of them."
        )
        zonal = tuple(
            replace(entry, topology_key=names.ZONE) if entry.topology_key == term.key else entry
            for entry in own.required
        )
        proposals += [
            Proposal("Or ask for the same zone instead of the same node.", _with(trial, replace(own, required=zonal))),
            Proposal(f"Move other pods off {listed(domains)} to make room beside them.", when="now"),
        ]
    else:
        summary = (
            f"It must share a {noun} with {term.selection}. They run in {listed(domains)}, where no group "
            "that it can use adds nodes."
        )
        beside = trial.in_new_group(trial.template.with_labels({term.key: domains[0]}))
        proposals.insert(0, Proposal(f"Add a group like {trial.group.name} in {domains[0]}.", beside))
    return Obstacle(Cause.POD_AFFINITY_UNMET, summary, preferred, tuple(proposals), assumed=is_early)


def _with(trial: Trial, affinity: PodAffinity) -> Trial:
    return trial.with_spec(affinity=replace(trial.spec.affinity, pod_affinity=affinity))
