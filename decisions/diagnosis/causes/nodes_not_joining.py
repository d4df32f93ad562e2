from collections.abc import Iterator
from datetime import timedelta
from shlex import join

from decisions.diagnosis.causes.shared.group_fault import GroupFault
from decisions.diagnosis.causes.shared.node_pool import claim_check, the_pool
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed, span


class NodesNotJoining(GroupFault, frozen=True, kw_only=True):
    cause = Cause.NODES_NOT_JOINING
    docs = Docs(
        meaning="Instances start, but do not register as nodes or do not become Ready.",
        confirm="Scale-ups time out, and the autoscaler deletes unregistered instances.",
        fix="Read a new instance's boot log. Check its image, user data, role and route to the API server.",
    )

    waited: timedelta | None = None
    instances: tuple[str, ...] = ()
    unready_nodes: tuple[str, ...] = ()
    """Set when the instances do register."""

    def summary(self, context: WordingContext) -> str:
        group, within = context.name(self.group), f"within {span(self.waited)}" if self.waited else "in time"
        if self.unready_nodes:
            nodes = listed(list(self.unready_nodes))
            return f"New nodes of {group} register, but do not become Ready {within}: {nodes}."
        instances = f": {listed(list(self.instances))}" if self.instances else ""
        return f"The cloud starts instances for {group}, but they do not join the cluster {within}{instances}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.unready_nodes:
            usual = "the CNI plugin's pod, the node's permissions and the kubelet's log"
            read = check("See why the node is not Ready.", join(("kubectl", "describe", "node", self.unready_nodes[0])))
        else:
            usual = "the image, the user data, the node role's access to the cluster, and the route to the API server"
            command = context.provider.boot_log(context.group(self.group), next(iter(self.instances), None))
            read = check("Read a new instance's boot log before the autoscaler deletes the instance.", command)
        yield Advice(f"Undo any recent change to how the nodes start. Check {usual}.", "now")
        yield from self.end_backoff(context)
        yield Advice(
            "If the nodes are only slow to start, raise --max-node-provision-time.", flags=("max-node-provision-time",)
        )
        if Cause.PROVIDER_ID_MISMATCH in self.suspects:
            yield check("If the instances are listed as nodes, their providerID is wrong.", "kubectl get nodes -o wide")
        yield read

    def waiting(self, context: WordingContext) -> Waiting:
        return self.next_try(context, False, "New instances will fail in the same way.")


class ClaimsNotRegistering(NodesNotJoining, frozen=True, kw_only=True):
    """Karpenter's. The subject is the NodePool."""

    claim: str | None = None
    has_timed_out: bool = False
    """Earlier NodeClaims were deleted for it."""

    def summary(self, context: WordingContext) -> str:
        summary = f"Karpenter launches instances for {the_pool(self.group)}, but they do not join the cluster."
        if self.has_timed_out:
            summary += " It has deleted earlier NodeClaims that had no node after 15 minutes."
        if self.claim and self.waited:
            summary += f" The NodeClaim {self.claim} has waited {span(self.waited)} for its node."
        return summary + (
            " This assumes that the node is not just slow." if self.certainty is Certainty.POSSIBLE else ""
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "Check the node class: its role's access to the cluster, the route from its subnets and security groups "
            "to the API server, its user data, and the key that encrypts its disk.",
            "now",
        )
        command = context.provider.boot_log(context.group(self.group), next(iter(self.instances), None))
        yield (
            check("Read the boot log before Karpenter terminates the instance.", command)
            if command
            else claim_check(None)
        )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="Karpenter replaces each NodeClaim after 15 minutes with one like it.")


class NodeNotReady(Observation, frozen=True):
    node: str
    message: str

    def text(self, context: WordingContext) -> str:
        return f"{self.node}: {self.message} (not Ready)"


class InstancesWithoutNodes(Observation, frozen=True):
    instances: tuple[str, ...]

    def text(self, context: WordingContext) -> str:
        return f"Launched, with no node: {listed(list(self.instances))}"
