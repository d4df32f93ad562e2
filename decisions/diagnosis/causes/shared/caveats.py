"""Facts that qualify a verdict of any cause."""

from collections.abc import Iterator

from decisions.diagnosis.detection import Advice, Caveat, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted


class UnknownTemplates(Caveat, frozen=True):
    groups: tuple[str, ...]

    def sentence(self, context: WordingContext) -> str:
        return f"This assumes that the pod is not meant for {context.names(self.groups)}, whose template is unknown."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        command = context.provider.describe(context.group(self.groups[0]))
        yield check(f"See what nodes {context.names(self.groups)} would add.", command)


class OnlyUnknownTemplatesLeft(UnknownTemplates, frozen=True):
    def sentence(self, context: WordingContext) -> str:
        return f"This assumes that the pod is meant for {context.names(self.groups)}, since no other node group fits."


class UnknownTemplatesTainted(UnknownTemplates, frozen=True):
    def sentence(self, context: WordingContext) -> str:
        return (
            f"The autoscaler refused {context.names(self.groups)} for a taint, and tested no further. With a "
            "toleration, the pod might fit there."
        )


class AutoProvisioning(Caveat, frozen=True):
    has_declined: bool

    def sentence(self, context: WordingContext) -> str:
        if self.has_declined:
            return "Node auto-provisioning is on, but created no node pool for the pod. Check its resource limits."
        return "Node auto-provisioning is on, and may create a node pool for the pod within a few minutes."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("See what node auto-provisioning decided.", context.autoscaler.log())

    def waiting(self) -> Waiting | None:
        return (
            None if self.has_declined else Waiting(summary="Waiting helps if the new node pool is within the limits.")
        )


class MeantForGroup(Caveat, frozen=True):
    """Nothing shows that the pod fits the group in question."""

    def sentence(self, context: WordingContext) -> str:
        return "This assumes that the pod is meant for that node group."


class UnknownZones(Caveat, frozen=True):
    group: str

    def sentence(self, context: WordingContext) -> str:
        return "A node group that spans more zones than it has nodes in would give the same result."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("See which zones the node groups span.", context.provider.describe(context.group(self.group)))


class OtherSample(Caveat, frozen=True):
    """The autoscaler copies any one node of a group, and took another than the re-run did."""

    group: str
    node: str

    def sentence(self, context: WordingContext) -> str:
        return (
            f"The nodes of {context.name(self.group)} differ: the pod fits a copy of some, but not of {self.node}. "
            "A later loop may copy another node and succeed."
        )


class FullGroupsUntested(Caveat, frozen=True):
    groups: tuple[str, ...]
    count: int

    def sentence(self, context: WordingContext) -> str:
        which = context.names(self.groups) if self.groups else counted(max(self.count, 1), "node group")
        return f"The autoscaler skipped {which} for being at the maximum size, without testing the pod there."


class OlderEventDiffers(Caveat, frozen=True):
    def sentence(self, context: WordingContext) -> str:
        return "An older or undated event gives other reasons. This answer uses the latest event."


class MeantForPool(Caveat, frozen=True):
    def sentence(self, context: WordingContext) -> str:
        return "Karpenter does not say so, and this assumes that the pod needs that NodePool."
