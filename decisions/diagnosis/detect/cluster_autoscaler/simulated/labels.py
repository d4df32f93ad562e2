"""Which node labels a failure is about."""

from collections.abc import Iterable, Iterator

from decisions.cluster import names
from decisions.cluster.selectors import NodeSelector
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import Trial
from decisions.scheduler.filters.failure import Constraint, Failure
from decisions.scheduler.filters.node_affinity import selector_of

_KEYED = (
    Constraint.SPREAD_KEY,
    Constraint.SPREAD_SKEW,
    Constraint.AFFINITY,
    Constraint.ANTI_AFFINITY,
    Constraint.EXISTING_ANTI_AFFINITY,
)
_COMMON_ENDINGS = ("/os", "/arch", "/zone", "/region")


def label_keys(failures: Iterable[Failure]) -> set[str]:
    keys: set[str] = set()
    for failure in failures:
        if isinstance(failure.subject, NodeSelector):
            terms = failure.subject.node_selector_terms
            keys.update(requirement.key for term in terms for requirement in term.match_expressions)
        elif failure.rule in _KEYED:
            keys.add(failure.key)
    return keys


def singles_out(trial: Trial) -> bool:
    """Whether the pod selects the group by more than its platform and zone, or tolerates one of its taints by name."""
    template, selector = trial.template, selector_of(trial.spec)
    if selector and selector.matches("", template.labels):
        asked = (entry for term in selector.node_selector_terms for entry in term.match_expressions)
        if any(entry.operator in ("In", "Exists") and not entry.key.endswith(_COMMON_ENDINGS) for entry in asked):
            return True
    tolerated = {toleration.key for toleration in trial.spec.tolerations}
    return any(taint.repels and taint.key in tolerated for taint in template.node.spec.taints)


def templates_of(groups: Iterable[NodeGroup]) -> Iterator[NodeTemplate]:
    """Each that the autoscaler may use."""
    for group in groups:
        if group.template and group.managed is not False:
            yield from (group.template, *group.variants)


def zones_named(failures: Iterable[Failure]) -> list[str]:
    """The zones that the failed selectors and volumes ask for."""
    selectors = [failure.subject for failure in failures if isinstance(failure.subject, NodeSelector)]
    return sorted(
        {
            zone
            for selector in selectors
            for term in selector.node_selector_terms
            for requirement in term.match_expressions
            if requirement.key in names.ZONE_KEYS and requirement.operator == "In"
            for zone in requirement.values
        }
    )
