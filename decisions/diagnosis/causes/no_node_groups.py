from collections.abc import Iterator, Mapping

from decisions.diagnosis.causes.shared.advice import SAME_EVERY_LOOP
from decisions.diagnosis.changes.actions import ManageGroup
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class NoNodeGroups(Detection, frozen=True, kw_only=True):
    cause = Cause.NO_NODE_GROUPS
    docs = Docs(
        meaning="The autoscaler found no node group at all.",
        confirm="The status ConfigMap lists no node group, and the `NotTriggerScaleUp` event gives no reason.",
        fix="Correct the autoscaler's region, its discovery tags or the cluster name in them.",
    )

    subject: str = "autoscaler"

    def reason(self) -> str:
        raise NotImplementedError

    def summary(self, context: WordingContext) -> str:
        summary = f"The autoscaler manages no node group. {self.reason()}"
        if self.certainty is Certainty.CONFIRMED:
            return summary
        return f"{summary} This assumes that the status or event, which names no node group, was copied whole."

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The autoscaler has no node group to scale up.")


class AutoscalingOff(NoNodeGroups, frozen=True, kw_only=True):
    def reason(self) -> str:
        return "No node pool has autoscaling enabled."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Enable autoscaling on a node pool.", "now", ManageGroup(""))


class WrongRegion(NoNodeGroups, frozen=True, kw_only=True):
    region: str
    node_region: str

    def reason(self) -> str:
        return f"The autoscaler looks in {self.region}, but the nodes are in {self.node_region}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        autoscaler, variable, command = context.autoscaler, context.provider.region_variable, None
        if variable and autoscaler.can_change:
            command = autoscaler.kubectl("set", "env", autoscaler.target, f"{variable}={self.node_region}")
        yield Advice(
            f"Set the autoscaler's {variable or 'region'} to {self.node_region}.",
            "now",
            command=command,
            edits_autoscaler=True,
        )
        yield Advice("Set the same region in the autoscaler's Helm values or manifest.")


class WrongClusterName(NoNodeGroups, frozen=True, kw_only=True):
    group: str
    wanted: str
    tagged: str
    wanted_tag: str
    group_tag: str

    def reason(self) -> str:
        return f"The autoscaler looks for the cluster name {self.wanted}, but {self.group} is tagged for {self.tagged}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        change = f"replace {self.wanted_tag} with {self.group_tag}"
        yield Advice(f"In --node-group-auto-discovery, {change}.", "now", flags=("node-group-auto-discovery",))


class MissingTags(NoNodeGroups, frozen=True, kw_only=True):
    group: str
    tags: Mapping[str, str]

    def reason(self) -> str:
        return f"The autoscaler looks for tags that {self.group} lacks: {listed(list(self.tags))}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            f"Tag {self.group}, and each other node group to scale.", "now", ManageGroup(self.group, self.tags)
        )
        yield Advice("Add the same tags where the node groups are defined.")


class NoDiscoveryFlag(NoNodeGroups, frozen=True, kw_only=True):
    def reason(self) -> str:
        return "The autoscaler has neither --node-group-auto-discovery nor --nodes."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            f"Start the autoscaler with {context.provider.discovery_flag}, or --nodes=MIN:MAX:GROUP.",
            "now",
            flags=("node-group-auto-discovery", "nodes"),
        )


class NothingDiscovered(NoNodeGroups, frozen=True, kw_only=True):
    tags: tuple[str, ...] = ()
    region: str | None = None

    def reason(self) -> str:
        reason = "The usual cause is a wrong region, discovery tag or cluster name."
        tags = f" for the tags {listed(list(self.tags))}" if self.tags else ""
        region = f" in {self.region}" if self.region else ""
        return f"{reason} The autoscaler looks{tags}{region}." if tags or region else reason

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        autoscaler = context.autoscaler
        yield Advice("Make the autoscaler's account, region and discovery flag match those of the node groups.", "now")
        if self.certainty is not Certainty.CONFIRMED:
            yield check("See whether the status lists any node group.", autoscaler.status())
        elif command := context.provider.describe(context.group("")):
            yield check("See how the node groups are set up.", command)
        else:
            yield check("See the autoscaler's flags.", autoscaler.kubectl("get", autoscaler.target, "-o", "yaml"))


class NoNodePools(NoNodeGroups, frozen=True, kw_only=True):
    others: tuple[str, ...] = ()
    """NodePools that are static or being deleted."""

    def summary(self, context: WordingContext) -> str:
        if self.others:
            return f"No NodePool launches nodes for pods. Static or being deleted: {listed(list(self.others))}."
        return "Karpenter has no NodePool that it can use, so it launches no node."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Create a NodePool and its node class, or restore those that were deleted.", "now")
        yield check("See which NodePools exist.", "kubectl get nodepools")

    def waiting(self, context: WordingContext) -> Waiting:
        return SAME_EVERY_LOOP


class EmptyStatus(Observation, frozen=True):
    def text(self, context: WordingContext) -> str:
        return "The status lists no node group"
