"""What the detectors of Karpenter start from."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.karpenter import NodeClass, NodePool
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterState
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.changes.actions import PatchPool, PoolAction
from decisions.diagnosis.changes.pool_patches import resized
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.context.wording_builder import commands_for
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.wording_context import AutoscalerCommands, WordingContext
from decisions.diagnosis.words import shortened
from decisions.karpenter.catalogue import Catalogue
from decisions.karpenter.catalogues import Catalogues
from decisions.karpenter.installation import Hidden
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.observed import ObservedKarpenter
from decisions.karpenter.simulator.nodes import ExistingNode
from decisions.karpenter.simulator.scheduler import Scheduler
from decisions.karpenter.unavailable import pool_in_name

# The events are all that a kubeconfig can read of a hidden controller.
_HIDDEN_LOGS = {
    Hidden.AUTO_MODE: "kubectl get events -A --field-selector source=eks-auto-mode/compute",
    Hidden.AKS: "kubectl get events -A --field-selector source=karpenter-events",
}


class KarpenterContext(Struct, frozen=True, dict=True):
    """A re-run with a change starts from a copy that has other `pools` or `classes`."""

    shared: AnalysisContext
    karpenter: ObservedKarpenter
    catalogues: Catalogues
    pools: Mapping[str, NodePool]
    classes: Mapping[tuple[str, str], NodeClass]
    """By kind and name."""

    @property
    def cluster(self) -> ClusterState:
        return self.shared.cluster

    @cached_property
    def wording(self) -> WordingContext:
        names = {**self.shared.wording.display_names, **{name: name for name in self.pools}}
        return replace(self.shared.wording, display_names=names, autoscaler=self._commands())

    def _commands(self) -> AutoscalerCommands:
        installation = self.karpenter.installation
        hidden_log = _HIDDEN_LOGS[installation.hidden] if installation.hidden and installation.is_hidden else None
        commands = commands_for(installation.replicas, self.cluster, "karpenter")
        return replace(commands, hidden_log=hidden_log, is_karpenter=True)

    def wording_for(self, pod_group: PodGroup) -> WordingContext:
        return replace(self.wording, pod=pod_group.wording.pod)

    def pool_of(self, claim: str) -> str:
        return pool_in_name(claim, self.pools) or UNNAMED

    def class_of(self, pool: NodePool) -> NodeClass | None:
        reference = pool.spec.template.spec.node_class_ref
        return self.classes.get((reference.kind, reference.name))

    def catalogue_of(self, pool: NodePool) -> Catalogue:
        return self.catalogues.of(self.class_of(pool))

    def after(self, *actions: PoolAction) -> "KarpenterContext":
        """With the changes made, in order."""
        pools, classes = dict(self.pools), dict(self.classes)
        for action in actions:
            if isinstance(action, PatchPool):
                pools[action.after.name] = action.after
            else:
                classes[action.node_class.kind, action.node_class.name] = resized(action)
        return replace(self, pools=pools, classes=classes)

    def scheduler(
        self, pods: Sequence[Pod], nodes: Sequence[ExistingNode] | None = None, *, new_nodes_only: bool = False
    ) -> Scheduler:
        pools, settings = self.pools.values(), self.karpenter.settings
        return Scheduler(self.cluster, pools, self.catalogue_of, settings, pods, nodes, new_nodes_only=new_nodes_only)


def karpenter_context(context: AnalysisContext) -> KarpenterContext | None:
    frame, karpenter = context.frame, context.karpenter
    if karpenter is None:
        return None
    catalogues = Catalogues(frame.cluster, karpenter, frame.replies, context.prices)
    return KarpenterContext(context, karpenter, catalogues, frame.cluster.node_pools, frame.cluster.node_classes)


def quoted(messages: Iterable[KarpenterMessage]) -> tuple[Evidence, ...]:
    return tuple(
        Evidence(source=said.source, text=shortened(": ".join(filter(None, (said.reason, said.text)))), at=said.at)
        for said in messages
    )
