"""Each instance type's labels and resources under one node class, from the best evidence that there is."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from msgspec.structs import replace

from decisions.cluster.instance_types import InstanceType
from decisions.cluster.karpenter import REGISTERED, NodeClaim, NodeClass
from decisions.cluster.names import INSTANCE_TYPE
from decisions.cluster.nodes import Node
from decisions.cluster.quantity import parse_amount, parse_resources
from decisions.cluster.state import ClusterState
from decisions.cluster.times import BEGINNING
from decisions.karpenter.observed import ObservedKarpenter
from decisions.providers import azure_sizes
from decisions.providers.aws import instance_types as aws
from decisions.providers.aws.replies import AwsReplies
from decisions.providers.aws.type_names import labels_not_in_name, probable_reply

_PREFIXES = (*aws.LABEL_PREFIXES, azure_sizes.LABEL_PREFIX)
_NAME_KEYS = (INSTANCE_TYPE, azure_sizes.LABEL_PREFIX + "name")
_OF_THE_LAUNCH = ("instance-tenancy",)
STANDARD_RESOURCES = ("cpu", "memory", "ephemeral-storage", "pods")


class Sizing:
    def __init__(self, cluster: ClusterState, karpenter: ObservedKarpenter, replies: AwsReplies) -> None:
        self._cluster, self._settings, self._metrics = cluster, karpenter.settings, karpenter.measured
        self.described = {reply.name: reply for reply in replies.instance_types}
        self._claims: dict[str, list[NodeClaim]] = defaultdict(list)
        for claim in sorted(cluster.node_claims.values(), key=lambda one: one.metadata.creation_timestamp or BEGINNING):
            if name := claim.labels.get(INSTANCE_TYPE):
                self._claims[name].append(claim)
        self._nodes: dict[str, list[Node]] = defaultdict(list)
        for node in cluster.nodes.values():
            if node.is_karpenter and node.instance_type:
                self._nodes[node.instance_type].append(node)

    @cached_property
    def seen(self) -> set[str]:
        """The types that Karpenter has bought or would have accepted, which therefore exist."""
        listed = {
            one.values
            for claim in self._cluster.node_claims.values()
            for one in claim.spec.requirements
            if one.key == INSTANCE_TYPE and one.operator == "In"
        }
        return {*self._claims, *self._nodes}.union(*listed)

    @cached_property
    def named(self) -> set[str]:
        """Those that NodePools ask for by name."""
        requirements = (
            one for pool in self._cluster.node_pools.values() for one in pool.spec.template.spec.requirements
        )
        return {name for one in requirements if one.key in _NAME_KEYS and one.operator == "In" for name in one.values}

    def sized(self, name: str, node_class: NodeClass, *, is_changed: bool) -> InstanceType | None:
        """Without offerings. Under a class that a re-run has changed, the estimates in NodeClaims no longer hold."""
        bought: list[NodeClaim | Node] = [*self._nodes.get(name, ()), *self._claims.get(name, ())]
        shown = _own_labels(bought[-1].labels) if bought else {}
        found = self._estimate(name, node_class, shown)
        claims = [one for one in self._claims.get(name, ()) if _is_of(one, node_class) and one.status.allocatable]
        if claims:
            capacity, allocatable = (
                parse_resources(part) for part in (claims[-1].status.capacity, claims[-1].status.allocatable)
            )
            if found is None or (name not in self.described and not is_changed):
                found = InstanceType(name, found.labels if found else {}, capacity or allocatable, allocatable)
            else:
                extended = {
                    key: amount for key, amount in allocatable.items() if amount and key not in STANDARD_RESOURCES
                }
                found = replace(found, capacity=found.capacity | extended, allocatable=found.allocatable | extended)
        if found is None:
            return None
        found = replace(found, labels={**found.labels, **shown}) if shown else found
        return self._with_real_memory(found, node_class, claims)

    def _estimate(self, name: str, node_class: NodeClass, shown: Mapping[str, str]) -> InstanceType | None:
        settings = self._settings
        cpus = self._metrics.cpus.get(name) or _figure(shown, "cpu")
        mebibytes = self._metrics.memory.get(name, 0) >> 20 or _figure(shown, "memory")
        if node_class.kind == "AKSNodeClass":
            return azure_sizes.vm_size(name, node_class, settings.memory_overhead, cpus, mebibytes)
        reply = self.described.get(name) or probable_reply(name, cpus, mebibytes)
        if reply is None:
            return None
        found = aws.instance_type(reply, node_class, settings.memory_overhead, settings.reserved_interfaces)
        if name in self.described:
            return found
        unknown = labels_not_in_name(name)
        return replace(found, labels={key: value for key, value in found.labels.items() if not key.endswith(unknown)})

    def _with_real_memory(self, one: InstanceType, node_class: NodeClass, claims: list[NodeClaim]) -> InstanceType:
        """The AWS provider replaces its estimate by the least memory that a node of the type and class has reported."""
        if node_class.kind == "AKSNodeClass" or not self._settings.features.learns_memory:
            return one
        names = {claim.status.node_name for claim in claims}
        nodes = [
            node
            for node in self._nodes.get(one.name, ())
            if node.name in names and node.labels.get(REGISTERED) == "true" and "memory" in node.status.capacity
        ]
        if not nodes or "memory" not in one.capacity or "memory" not in one.allocatable:
            return one
        memory = min(parse_amount("memory", node.status.capacity["memory"]) for node in nodes)
        joined = min(node.metadata.creation_timestamp or BEGINNING for node in nodes)
        # A NodeClaim that is younger than such a node shows the figure that Karpenter really uses.
        if (claims[-1].metadata.creation_timestamp or BEGINNING) > joined and "memory" in claims[-1].status.capacity:
            memory = parse_amount("memory", claims[-1].status.capacity["memory"])
        left = max(one.allocatable["memory"] + memory - one.capacity["memory"], 0)
        return replace(one, capacity=one.capacity | {"memory": memory}, allocatable=one.allocatable | {"memory": left})


def _is_of(claim: NodeClaim, node_class: NodeClass) -> bool:
    reference = claim.spec.node_class_ref
    return reference.kind == node_class.kind and node_class.name in ("", reference.name)


def _own_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Those that come with the instance type."""
    return {
        key: value
        for key, value in labels.items()
        if key in (INSTANCE_TYPE, "kubernetes.io/arch")
        or (key.startswith(_PREFIXES) and not key.endswith(_OF_THE_LAUNCH))
    }


def _figure(labels: Mapping[str, str], name: str) -> int | None:
    texts = (labels.get(prefix + name, "") for prefix in _PREFIXES)
    return next((int(text) for text in texts if text.isdecimal() and len(text) < 10), None)
