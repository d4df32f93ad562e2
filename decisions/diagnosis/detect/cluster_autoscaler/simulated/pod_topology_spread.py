"""A hard spread constraint cannot hold on any new node."""

from msgspec.structs import replace

from decisions.cluster.podspec import SpreadConstraint
from decisions.diagnosis.causes.topology_spread_unmet import TopologySpreadUnmet
from decisions.diagnosis.detect.cluster_autoscaler.simulated.multi_zone import zone_suspects
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.pod_topology_spread import spreads_of


def spread_unmet(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.SPREAD_KEY, Constraint.SPREAD_SKEW), failed.trial
    rules = tuple(failure.subject for failure in failures if isinstance(failure.subject, SpreadConstraint))
    if not rules:
        return None
    found = TopologySpreadUnmet(on=failed.on, constraints=rules, lacks_key=failures[0].rule is Constraint.SPREAD_KEY)
    if not found.lacks_key:
        snapshot = failed.context.simulation.snapshot
        spread = next(spread for spread in spreads_of(trial.pod_template, snapshot) if spread.constraint == rules[0])
        fewest, honouring = spread.emptiest(), trial.after(found.changed(rules[:1], node_taints_policy="Honor"))
        found = replace(
            found,
            emptiest=tuple(sorted(domain for domain in spread.domains if spread.counts.get(domain, 0) == fewest)),
            fewest=fewest,
            domains=len(spread.domains),
            honouring_taints_helps=snapshot.features.spread_policies
            and not failed.after(honouring).of(Constraint.SPREAD_SKEW),
            suspects=zone_suspects(failed),
        )
    return Obstacle(found, trial.after(found.softened))
