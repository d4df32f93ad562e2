"""A template from zero lacks a label or a resource that the group's real nodes have."""

from decisions.cluster import names
from decisions.cluster.quantity import describe_amount, format_amount, is_bytes
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import format_labels, label_keys, singles_out
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.group_commands import grow_command, tag_command, template_tags
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.node_info import allocatable_of

_DISK = "ephemeral-storage"
# The kubelet holds back a tenth of the disk for eviction, and a little more for itself.
_USABLE_DISK_SHARE = 0.85


def missing_label(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    real, name = trial.group.real, trial.group.name
    if real is None:
        return None
    own = trial.template.labels
    # A tag with the wrong value is as good as none. Where the nodes are is not the tags' to say.
    wanted = label_keys(failed.failures) - (own.keys() & {names.HOSTNAME, *names.ZONE_KEYS})
    labels = {key: value for key, value in real.labels.items() if key in wanted and own.get(key) != value}
    tagged = trial.with_template(trial.template.with_labels(labels))
    if not labels or not failed.eased_by(tagged):
        return None
    wrong = {key: own[key] for key in labels if key in own}
    summary = (
        f"Real nodes of {name} have the label {format_labels(labels)}, but the autoscaler has no node of it to copy, "
        "and the template that it builds from the group's tags "
        + (f"has {format_labels(wrong)}." if wrong else "lacks that label.")
    )
    proposals = _proposals(failed, tagged, template_tags("label", labels))
    return Obstacle(Cause.TEMPLATE_MISSING_LABEL, summary, tagged, proposals, in_group=True)


def missing_resource(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    if trial.template.origin not in ("cloud", "snapshot"):
        return None
    offered = allocatable_of(trial.template.node)
    for failure in failed.of(Constraint.RESOURCE):
        resource, asked = failure.key, failure.requested or 0
        needed = asked - (failure.available or 0)
        amount = _real_amount(failed, resource)
        assumed = amount is None and resource != _DISK
        if offered.get(resource) or (amount or needed) < needed or (assumed and not _may_have(trial, resource)):
            continue
        tagged = trial.with_template(trial.template.with_resources({resource: amount or needed}))
        summary = (
            f"It asks for {describe_amount(resource, asked)}. The autoscaler has no node of {trial.group.name} to "
            f"copy, and the template that it builds from the group's tags has no {resource} at all."
        )
        summary += " This assumes that its real nodes have some, since the pod is aimed at them." * assumed
        size = amount or (_round_up(needed) if is_bytes(resource) else needed)
        tags = template_tags("resources", {resource: format_amount(resource, size)})
        note = "" if amount else " That is only what one pod needs: give the amount that its nodes really offer."
        proposals = _proposals(failed, tagged, tags, note)
        return Obstacle(
            Cause.TEMPLATE_MISSING_RESOURCE,
            summary,
            tagged,
            proposals,
            in_group=True,
            suspects=(Cause.POD_TOO_LARGE,) * assumed,
            assumed=assumed,
        )
    return None


def _may_have(trial: Trial, resource: str) -> bool:
    """The instance type tells its CPU, memory and GPUs. Of any other resource, only a real node does."""
    real = trial.group.real
    is_told = resource in ("cpu", "memory", "pods", names.GPU) or (real is not None and real.origin != "cloud")
    return not is_told and singles_out(trial)


def _real_amount(failed: FailedTrial, resource: str) -> int | None:
    group = failed.trial.group
    if amount := allocatable_of(group.real.node).get(resource) if group.real else None:
        return amount
    disk = group.cloud.disk_bytes if group.cloud and resource == _DISK else None
    return int(disk * _USABLE_DISK_SHARE) >> 30 << 30 if disk else None


def _round_up(size: int) -> int:
    return -(-size >> 20) << 20


def _proposals(failed: FailedTrial, tagged: Trial, tags: dict[str, str], note: str = "") -> tuple[Proposal, ...]:
    group, context = tagged.group, failed.context
    return (
        Proposal(
            f"Tag {group.name} with {format_labels(tags)}.{note}", tagged, command=tag_command(group, tags, context)
        ),
        Proposal(
            f"Start one node in {group.name} by hand. The autoscaler copies it from then on, until it restarts.",
            when="now",
            command=grow_command(group, 1, context),
        ),
    )
