"""A hard spread constraint cannot hold on any new node."""

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.podspec import SpreadConstraint
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import domain_noun, in_zone
from decisions.diagnosis.detect.simulated.multi_zone import zone_suspects
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.words import counted, listed
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.pod_topology_spread import spreads_of


def spread_unmet(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.SPREAD_KEY, Constraint.SPREAD_SKEW), failed.trial
    if not failures or not isinstance(constraint := failures[0].subject, SpreadConstraint):
        return None
    key, snapshot = constraint.topology_key, failed.context.simulation.snapshot
    soft = _changed(trial, [failure.subject for failure in failures], when_unsatisfiable="ScheduleAnyway")
    proposals = [Proposal("Set whenUnsatisfiable to ScheduleAnyway, if an uneven spread will do.", soft)]
    if failures[0].rule is Constraint.SPREAD_KEY:
        summary = f"It must spread over {key}, and the new nodes of the groups that it can use have no such label."
        labelled = trial.with_template(trial.template.with_labels({key: "new-domain"}))
        proposals.insert(0, Proposal(f"Give the nodes of {trial.group.name} a {key} label.", labelled))
        return Obstacle(Cause.TOPOLOGY_SPREAD_UNMET, summary, soft, tuple(proposals))
    spread = next(spread for spread in spreads_of(trial.pod_template, snapshot) if spread.constraint == constraint)
    fewest = spread.emptiest()
    emptiest = sorted(domain for domain in spread.domains if spread.counts.get(domain, 0) == fewest)
    if emptiest:
        summary = (
            f"With maxSkew {constraint.max_skew} on {key}, its next pod must go to {listed(emptiest)}, with "
            f"{counted(fewest, 'such pod')} now. No group that it can use adds nodes there."
        )
    else:
        summary = f"Its minDomains asks for {spread.min_domains} values of {key}, and there are {len(spread.domains)}."
    domain = emptiest[0] if emptiest else "new-domain"
    where = emptiest[0] if emptiest else f"a {domain_noun(key)} that is not in use yet"
    template = in_zone(trial.template, domain) if key in names.ZONE_KEYS else trial.template.with_labels({key: domain})
    proposals.insert(0, Proposal(f"Add a group like {trial.group.name} in {where}.", trial.in_new_group(template)))
    honouring = _changed(trial, [constraint], node_taints_policy="Honor")
    if snapshot.features.spread_policies and not failed.after(honouring).of(Constraint.SPREAD_SKEW):
        summary += " That domain counts although the pod tolerates none of its nodes."
        proposals.insert(0, Proposal("Set nodeTaintsPolicy to Honor, so that tainted nodes do not count.", honouring))
    return Obstacle(Cause.TOPOLOGY_SPREAD_UNMET, summary, soft, tuple(proposals), suspects=zone_suspects(failed))


def _changed(trial: Trial, which: list[object], **fields: str) -> Trial:
    constraints = trial.spec.topology_spread_constraints
    return trial.with_spec(
        topology_spread_constraints=tuple(
            replace(entry, **fields) if entry in which else entry for entry in constraints
        )
    )
