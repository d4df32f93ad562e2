"""The faults of groups, sharpened by what only a paste tells."""

import re
from dataclasses import replace as with_fields

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults import group_fault, missing_nodes
from decisions.diagnosis.detect.group_faults.errors import cause_of_error
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.partial_cluster import PartialCluster
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import evidence_of, gist, shortened

GENERAL = (Cause.GROUP_BACKOFF, Cause.PHANTOM_NODE)

_UNREGISTERED = (Kind.UNREGISTERED, Kind.LONG_UNREGISTERED, Kind.REMOVING_UNREGISTERED, Kind.TIMED_OUT)
_BAD_ID = re.compile(
    r"has no provider ?id|wrong id: expected format|provider ?id (?:is )?(?:empty|missing|not set)", re.I
)
_REMARK_ON_ID = re.compile(r"provider[ _-]?id", re.IGNORECASE)
_REMARK_ON_WEIGHTS = re.compile(r"weighted[ _]?capacity|instance weight|\bweights? (?:of |is |= ?)?\d", re.IGNORECASE)
_ERROR_CODE = re.compile(r"\b(?:[A-Z][a-z]+){2,6}\b|\b[A-Z]+_[A-Z_]+\b|is not authorized|[Qq]uota .{0,60}exceeded")
_ABOUT_GROWTH = re.compile(r"creat|provision|resiz|increas|capacity", re.IGNORECASE)
_MOST_LINES = 2000


def fault_of(group: str, partial: PartialCluster) -> Detection | None:
    """Why the group cannot grow, or why its nodes will not come. An empty name stands for one that is not named."""
    if group not in partial.faults:
        partial.faults[group] = list(filter(None, [_find_fault(group, partial)]))
    return next(iter(partial.faults[group]), None)


def all_faults(partial: PartialCluster) -> list[Detection]:
    """The most specific first."""
    if None not in partial.faults:
        partial.faults[None] = _find_all(partial)
    return partial.faults[None]


def _find_fault(group: str, partial: PartialCluster) -> Detection | None:
    frame, autoscaler = partial.frame, partial.autoscaler
    # A paste is about the trouble in it, however long before its last line that was.
    timeless = with_fields(autoscaler, now=None) if frame.is_partial else autoscaler
    found = group_fault(group, None, frame, timeless) or (
        missing_nodes(group, None, frame, autoscaler) if group else None
    )
    if not frame.is_partial or (found and found.cause not in (*GENERAL, Cause.NODES_NOT_JOINING)):
        return found
    if found and found.cause is Cause.GROUP_BACKOFF and group and len(autoscaler.named_groups) == 1:
        unnamed = group_fault("", None, frame, timeless)
        if unnamed and unnamed.cause not in GENERAL:
            return replace(unnamed, subject=group)
    sharpeners = (_wrong_provider_id, _weights, _instances_removed, _quoted_error)
    return next(filter(None, (sharpen(group, found, partial) for sharpen in sharpeners)), found)


def _find_all(partial: PartialCluster) -> list[Detection]:
    groups = {*partial.groups, *(activity.group for activity in partial.frame.cloud.activities)} - {""}
    named = list(filter(None, (fault_of(group, partial) for group in sorted(groups))))
    if any(verdict.cause not in GENERAL for verdict in named):
        return sorted(named, key=lambda verdict: verdict.cause in GENERAL)
    unnamed = fault_of("", partial)
    return [unnamed] if unnamed and (not named or unnamed.cause not in GENERAL) else named


def _is_short(group: str, partial: PartialCluster) -> bool:
    status = partial.autoscaler.group_status(group)
    return bool(status and (status.target or 0) > (status.registered or 0) and status.registered is not None)


def _wrong_provider_id(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    unregistered = partial.autoscaler.latest(*_UNREGISTERED)
    if group and found is None and not _is_short(group, partial):
        return None
    records = (record for record in (partial.frame.log or ())[-_MOST_LINES:] if _BAD_ID.search(record.message))
    logged = [Evidence(source="log", text=shortened(record.message), at=record.at) for record in records][-1:]
    # Nodes outside every group may rightly have no id.
    if not (unregistered or found or any("wrong id" in item.text for item in logged)):
        return None
    removed = {
        (said.node or "").rpartition("/")[2]: said.node
        for said in partial.autoscaler.of_kind(Kind.REMOVING_UNREGISTERED)
    }
    shown = [
        Evidence(source="paste", text=f"{node.name} has the provider id {node.spec.provider_id or '(none)'}")
        for node in partial.nodes
        if removed.get((node.spec.provider_id or node.name.partition(".")[0]).rpartition("/")[2])
        not in (None, node.spec.provider_id)
        or (node.status.capacity and node.status.node_info.kubelet_version and not node.spec.provider_id)
    ][:1]
    remark = partial.remark(_REMARK_ON_ID) if partial.autoscaler.latest(Kind.NOT_AUTOSCALED) else None
    if not (logged or shown or remark):
        return None
    command = "kubectl get nodes -o custom-columns=NAME:.metadata.name,ID:.spec.providerID"
    return Unconverted(
        cause=Cause.PROVIDER_ID_MISMATCH,
        certainty=Certainty.LIKELY if logged else Certainty.POSSIBLE,
        subject=group or "cluster",
        summary="Nodes join, but with a missing or wrong provider id the autoscaler cannot match them to their "
        "instances, and deletes those as unregistered."
        + ("" if logged else " This assumes that they are the same machines."),
        suspects=() if logged else (Cause.NODES_NOT_JOINING,),
        evidence=(*logged, *shown, *filter(None, [remark]), *evidence_of(unregistered)),
        fixes=(
            Fix(summary="Run the cloud controller manager, or start the kubelet with the right --provider-id."),
            Fix(
                summary="Compare the nodes' ids with those of the unregistered instances.",
                when="check",
                command=command,
            ),
        ),
        waiting=Waiting(helps=False, summary="Each new node is deleted in the same way."),
    )


def _weights(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    autoscaler = partial.autoscaler
    waits = autoscaler.about_group(group, Kind.PLACEHOLDERS, Kind.FITS_UPCOMING)
    if not (waits or _is_short(group, partial)) or (found and found.cause is Cause.NODES_NOT_JOINING):
        return None
    weights = sorted({weight for partial_group in partial.groups_like(group) for _, weight in partial_group.weights})
    declared = Evidence(source="paste", text=f"Instance weights: {', '.join(map(str, weights))}")
    shown = declared if weights and weights[-1] > 1 else None if weights else partial.remark(_REMARK_ON_WEIGHTS)
    if shown is None:
        return None
    check = partial.commands().describe_asg(group)
    return Unconverted(
        cause=Cause.WEIGHTED_CAPACITY,
        certainty=Certainty.LIKELY if weights and found else Certainty.POSSIBLE,
        subject=group,
        summary=f"The target of {group} counts weight units, but the autoscaler reads it as nodes, and keeps pods "
        "waiting for the difference. This holds if the weights of its instances add up to the target.",
        evidence=(shown, *(found.evidence if found else evidence_of(*waits[-2:]))),
        fixes=(
            Fix(summary="Raise the desired capacity by hand, above the sum of the weights.", when="now"),
            Fix(summary="Remove the weights from the group's overrides, and use one group for each instance size."),
            Fix(summary="Add up the instances' WeightedCapacity.", when="check", command=check),
        ),
        waiting=Waiting(helps=False, summary="The cloud thinks the target met, so it starts nothing."),
    )


def _instances_removed(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    """Real instances that were given up on show that the cloud did its part, even when no timeout was pasted."""
    autoscaler = partial.autoscaler
    if (found and found.cause is Cause.NODES_NOT_JOINING) or (group and found is None):
        return None
    given_up = autoscaler.of_kind(Kind.REMOVING_UNREGISTERED, Kind.LONG_UNREGISTERED)
    real = [said for said in given_up if "://" in said.text and "placeholder" not in said.text]
    if not real:
        return None
    return Unconverted(
        cause=Cause.NODES_NOT_JOINING,
        certainty=Certainty.LIKELY,
        subject=group or "cluster",
        summary="The cloud starts instances, but they do not become nodes in time, so the autoscaler gives them up.",
        suspects=(Cause.PROVIDER_ID_MISMATCH,),
        evidence=(*evidence_of(*real[-2:]), *(found.evidence if found else ())),
        fixes=(
            Fix(
                summary="Look at the image, the bootstrap settings, the node's permissions and its route to the API.",
                when="now",
            ),
            Fix(
                summary="If they did join, their provider id is wrong.",
                when="check",
                command="kubectl get nodes -o wide",
            ),
        ),
        waiting=Waiting(helps=False, summary="New instances will fail in the same way."),
    )


def _quoted_error(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    """An error of the cloud's that no wording of the autoscaler's introduces."""
    if (group and found is None) or (found and found.cause is not Cause.GROUP_BACKOFF):
        return None
    errors = [
        said.text for said in partial.autoscaler.of_kind(Kind.ERROR)[-20:] if found and _ABOUT_GROWTH.search(said.text)
    ]
    for text in (*errors, *partial.frame.unrecognised[:_MOST_LINES]):
        # Prose speaks of quotas and capacity to rule them out, so only an error's own code counts there.
        cause = cause_of_error(text if text in errors else " ".join(_ERROR_CODE.findall(text[:_MOST_LINES])))
        if cause and (cause is not Cause.CLOUD_ERROR or text in errors):
            return Unconverted(
                cause=cause,
                certainty=Certainty.POSSIBLE,
                subject=group or "cluster",
                summary=f"{cause.label}, if this error is from the autoscaler or its group: {gist(text)}",
                evidence=(Evidence(source="paste", text=shortened(text.strip())), *(found.evidence if found else ())),
                fixes=(partial.commands(text).failures(group),),
            )
    return None
