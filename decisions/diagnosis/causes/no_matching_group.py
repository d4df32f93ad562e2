import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_POOL
from decisions.cluster.names import HOSTNAME
from decisions.cluster.podspec import PodSpec
from decisions.cluster.selectors import NodeSelector, Requirement, Requirements, describe
from decisions.diagnosis.causes.shared.advice import groups_check
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.causes.shared.node_pool import pool_advice, pool_check
from decisions.diagnosis.changes.actions import AddGroup, PatchPod, PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.karpenter.requirements import is_well_known

_ALIKE = 0.8
_WELL_KNOWN_KEYS = ("/arch", "/os", "/zone", "/region", "/instance-type")
_INSTEAD = {
    NODE_POOL: "Correct the NodePool's name in the pod's selector, or create a NodePool with that name.",
    "eks.amazonaws.com/capacityType": "That label is for managed node groups. Select karpenter.sh/capacity-type.",
    "eks.amazonaws.com/nodegroup": "Add a node to that managed node group, or select a label of a NodePool.",
}


class NoMatchingGroup(NoFit, frozen=True, kw_only=True):
    cause = Cause.NO_MATCHING_GROUP
    docs = Docs(
        meaning="The pod's nodeSelector or node affinity matches no node group.",
        confirm="Compare it with `kubectl get nodes --show-labels`.",
        fix="Correct the selector, or add such a node group.",
    )

    missing: Requirements = ()
    has_other_labels: bool = False
    """The pod selects more labels, which the nearest group has."""
    values: tuple[str, ...] = ()
    """What the groups set the first missing label to."""
    nearest_value: str | None = None

    @property
    def names_a_node(self) -> bool:
        keys = {requirement.key for requirement in self.missing}
        return self.is_simulated and (not keys or not keys.isdisjoint((HOSTNAME, "metadata.name")))

    @property
    def corrected(self) -> PatchPod | None:
        """For a nodeSelector whose one unmet value looks like a typing error."""
        if self.on.spec is None or len(self.missing) != 1 or self.missing[0].key.endswith(_WELL_KNOWN_KEYS):
            return None
        key, offered = self.missing[0].key, self.nearest_value
        asked = self.on.spec.node_selector.get(key)
        # Values that differ in a number, such as pool1 and pool2, name different things.
        if asked is None or offered is None or re.sub(r"\D", "", asked) != re.sub(r"\D", "", offered):
            return None
        is_alike = SequenceMatcher(None, asked.lower(), offered.lower()).ratio() >= _ALIKE
        return self.patch(node_selector=self.on.spec.node_selector | {key: offered}) if is_alike else None

    @property
    def labelled(self) -> AddGroup:
        return AddGroup(labels={requirement.key: _satisfying(requirement) for requirement in self.missing})

    @property
    def loosened(self) -> PatchPod | None:
        return PatchPod(self.on.spec, _without(self.on.spec, self.missing)) if self.on.spec else None

    @property
    def _rule(self) -> str:
        return describe(self.missing) if self.missing else ""

    def summary(self, context: WordingContext) -> str:
        if self.names_a_node:
            return f"The pod's node affinity ({self._rule or 'empty'}) can match no new node of any group."
        summary = (
            f"The pod needs a node with {self._rule or 'the labels that it selects'}, and no node group offers one"
        )
        summary += " along with the pod's other labels." if self.has_other_labels else "."
        if self.values:
            summary += f" The groups set {self.missing[0].key} to {listed(list(self.values))}."
        if not self.is_simulated:
            summary += " This assumes that no such group is unmanaged, or at zero with the label undeclared."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if not self.is_simulated:
            yield Advice("Correct the pod's nodeSelector or node affinity, or add a node group that has those labels.")
            yield groups_check(context) if self.missing else check("See what the pod selects.", context.pod.show())
            return
        rule, key = self._rule or "that rule", next((item.key for item in self.missing), "")
        drop = Advice(f"Remove {rule} from the pod, if it can run on {context.name(self.group)}.", action=self.loosened)
        add = self.add_group(context, self.labelled, having=rule)
        if self.names_a_node:
            yield from (drop, Advice("Make room on the node that the pod names.", "now"))
        elif corrected := self.corrected:
            summary = f"Change the nodeSelector to {key}={self.nearest_value}, if its value is a typing error."
            yield from (Advice(summary, action=corrected), add)
        else:
            yield from (add, drop)


def _satisfying(requirement: Requirement) -> str | None:
    first = requirement.values[0] if requirement.values else "true"
    match requirement.operator:
        case "Gt" | "Lt" if first.removeprefix("-").isdecimal() and len(first) <= 20:
            return str(int(first) + (1 if requirement.operator == "Gt" else -1))
        case "NotIn" | "DoesNotExist":
            return None
    return first


def _without(spec: PodSpec, missing: Requirements) -> PodSpec:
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
    rule = replace(spec.affinity.node_affinity, required=NodeSelector(tuple(terms)) if keeps_rule else None)
    return replace(spec, node_selector=plain, affinity=replace(spec.affinity, node_affinity=rule))


class NoMatchingPool(NoMatchingGroup, frozen=True, kw_only=True):
    """`values` are those that the nearest NodePool allows for the first missing label."""

    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        rules = (f"the label {one.key}" if one.operator == "Exists" else str(one) for one in self.missing)
        summary = f"The pod needs a node with {', '.join(rules) or 'the labels that it selects'}"
        key = self.missing[0].key if self.missing else "them"
        has = f"allows only {listed(list(self.values))} for {key}" if self.values else f"rules out that value of {key}"
        if self.missing and not self.values and not is_well_known(key):
            has = f"does not declare the label {key}"
        if not self.group:
            return f"{summary}, and no NodePool offers one."
        return f"{summary}. The nearest NodePool, {self.group}, {has}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if corrected := self.corrected:
            change = f"{self.missing[0].key}={self.nearest_value}"
            yield Advice(f"Change the nodeSelector to {change}, if its value is a typing error.", action=corrected)
        keys = (one.key for one in self.missing)
        general = next(
            filter(None, map(_INSTEAD.get, keys)), "Correct the pod's selector, or declare those labels in a NodePool."
        )
        yield from pool_advice(self.changes, "" if corrected else general)
        if self.is_simulated:
            summary = f"Remove {self._rule} from the pod, if it can run on the nodes of {self.group}."
            yield Advice(summary, action=self.loosened)
        else:
            yield pool_check(self.group)


class OnlyInLostZone(NoMatchingPool, frozen=True, kw_only=True):
    """`missing` has the pod's own rules on the zone, if it has any."""

    def summary(self, context: WordingContext) -> str:
        lost = listed(sorted(context.lost_zones))
        if self.missing:
            return f"The pod needs a node with {self._rule}, and the NodePool {self.group} offers one only in {lost}."
        return f"The NodePool {self.group} launches nodes only in {lost}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from pool_advice(self.changes, "" if self.missing else "Give its node class a subnet in another zone.")
        if self.missing:
            yield Advice(f"Remove {self._rule} from the pod, if it can run in another zone.", action=self.loosened)
