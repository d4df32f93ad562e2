from collections.abc import Iterator
from datetime import timedelta
from enum import Enum, auto
from shlex import join

from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist, listed, span
from decisions.karpenter.disruption_checks import Check, DisruptionBlock


class Missing(Enum):
    """What the evidence lacks."""

    ANY_MESSAGE = auto()
    AUTOSCALER_MESSAGE = auto()
    EVENTS = auto()
    """The log shows that the autoscaler added no node, and its event would say why."""
    REASON = auto()
    TEMPLATES = auto()
    CHANGE_THAT_FITS = auto()
    """No three changes make the pod fit a group."""


class Unknown(Detection, frozen=True, kw_only=True):
    cause = Cause.UNKNOWN
    docs = Docs(
        meaning="The evidence is not enough to name a cause.",
        confirm="The verdict names what is missing.",
        fix="Run the command in the verdict, and give Whyscale its output as well.",
    )

    certainty: Certainty = Certainty.POSSIBLE
    missing: Missing = Missing.REASON

    def summary(self, context: WordingContext) -> str:
        return {
            Missing.ANY_MESSAGE: "The pod is Pending, and the input does not say why.",
            Missing.AUTOSCALER_MESSAGE: "The scheduler finds no node for the pod, and the input has no message from "
            "the autoscaler about the pod.",
            Missing.TEMPLATES: "No node group's template is known, so the scale-up cannot be re-run, and the "
            "autoscaler gave no reason.",
            Missing.CHANGE_THAT_FITS: "The pod fits no node group, even after three changes. Each node group's "
            "failures are listed.",
        }.get(self.missing, "The autoscaler adds no node for the pod, and the input does not say why.")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield {
            Missing.AUTOSCALER_MESSAGE: check(
                "See whether the autoscaler runs, and its log.", context.autoscaler.log()
            ),
            Missing.REASON: rerun_check("A re-run tests the pod on every node group."),
            Missing.TEMPLATES: check(
                "Add the nodes to the input, and name their node group label with --group-label.",
                "kubectl get nodes -o json",
            ),
            Missing.CHANGE_THAT_FITS: Advice("Add a node group that is made for this pod."),
        }.get(self.missing, check("Read the pod's events.", context.pod.show("describe")))

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting()


class FitsWithoutScaleUp(Unknown, frozen=True, kw_only=True):
    """The re-run finds groups that fit, and too little is known to say that the autoscaler is wrong."""

    groups: tuple[str, ...]
    is_managed: bool
    unanswered_for: timedelta | None = None
    """None when the autoscaler has declined the pod."""
    not_modelled: tuple[str, ...] = ()

    def summary(self, context: WordingContext) -> str:
        fits = f"The pod fits {context.names(self.groups)} in the re-run, but"
        if self.unanswered_for:
            return f"{fits} has waited {span(self.unanswered_for)} with no message from the autoscaler."
        if self.not_modelled:
            return f"{fits} the autoscaler adds no node. The re-run does not model {listed(list(self.not_modelled))}."
        return f"{fits} the autoscaler adds no node. Nothing shows that the autoscaler manages that node group."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.is_managed or self.not_modelled:
            yield check("Read what the autoscaler's log says of the pod.", context.autoscaler.log())
        else:
            yield check("See which node groups the autoscaler manages.", context.autoscaler.status())


class UnreadError(Unknown, frozen=True, kw_only=True):
    subject: str = "autoscaler"
    error: str

    def summary(self, context: WordingContext) -> str:
        return f"The text has an error that Whyscale cannot interpret: {gist(self.error)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("See whether the autoscaler's loops go on after the error.", context.autoscaler.log("--tail=200"))


class UpcomingWithoutRequest(Unknown, frozen=True, kw_only=True):
    """The subject is the node group."""

    def summary(self, context: WordingContext) -> str:
        return (
            "Loop after loop, the autoscaler keeps the pod waiting for an upcoming node of "
            f"{context.name(self.subject)}. The log shows no request for that node, so the node may never come."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("See whether the node group has a scale-up in progress.", context.autoscaler.status())


class SelectorOrDaemonSet(Unknown, frozen=True, kw_only=True):
    def summary(self, context: WordingContext) -> str:
        return (
            "The pod's node affinity or selector matches no node group. This autoscaler version says the same of a "
            "DaemonSet's pod whose node is full, and the input does not show the pod's owner."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("See the pod's owner, and what the pod selects.", context.pod.show())


class NodePoolsUnread(Unknown, frozen=True, kw_only=True):
    pool: str | None = None

    def summary(self, context: WordingContext) -> str:
        pool = f" ({self.pool})" if self.pool else ""
        return (
            f"The pod fits no node group of the Cluster Autoscaler, and can run on Karpenter's nodes{pool}. "
            "The input lacks Karpenter's NodePools."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("Add Karpenter's objects to the input.", "kubectl get nodepools,nodeclaims,ec2nodeclasses -o json")


class KarpenterSaidNothing(Unknown, frozen=True, kw_only=True):
    """Of why a pod in a paste has no node."""

    claims: int = 0
    """How many NodeClaims it has planned for the pod."""

    def summary(self, context: WordingContext) -> str:
        if self.claims:
            return (
                f"Karpenter has planned {self.claims} NodeClaims for the pod, one after another. The text does not "
                "say why none gave the pod a node."
            )
        return "The pod has no node, and the evidence has no message from Karpenter about it."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("Read the conditions of the NodePools and NodeClaims.", "kubectl describe nodepools,nodeclaims")


class UnreadKarpenterError(UnreadError, frozen=True, kw_only=True):
    def summary(self, context: WordingContext) -> str:
        return f"Karpenter reports an error that Whyscale cannot interpret: {gist(self.error)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("See whether the NodePools and NodeClaims are ready.", "kubectl get nodepools,nodeclaims")


class UnknownForNode(Unknown, frozen=True, kw_only=True):
    """Without any fact set, the node's pods were not read."""

    has_group: bool = True
    unneeded_for: timedelta | None = None
    pod: str | None = None
    message: str = ""
    """A reason of the autoscaler's for keeping the pod, which has no cause code."""

    def summary(self, context: WordingContext) -> str:
        if self.message:
            return f"{f'The pod {self.pod}' if self.pod else 'A pod'} blocks scale-down: {gist(self.message)}"
        if self.unneeded_for:
            waited = span(self.unneeded_for)
            return f"The re-run has found the node unneeded for over {waited}, and nothing shows why it stays."
        return "The node's pods were not read." if self.has_group else "Nothing shows which node group the node is in."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.message or self.unneeded_for:
            yield check("Read five minutes of the autoscaler's log at --v=4 for this node.", context.autoscaler.log())
        elif self.has_group:
            yield Advice("Add the output of `kubectl get pods -A -o json`.")
        else:
            yield Advice("Name the node group's label with --group-label.")


class UnknownDisruption(UnknownForNode, frozen=True, kw_only=True):
    hold: DisruptionBlock | None = None
    """None when the re-run has long found that the node can go."""
    node: str

    def summary(self, context: WordingContext) -> str:
        if self.hold is None:
            return super().summary(context)
        names = f": {listed(list(self.hold.names))}" if self.hold.names else ""
        return {
            Check.LABELS: f"Karpenter cannot price the node, because it lacks a label or its type is unknown{names}.",
            Check.POOL: "Karpenter cannot find the node's NodePool or that NodePool's instance types.",
            Check.NOT_RERUN: "No annotation, budget or setting keeps the node. Its consolidation was not re-run, "
            "because Whyscale re-runs only the emptiest nodes of a large or busy cluster. No recent event explains it.",
        }.get(self.hold.check, "The node's pods or its NodePool were not read.")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(f"Read Karpenter's events on the node with `{join(('kubectl', 'describe', 'node', self.node))}`.")
