"""The node selector or affinity matches no group."""

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.selectors import NodeSelector
from decisions.diagnosis.causes.no_matching_group import NoMatchingGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.cluster_autoscaler.simulated.labels import templates_of
from decisions.diagnosis.detect.cluster_autoscaler.simulated.multi_zone import zone_suspects
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.node_affinity import unmet

# A group whose label the pod all but names is nearer than one that has nothing in common with it.
_UNRELATED = 0.01


def no_matching_group(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.SELECTOR), failed.trial
    if not failures or not isinstance(selector := failures[0].subject, NodeSelector):
        return None
    missing = unmet(selector, "", trial.template.labels | {names.HOSTNAME: ""})
    found = NoMatchingGroup(on=failed.on, missing=missing)
    if found.names_a_node:
        return Obstacle(found, trial.after(found.loosened))
    groups = [group for group in failed.context.simulation.groups.values() if group.managed is not False]
    # A group at zero whose launch settings were not read may well give its nodes the label.
    unread = any(group.cloud and not group.nodes and not group.cloud.has_launch_settings for group in groups)
    found = replace(
        found,
        has_other_labels=len(selector.node_selector_terms[0].match_expressions) > len(missing),
        values=tuple(sorted({template.labels.get(missing[0].key, "") for template in templates_of(groups)} - {""})),
        nearest_value=trial.template.labels.get(missing[0].key),
        suspects=(Cause.TEMPLATE_MISSING_LABEL, *zone_suspects(failed)) if unread else zone_suspects(failed),
    )
    if corrected := found.corrected:
        return Obstacle(found, trial.after(corrected))
    return Obstacle(found, trial.after(found.labelled), _UNRELATED)
