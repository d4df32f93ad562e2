"""The node selector or affinity matches no group."""

import re
from difflib import SequenceMatcher

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.podspec import NodeAffinity
from decisions.cluster.selectors import NodeSelector, Requirement, Requirements, describe
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import templates_of
from decisions.diagnosis.detect.simulated.multi_zone import zone_suspects
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.words import listed
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.node_affinity import unmet

_ALIKE = 0.8
_UNRELATED = 0.01
_WELL_KNOWN_KEYS = ("/arch", "/os", "/zone", "/region", "/instance-type")


def no_matching_group(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.SELECTOR), failed.trial
    if not failures or not isinstance(selector := failures[0].subject, NodeSelector):
        return None
    missing = unmet(selector, "", trial.template.labels | {names.HOSTNAME: ""})
    loose = _without(trial, missing)
    drop = Proposal(
        f"Remove {describe(missing) if missing else 'that rule'} from the pod, if it can run on {trial.group.name}.",
        loose,
    )
    if not missing or any(requirement.key in (names.HOSTNAME, "metadata.name") for requirement in missing):
        summary = f"Its node affinity ({str(selector) or 'empty'}) can match no new node, whatever the group."
        fixes = (drop, Proposal("Or make room on the node that it names.", when="now"))
        return Obstacle(Cause.NO_MATCHING_GROUP, summary, loose, fixes)
    groups = [group for group in failed.context.simulation.groups.values() if group.managed is not False]
    values = sorted({template.labels.get(missing[0].key, "") for template in templates_of(groups)} - {""})
    summary = f"It needs a node with {describe(missing)}, and no group offers one"
    others = len(selector.node_selector_terms[0].match_expressions) > len(missing)
    summary += " along with its other labels." if others else "."
    summary += f" The groups set {missing[0].key} to {listed(values)}." if values else ""
    labelled = trial.in_new_group(trial.template.with_labels({entry.key: _satisfying(entry) for entry in missing}))
    add = Proposal(f"Add a group like {trial.group.name} whose nodes have {describe(missing)}.", labelled)
    # A group at zero whose launch settings were not read may well give its nodes the label.
    unread = any(group.cloud and not group.nodes and not group.cloud.has_launch_settings for group in groups)
    suspects = (Cause.TEMPLATE_MISSING_LABEL,) * unread + zone_suspects(failed)
    if respelt := _respelt(trial, missing):
        return Obstacle(Cause.NO_MATCHING_GROUP, summary, respelt.trial or loose, (respelt, add), 0, suspects=suspects)
    # A group that the pod all but names is nearer than one that it has nothing in common with.
    return Obstacle(Cause.NO_MATCHING_GROUP, summary, labelled, (add, drop), _UNRELATED, suspects=suspects)


def _respelt(trial: Trial, missing: Requirements) -> Proposal | None:
    """For a node selector whose one unmet value looks like a slip for this group's."""
    key, labels = missing[0].key, trial.template.labels
    asked, offered = trial.spec.node_selector.get(key), labels.get(key)
    if len(missing) > 1 or asked is None or offered is None or key.endswith(_WELL_KNOWN_KEYS):
        return None
    # Values that differ in a number, such as pool1 and pool2, name different things.
    has_other_number = re.sub(r"\D", "", asked) != re.sub(r"\D", "", offered)
    if has_other_number or SequenceMatcher(None, asked.lower(), offered.lower()).ratio() < _ALIKE:
        return None
    corrected = trial.with_spec(node_selector=trial.spec.node_selector | {key: offered})
    return Proposal(f"Change {key}={asked} to {key}={offered} in its node selector, if that is a slip.", corrected)


def _satisfying(requirement: Requirement) -> str | None:
    first = requirement.values[0] if requirement.values else "true"
    match requirement.operator:
        case "Gt" | "Lt" if first.lstrip("-").isdecimal():
            return str(int(first) + (1 if requirement.operator == "Gt" else -1))
        case "NotIn" | "DoesNotExist":
            return None
    return first


def _without(trial: Trial, missing: Requirements) -> Trial:
    spec = trial.spec
    plain = {key: value for key, value in spec.node_selector.items() if Requirement(key, "In", (value,)) not in missing}
    terms = [
        replace(
            term,
            match_expressions=tuple(entry for entry in term.match_expressions if entry not in missing),
            match_fields=tuple(entry for entry in term.match_fields if entry not in missing),
        )
        for term in (spec.affinity.node_affinity.required or NodeSelector()).node_selector_terms
    ]
    # An empty term matches nothing, so a term that lost its last requirement takes the whole rule with it.
    keeps_rule = terms and all(term.match_expressions or term.match_fields for term in terms)
    rule = NodeAffinity(NodeSelector(tuple(terms)) if keeps_rule else None)
    return trial.with_spec(node_selector=plain, affinity=replace(spec.affinity, node_affinity=rule))
