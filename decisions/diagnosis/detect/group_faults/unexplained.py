"""A group that is in backoff or unhealthy, when the evidence does not say why."""

from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults.backoff import current_skip
from decisions.diagnosis.detect.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.words import evidence_of

_NOT_STARTED = (Cause.CLOUD_CAPACITY, Cause.CLOUD_QUOTA, Cause.CLOUD_ERROR)


def group_backoff(group: NodeGroupEvidence) -> Detection | None:
    backoff, status = group.backoff, group.status
    # A failure that gave its reason is not for this verdict, whether or not it still stands.
    vague = (said for said in group.failures if group.cause_of(said.detail or said.text, said.code) is None)
    failures = [said for said in vague if group.holds(said.at, group.last_launched)]
    failures += [said for said in group.said(Kind.TIMED_OUT) if group.holds(said.at, group.last_joined)]
    evidence = (*evidence_of(*failures[-2:]), *(backoff.evidence if backoff else ()))
    told = " ".join(item.text for item in evidence)
    # A status that shows no backoff knows better than an old failure.
    if not backoff and (not failures or (status and status.scale_up != "InProgress")):
        return _unhealthy(group)
    suspects: tuple[Cause, ...]
    if any(word in told for word in ("timeout", "timed out", "failed to register")):
        what, suspects = "no node came in time", (Cause.NODES_NOT_JOINING, *_NOT_STARTED)
        doubt = "whether the instances never started or never joined"
    elif "provision" in told or "placeholder" in told:
        what, suspects = "the cloud could not start the instances", _NOT_STARTED
        doubt = "why; most often the cloud has no capacity, or a quota ran out"
    else:
        what, suspects = "a scale-up failed", (*_NOT_STARTED, Cause.NODES_NOT_JOINING, Cause.CLOUD_ACCESS_DENIED)
        doubt = "why it failed"
    state = "has put {} in backoff, because" if backoff else "last tried {} without success:"
    check = group.commands.failures(group.name)
    if not group.name:
        check = Fix(summary="See which group it is, and why.", when="check", command=group.commands.status())
    return Unconverted(
        cause=Cause.GROUP_BACKOFF,
        # A retry is no news, and must not end the alert that its failure would raise again.
        certainty=Certainty.LIKELY if backoff or status else Certainty.POSSIBLE,
        subject=group.subject,
        summary=f"The autoscaler {state.format(group.label)} {what}. The evidence does not say {doubt}.",
        suspects=suspects,
        evidence=evidence,
        fixes=(check, *group.end_backoff()),
        waiting=group.waiting(None, "That helps only if the fault has passed."),
    )


def _unhealthy(group: NodeGroupEvidence) -> Detection | None:
    status = group.status
    skip = current_skip(group.name, (Skip.UNHEALTHY,), group.autoscaler)
    if not (status.health == "Unhealthy" if status else skip):
        return None
    counts = f" ({status.ready} of {status.target} are)" if status and None not in (status.ready, status.target) else ""
    return Unconverted(
        cause=Cause.GROUP_BACKOFF,
        certainty=Certainty.LIKELY,
        subject=group.subject,
        summary=f"The autoscaler will not grow {group.label}, because too few of its nodes are ready{counts}.",
        suspects=(Cause.NODES_NOT_JOINING, *_NOT_STARTED),
        evidence=(*group.status_evidence(), *evidence_of(skip)),
        fixes=(
            Fix(summary="Repair or remove the group's nodes that are not Ready.", when="now"),
            Fix(summary="List them.", when="check", command="kubectl get nodes -o wide"),
            group.commands.failures(group.name),
        ),
        waiting=group.waiting(None, "The group is used again once enough of its nodes are ready."),
    )
