"""All the filters for one kind of pod."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse

from decisions.cluster.names import HOSTNAME
from decisions.cluster.pods import PodTemplate
from decisions.cluster.selectors import NodeSelector
from decisions.scheduler.filters import (
    dynamic_resources,
    inter_pod_affinity,
    node_affinity,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)
from decisions.scheduler.filters.claims import claim_names
from decisions.scheduler.filters.failure import TOPOLOGY_RULES, Check, Constraint, Failure
from decisions.scheduler.filters.node_resources_fit import room
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.per_node import PerNode
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

# The scheduler's order. NodeName is missing because a pod that names a node is bound already.
_NODE_PLUGINS = (node_unschedulable, taint_toleration, node_affinity)
_PLUGINS = (
    *(node_ports, node_resources_fit),
    *(volume_restrictions, node_volume_limits, volume_binding, volume_zone),
    *(pod_topology_spread, inter_pod_affinity, dynamic_resources),
)
_MOST_DOMAINS = 32
_VOLUME_PLUGINS = (volume_restrictions, node_volume_limits, volume_binding, volume_zone)
_PLUGINS_WITHOUT_VOLUMES = tuple(plugin for plugin in _PLUGINS if plugin not in _VOLUME_PLUGINS)


class Fit:
    """Stays valid as pods and nodes come and go. Get it from `fit_of` again after a new pod template is added."""

    def __init__(self, pod_info: PodInfo, snapshot: Snapshot) -> None:
        self.pod_info = pod_info
        self._snapshot = snapshot
        plugins = _PLUGINS if pod_info.pod_template.spec.volumes else _PLUGINS_WITHOUT_VOLUMES
        checks = {plugin: plugin.prepare(pod_info, snapshot) for plugin in plugins}
        self.node_check = _node_check(pod_info, snapshot)
        """The cordon, taints and selector, which no placement changes. Pods that agree on them share one."""
        self._checks = [self.node_check, *filter(None, checks.values())]
        self.has_passing_rules = bool(
            checks[pod_topology_spread] or pod_info.pod_template.spec.affinity.pod_affinity.required
        )
        """Whether a node that fails may pass once other pods are placed."""
        self.has_claims = bool(pod_info.pod_template.spec.volumes and claim_names(pod_info.pod_template))
        self._shares_volumes = checks.get(volume_restrictions) is not None

    @cached_property
    def is_lasting(self) -> bool:
        """Whether it holds for the cluster's next state. Not with claims, or with repelling terms to put in order."""
        return not self.has_claims and len(self._snapshot.topology.repelling(self.pod_info)) < 2

    def failures(self, node_info: NodeInfo) -> list[Failure]:
        """All failures, where the scheduler would stop at the first plugin. The node must be in the snapshot."""
        failures: list[Failure] = []
        for check in self._checks:
            failures += check(node_info)
        return failures

    def first_failure(self, node_info: NodeInfo) -> Failure | None:
        for check in self._checks:
            if failures := check(node_info):
                return failures[0]
        return None

    def passes(self, node_info: NodeInfo) -> bool:
        if not room(self.pod_info, node_info):
            return False
        for check in self._checks:  # noqa: SIM110 - a generator costs too much on this path
            if check(node_info):
                return False
        return True

    def passing(self, node_infos: Iterable[NodeInfo]) -> Iterator[NodeInfo]:
        """Each that passes when its turn comes, so pods may be placed in between. A closed domain costs one test."""
        closed: dict[str, set[str | None]] = {}
        for node_info in filterfalse(self.node_check, node_infos):
            for key, domains in closed.items():
                if node_info.labels.get(key) in domains:
                    break
            else:
                if not room(self.pod_info, node_info):
                    continue
                failure = self.first_failure(node_info)
                if failure is None:
                    yield node_info
                    closed.clear()
                elif key := _domain_key(failure):
                    closed.setdefault(key, set()).add(node_info.labels.get(key))

    def roomy(self, node_infos: Iterable[NodeInfo]) -> list[NodeInfo]:
        """Those with the CPU, memory and a slot for one such pod: a quick first check."""
        cpu, memory = self.pod_info.cpu or -(2**63), self.pod_info.memory or -(2**63)
        return [
            node_info
            for node_info in node_infos
            if node_info.cpu >= cpu and node_info.memory >= memory and node_info.slots > 0
        ]

    def surroundings(self) -> Hashable | None:
        """All that the filters read of other nodes and their pods, to judge a new node with a hostname of its own.

        None where that is too much to compare.
        """
        if self._shares_volumes or self.pod_info.devices or self._may_move_elsewhere:
            return None
        found: list[Hashable] = []
        for counts, domains in self._counts_read:
            if len(counts) + len(domains) > _MOST_DOMAINS:
                return None
            found += frozenset(counts.items()), frozenset(domains)
        for counts, failure in self._repulsions:
            if counts and failure.key != HOSTNAME:
                found += failure, frozenset(counts)
        return tuple(found)

    @cached_property
    def spreads(self) -> list[pod_topology_spread.Spread]:
        return pod_topology_spread.spreads_of(self.pod_info.pod_template, self._snapshot)

    @cached_property
    def _may_move_elsewhere(self) -> bool:
        """For a spread over hostnames, the estimator also tries the real nodes."""
        return any(spread.constraint.topology_key == HOSTNAME for spread in self.spreads)

    @cached_property
    def _counts_read(self) -> list[tuple[dict[str, int], Collection[str]]]:
        attractions = inter_pod_affinity.attractions(self.pod_info, self._snapshot)
        return [*((one.counts, one.domains) for one in self.spreads), *((counts, ()) for counts, _ in attractions)]

    @cached_property
    def _repulsions(self) -> list[tuple[dict[str, int], Failure]]:
        return inter_pod_affinity.repulsions(self.pod_info, self._snapshot)

    def is_local(self, own_keys: Collection[str]) -> bool:
        """True when placing such a pod on one node cannot change whether another node passes.

        `own_keys` are the labels whose value differs on every node.
        """
        if self._shares_volumes or self.has_passing_rules:
            return False
        return self._self_repelling_keys.issubset(own_keys)

    def tells_apart(self, own_keys: Collection[str]) -> bool:
        """Whether copies of one node can differ for this pod in more than CPU, memory and slots."""
        holds_more = self.pod_info.ports or self.pod_info.others or self._shares_volumes
        return bool(holds_more) or not self._topology_keys.isdisjoint(own_keys)

    def local_room(self, node_info: NodeInfo) -> int:
        """How many such pods a passing node takes, when `is_local`."""
        if self.pod_info.devices and self.pod_info.devices.whole:
            return 1
        alone = self.pod_info.ports or not node_info.labels.keys().isdisjoint(self._self_repelling_keys)
        return 1 if alone else room(self.pod_info, node_info)

    @cached_property
    def _topology_keys(self) -> set[str]:
        spec = self.pod_info.pod_template.spec
        return {
            *(failure.key for _, failure in self._repulsions),
            *(term.topology_key for term in spec.affinity.pod_affinity.required),
            *(constraint.topology_key for constraint in spec.topology_spread_constraints if constraint.is_hard),
        }

    @cached_property
    def _self_repelling_keys(self) -> set[str]:
        return {term.key for term in self.pod_info.anti_affinity if term.selection.selects(self.pod_info.pod_template)}


def _domain_key(failure: Failure) -> str:
    """A label such that every node with the same value fails too. Empty if there is none."""
    if failure.rule is Constraint.VOLUME_TOPOLOGY and isinstance(reach := failure.subject, NodeSelector):
        return reach.keys[0] if len(reach.keys) == 1 and not reach.reads_name else ""
    return failure.key if failure.rule in TOPOLOGY_RULES else ""


def _node_check(pod_info: PodInfo, snapshot: Snapshot) -> Check:
    spec = pod_info.pod_template.spec
    key = spec.tolerations, tuple(spec.node_selector.items()), spec.affinity.node_affinity.required
    check: Check | None = snapshot.node_checks.get(key)
    if check is None:
        parts = [part for plugin in _NODE_PLUGINS if (part := plugin.prepare(pod_info, snapshot))]

        def failures(node_info: NodeInfo) -> Sequence[Failure]:
            return [failure for part in parts for failure in part(node_info)]

        check = snapshot.node_checks[key] = PerNode(
            failures, node_affinity.selector_of(spec), reads_spec=True
        ).__getitem__
    return check


def fit_of(pod_template: PodTemplate, snapshot: Snapshot) -> Fit:
    fit: Fit | None = snapshot.prepared.get(pod_template)
    if fit is None:
        fit = snapshot.prepared[pod_template] = Fit(snapshot.pod_info(pod_template), snapshot)
    return fit
