from collections.abc import Iterator
from enum import Enum, auto

from decisions.diagnosis.causes.shared.advice import failures_check
from decisions.diagnosis.causes.shared.group_fault import GroupFault
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import span

NOT_STARTED = (Cause.CLOUD_CAPACITY, Cause.CLOUD_QUOTA, Cause.CLOUD_ERROR)


class Symptom(Enum):
    TIMED_OUT = auto()
    NOT_STARTED = auto()
    FAILED = auto()
    UNHEALTHY = auto()


_FAILURES = {
    Symptom.TIMED_OUT: "timed out. The evidence does not say whether the instances never started or never joined",
    Symptom.NOT_STARTED: "failed because the cloud could not start the instances. The evidence does not say why. "
    "Most often the cloud has no capacity, or a quota is used up",
    Symptom.FAILED: "failed. The evidence does not say why",
}


class GroupBackoff(GroupFault, frozen=True, kw_only=True):
    cause = Cause.GROUP_BACKOFF
    docs = Docs(
        meaning="The node group is in backoff or unhealthy, and the evidence does not say why.",
        confirm="The status ConfigMap says `Backoff` or `Unhealthy`.",
        fix="Read the cloud's record of launches, or give Whyscale the autoscaler's log or read access to the cloud.",
    )

    suspects: tuple[Cause, ...] = (*NOT_STARTED, Cause.NODES_NOT_JOINING)
    symptom: Symptom | None = None
    """None when it is known only that the autoscaler skips the group."""
    groups: tuple[str, ...] = ()
    """All the skipped groups, where there may be several."""
    ready: int | None = None
    target: int | None = None

    def summary(self, context: WordingContext) -> str:
        group = context.names(self.groups or [self.group])
        if self.symptom is None:
            return f"The autoscaler skips {group} as unhealthy or in backoff. The evidence does not say why."
        if self.symptom is Symptom.UNHEALTHY:
            counts = f" ({self.ready} of {self.target})" if self.ready is not None and self.target else ""
            return f"The autoscaler does not scale up {group}, because too few of its nodes are Ready{counts}."
        failure = _FAILURES[self.symptom]
        if self.in_backoff:
            return f"The autoscaler has put {group} in backoff after a scale-up {failure}."
        assumption = " This assumes that no later scale-up worked." if self.certainty is Certainty.POSSIBLE else ""
        return f"The last scale-up of {group} {failure}.{assumption}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.symptom is Symptom.UNHEALTHY:
            yield Advice("Repair or remove the node group's nodes that are not Ready.", "now")
            yield check("See which nodes are not Ready.", "kubectl get nodes -o wide")
        if self.group:
            yield failures_check(context, self.group)
        else:
            yield check("See which node group is failing, and why.", context.autoscaler.status())
        yield from self.end_backoff(context)

    def waiting(self, context: WordingContext) -> Waiting:
        if self.symptom is Symptom.UNHEALTHY:
            return Waiting(summary="The autoscaler uses the node group again once enough of its nodes are Ready.")
        outlook = "Waiting helps only if the fault was temporary."
        if self.symptom is None:
            longest = span(context.flags.duration("max-node-group-backoff-duration"))
            return Waiting(summary=f"A backoff lasts at most {longest}. {outlook}")
        return self.next_try(context, None, outlook)
