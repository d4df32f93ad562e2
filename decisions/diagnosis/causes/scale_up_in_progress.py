from collections.abc import Iterator
from datetime import datetime
from enum import Enum, auto

from msgspec.structs import replace

from decisions.diagnosis.causes.shared.node_pool import claim_check
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class Stage(Enum):
    REQUESTED = auto()
    EXPECTED = auto()
    """The autoscaler counts on a node, and nothing shows the request."""
    TEMPLATE_UNKNOWN = auto()
    NEXT_LOOP = auto()
    AUTOSCALER_UNSEEN = auto()
    DECLINED_EARLIER = auto()
    UNANSWERED = auto()
    FITS_SOME_NODES = auto()
    TEMPORARY_TAINT = auto()
    HAS_ROOM = auto()
    POD_TERMINATING = auto()
    RESOURCE_STARTING = auto()
    TAINT_STARTING = auto()


_STARTING = "This assumes that the node is still starting."
_SUMMARIES = {
    Stage.REQUESTED: "{new_nodes} on the way{requested}.",
    Stage.EXPECTED: "{new_nodes} expected for the pod. This assumes that the autoscaler really requested it.",
    Stage.TEMPLATE_UNKNOWN: "Nodes of {groups} are on the way. This assumes that the pod fits them.",
    Stage.NEXT_LOOP: "The pod fits {groups}, which can grow. The autoscaler should request a node in its next loops.",
    Stage.AUTOSCALER_UNSEEN: "The pod fits {groups}. This assumes that an autoscaler will request a node.",
    Stage.DECLINED_EARLIER: "The pod fits {groups}, which can grow. The autoscaler added no node earlier; this "
    "assumes that its reason no longer holds.",
    Stage.UNANSWERED: "The autoscaler has not answered yet. This assumes that the pod fits {groups}, whose template "
    "is unknown.",
    Stage.FITS_SOME_NODES: "The pod fits some nodes of {groups}. This assumes that the autoscaler uses one of those as "
    "its template.",
    Stage.TEMPORARY_TAINT: "The pod fits {groups}. This assumes that the template lacks the temporary taint {key}.",
    Stage.HAS_ROOM: "The pod fits {nodes}. The scheduler has not placed the pod yet.",
    Stage.POD_TERMINATING: "The pod fits {nodes} once a terminating pod there has ended.",
    Stage.RESOURCE_STARTING: f"The new node {{nodes}} of {{groups}} offers no {{key}} yet. {_STARTING}",
    Stage.TAINT_STARTING: f"The new node {{nodes}} of {{groups}} still has the taint {{key}}. {_STARTING}",
}


class ScaleUpInProgress(Detection, frozen=True, kw_only=True):
    cause = Cause.SCALE_UP_IN_PROGRESS
    docs = Docs(
        meaning="A node that the pod fits has been requested, or is about to be, and nothing shows that it is late.",
        confirm="The node group's target is above its node count.",
        fix="Wait.",
    )

    stage: Stage
    groups: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    """The taint or the resources."""
    upcoming: int = 1
    requested_at: datetime | None = None
    deadline: datetime | None = None
    others: tuple["ScaleUpInProgress", ...] = ()
    """For the workload's pods that are at other stages."""

    def merged(self, other: "ScaleUpInProgress") -> "ScaleUpInProgress":
        """With the facts of more pods of the same workload."""
        if other.stage is not self.stage:
            is_known = any(known.stage is other.stage for known in self.others)
            others = [known.merged(other) if known.stage is other.stage else known for known in self.others]
            return replace(self, others=tuple(others if is_known else [*others, other]))
        if self.keys:
            return self
        return replace(
            self,
            groups=tuple(dict.fromkeys(self.groups + other.groups)),
            nodes=tuple(dict.fromkeys(self.nodes + other.nodes)),
            upcoming=self.upcoming if set(other.groups) <= set(self.groups) else self.upcoming + other.upcoming,
            requested_at=self.requested_at if self.requested_at == other.requested_at else None,
            deadline=max(filter(None, (self.deadline, other.deadline)), default=None),
        )

    def summary(self, context: WordingContext) -> str:
        groups, clock = context.names(self.groups), context.clock(self.requested_at)
        of = f" of {groups}" if self.groups else ""
        own = _SUMMARIES[self.stage].format(
            groups=groups,
            nodes=listed(list(self.nodes)),
            key=listed(list(self.keys)),
            new_nodes=f"A node{of} is" if self.upcoming == 1 else f"{self.upcoming:,} nodes{of} are",
            requested=f", requested at {clock}" if clock else "",
        )
        return " ".join([own, *(f"For other pods: {other.summary(context)}" for other in self.others)])

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if context.is_partial and self.stage in (Stage.REQUESTED, Stage.EXPECTED):
            yield check("If this takes over ten minutes, see the node group's state.", context.autoscaler.status())

    def waiting(self, context: WordingContext) -> Waiting:
        if self.stage in (Stage.RESOURCE_STARTING, Stage.TAINT_STARTING):
            return Waiting(helps=True, summary="Device plugins and CNI agents take a few minutes to start.")
        if self.stage in (Stage.REQUESTED, Stage.EXPECTED):
            summary = "A node usually takes a few minutes. The autoscaler gives up after --max-node-provision-time."
            return Waiting(helps=True, until=self.deadline, summary=summary)
        return Waiting(helps=True, summary="No action is needed.")


class ClaimOnItsWay(ScaleUpInProgress, frozen=True, kw_only=True):
    """Karpenter's."""

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if context.is_partial:
            yield claim_check(None, "If this takes over five minutes, read the NodeClaim's conditions.")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=True, summary="Karpenter's nodes usually take a minute or two.")
