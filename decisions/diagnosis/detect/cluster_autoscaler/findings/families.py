"""Finds the node groups that are meant to be one pool in different zones."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from itertools import combinations

from msgspec import Struct

from decisions.cluster.names import GPU, HOSTNAME, TO_BE_DELETED_TAINT, ZONE_KEYS
from decisions.cluster_autoscaler.messages.types import short_name
from decisions.cluster_autoscaler.simulator.balancing import Difference, differences
from decisions.cluster_autoscaler.simulator.needed import same_size
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.zones import node_selector_keys
from decisions.diagnosis.detect.cluster_autoscaler.sibling_names import without_any_zone, without_zone
from decisions.providers import SPOT_LABELS, ZONAL_POOL_LABELS, label_value_in
from decisions.scheduler.node_info import capacity_of

Member = tuple[NodeGroup, NodeTemplate]

_IMAGE_KEYS = ("eks.amazonaws.com/nodegroup-image", "kubernetes.azure.com/node-image-version")
_BETWEEN_REPLACEMENTS = timedelta(minutes=30)
_MOST_SAMPLES = 3


class Family(Struct, frozen=True, eq=False, dict=True):
    """Several groups of one zone each, or one group that spans zones."""

    name: str
    groups: Sequence[NodeGroup]
    context: AnalysisContext

    @cached_property
    def differences_by_pair(self) -> dict[tuple[str, str], list[Difference]]:
        """For each two groups, what keeps them from being similar, whichever nodes the autoscaler samples."""
        found = {}
        for one, other in combinations(self.groups, 2):
            if one.zones != other.zones and (lasting := self._lasting_differences(one, other)):
                found[one.name, other.name] = lasting
        return found

    @cached_property
    def is_being_upgraded(self) -> bool:
        """Nodes are replaced a few at a time, which for a while makes groups differ and zones uneven."""
        nodes = [node for group in self.groups for node in group.nodes]
        if any(node.spec.unschedulable and not node.has_taint(TO_BE_DELETED_TAINT) for node in nodes):
            return True
        newest = max(filter(None, (node.metadata.creation_timestamp for node in nodes)), default=None)
        builds = {(node.status.node_info.kubelet_version, *map(node.labels.get, _IMAGE_KEYS)) for node in nodes}
        return len(builds) > 1 and not self.context.is_older(newest, _BETWEEN_REPLACEMENTS)

    def _lasting_differences(self, one: NodeGroup, other: NodeGroup) -> list[Difference]:
        each = [
            differences(left, right, self.context.simulation) for left in _samples(one) for right in _samples(other)
        ]
        keys = [{(found.kind, found.key) for found in pair} for pair in each]
        return [found for found in each[0] if all((found.kind, found.key) in pair for pair in keys)] if each else []


def families_of(context: AnalysisContext) -> list[Family]:
    """Groups that pods tell apart, by a taint or by a label that they select, are meant to differ."""
    groups = [group for group in context.simulation.groups.values() if group.managed is not False and group.max != 0]
    families = [Family(group.name, [group], context) for group in groups if len(group.zones) > 1]
    zonal = [
        (group, template) for group in groups if len(group.zones) == 1 and (template := group.real or group.template)
    ]
    if len({group.zones for group, _ in zonal}) < 2:
        return families
    keys = sorted({*_selected_labels(context), *SPOT_LABELS} - {HOSTNAME, *ZONE_KEYS})
    alike: dict[Hashable, list[Member]] = {}
    for group, template in zonal:
        taints = frozenset(taint for taint in template.node.spec.taints if taint.repels)
        purpose = taints, bool(capacity_of(template.node).get(GPU)), *map(template.labels.get, keys)
        alike.setdefault(purpose, []).append((group, template))
    for members in alike.values():
        families += _siblings(context, members)
    return families


def _selected_labels(context: AnalysisContext) -> set[str]:
    """A DaemonSet's selector follows the nodes, and does not tell what they are for."""
    keys: set[str] = set()
    for pod_template in context.cluster.pod_templates:
        spec = pod_template.spec
        if (spec.node_selector or spec.affinity.node_affinity.required) and not pod_template.is_daemon:
            keys.update(spec.node_selector, node_selector_keys(spec.affinity.node_affinity.required))
    return keys


def _siblings(context: AnalysisContext, members: list[Member]) -> Iterator[Family]:
    """By a name that differs in the zone alone; then by size and a numbered name; then by size alone."""
    rest = []
    for stem, named in _grouped_by(members, _stem).items():
        if stem and len({group.zones for group, _ in named}) > 1:
            yield Family(stem, [group for group, _ in named], context)
        else:
            rest += named
    while rest:
        size = rest[0][1]
        sized = [member for member in rest if same_size(size, member[1])]
        rest = [member for member in rest if not same_size(size, member[1])]
        unmatched: list[NodeGroup] = []
        for stem, named in _grouped_by(sized, _numbered_stem).items():
            groups = [group for group, _ in named]
            if _is_one_in_each_zone(groups):
                yield Family(stem or groups[0].name, groups, context)
            else:
                unmatched += groups
        unmatched.sort(key=lambda group: group.name)
        if _is_one_in_each_zone(unmatched):
            family = Family(unmatched[0].name, unmatched, context)
            # Any two groups may lie in two zones by chance, and differ in one label that names their purpose.
            keys = {found.key for pair in family.differences_by_pair.values() for found in pair}
            if not keys or (len(keys) == 1 and len(unmatched) > 2):
                yield family


def _grouped_by(
    members: list[Member], stem: Callable[[NodeGroup, NodeTemplate], str | None]
) -> dict[str | None, list[Member]]:
    found: dict[str | None, list[Member]] = {}
    for member in members:
        found.setdefault(stem(*member), []).append(member)
    return found


def _is_one_in_each_zone(groups: Sequence[NodeGroup]) -> bool:
    return len({group.zones for group in groups}) == len(groups) > 1


def _own_name(group: NodeGroup) -> str:
    name = short_name(group.name)
    return label_value_in(name) or min(group.aliases, default=name)


def _stem(group: NodeGroup, template: NodeTemplate) -> str | None:
    pool = next(filter(None, map(template.labels.get, ZONAL_POOL_LABELS)), None)
    return pool or without_zone(_own_name(group), group.zones[0])


def _numbered_stem(group: NodeGroup, template: NodeTemplate) -> str:
    """Among groups of one size, a bare number at the end, as in pool1, may also stand for the zone."""
    stem = without_any_zone(name := _own_name(group))
    return re.sub(r"[-_.]?\d$", "", name) if stem is None else stem


def _samples(group: NodeGroup) -> list[NodeTemplate]:
    return [group.template, *group.variants][:_MOST_SAMPLES] if group.template else []
