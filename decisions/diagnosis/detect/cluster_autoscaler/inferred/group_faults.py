"""The faults of node groups, made more specific by the manifests and errors in a paste."""

import re

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import DECISIONS
from decisions.diagnosis.causes.autoscaler_error import TemplateFails
from decisions.diagnosis.causes.nodes_not_joining import NodesNotJoining
from decisions.diagnosis.causes.provider_id_mismatch import ProviderId, ProviderIdMismatch, ReadyNodes
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.causes.weighted_capacity import DeclaredWeights, WeightedCapacity
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.partial_cluster import PartialCluster, is_named
from decisions.diagnosis.detect.cluster_autoscaler.group_faults import group_fault, missing_nodes
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.cloud import failure_type
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.fragments import node_name
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of, shortened
from decisions.providers import classify_error, pool_of
from decisions.providers.base import ErrorClass

GENERAL = (Cause.GROUP_BACKOFF, Cause.PHANTOM_NODE)

_UNREGISTERED = (Kind.UNREGISTERED, Kind.LONG_UNREGISTERED, Kind.REMOVING_UNREGISTERED, Kind.TIMED_OUT)
_BAD_ID = re.compile(
    r"has no provider ?id|wrong id: expected format|provider ?id (?:is )?(?:empty|missing|not set)", re.I
)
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
    # A paste is about the failure in it, however long before its last line that was.
    timeless = replace(autoscaler, now=None) if frame.is_partial else autoscaler
    found = group_fault(group, None, frame, timeless) or missing_nodes(group, None, frame, autoscaler)
    if not frame.is_partial or (found and found.cause not in (*GENERAL, Cause.NODES_NOT_JOINING)):
        return found
    if found and found.cause is Cause.GROUP_BACKOFF and group and len(autoscaler.named_groups) == 1:
        unnamed = group_fault("", None, frame, timeless)
        if unnamed and unnamed.cause not in GENERAL:
            return replace(unnamed, subject=group)
    refiners = (_wrong_provider_id, _nodes_not_counted, _weights, _instances_removed, _quoted_error, _no_template)
    return next(filter(None, (refine(group, found, partial) for refine in refiners)), found)


def _find_all(partial: PartialCluster) -> list[Detection]:
    groups = {*partial.groups, *(activity.group for activity in partial.frame.cloud.activities)} - {""}
    named = list(filter(None, (fault_of(group, partial) for group in sorted(groups))))
    if any(fault.cause not in GENERAL for fault in named):
        return sorted(named, key=lambda fault: fault.cause in GENERAL)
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
    shown = _node_with_wrong_id(partial)
    if not (logged or shown):
        return None
    return ProviderIdMismatch(
        certainty=Certainty.LIKELY if logged else Certainty.POSSIBLE,
        subject=group or UNNAMED,
        suspects=() if logged else (Cause.NODES_NOT_JOINING,),
        evidence=(*logged, *shown, *evidence_of(unregistered)),
    )


def _node_with_wrong_id(partial: PartialCluster) -> tuple[ProviderId, ...]:
    """A pasted node that has no providerID, or one that differs from that of the same instance when it was removed."""
    removals = partial.autoscaler.of_kind(Kind.REMOVING_UNREGISTERED)
    removed = {message.node.rpartition("/")[2]: message.node for message in removals if message.node}
    for node in partial.nodes:
        actual = node.spec.provider_id
        instance = (actual or node.name.partition(".")[0]).rpartition("/")[2]
        is_complete = node.status.capacity and node.status.node_info.kubelet_version
        if removed.get(instance, actual) != actual or (is_complete and not actual):
            return (ProviderId(node_name(node.name), actual, source="paste"),)
    return ()


def _nodes_not_counted(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    """The autoscaler knows no node of the group and still expects some, while the text shows them Ready."""
    unknown, upcoming = (
        partial.autoscaler.about_group(group, Kind.NO_READINESS),
        partial.autoscaler.latest(Kind.UPCOMING),
    )
    if not (unknown and upcoming and upcoming.count) or (found and found.cause not in GENERAL):
        return None
    ready = [
        node.name for node in partial.nodes if node.is_ready and (pool_of(node) == group or is_named(node.name, group))
    ]
    if not ready:
        return None
    return ProviderIdMismatch(
        certainty=Certainty.POSSIBLE,
        subject=group,
        count=len(ready),
        suspects=(Cause.NODES_NOT_JOINING,),
        evidence=(*evidence_of(unknown[-1], upcoming), ReadyNodes(tuple(ready), source="paste")),
    )


def _no_template(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    said = partial.autoscaler.about_group(group, Kind.TEMPLATE_MISSING, Kind.REFUSED, Kind.WASTE, Kind.SETTING_SIZE)
    if not said or said[-1].kind is not Kind.TEMPLATE_MISSING or (found and found.cause not in GENERAL):
        return None
    return TemplateFails(subject=group, evidence=evidence_of(said[-1]), error=said[-1].text)


def _weights(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    autoscaler = partial.autoscaler
    waits = autoscaler.about_group(group, Kind.PLACEHOLDERS, Kind.FITS_UPCOMING)
    if not (waits or _is_short(group, partial)) or (found and found.cause is Cause.NODES_NOT_JOINING):
        return None
    weights = sorted({weight for declared in partial.groups_like(group) for _, weight in declared.weights})
    if max(weights, default=1) <= 1:
        return None
    shown = DeclaredWeights(tuple(weights), source="paste")
    return WeightedCapacity(
        certainty=Certainty.LIKELY if found else Certainty.POSSIBLE,
        subject=group,
        evidence=(shown, *(found.evidence if found else evidence_of(*waits[-2:]))),
    )


def _instances_removed(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    """The removal of real instances shows that the cloud started them, even when no timeout was pasted."""
    autoscaler = partial.autoscaler
    if (found and found.cause is Cause.NODES_NOT_JOINING) or (group and found is None):
        return None
    removals = autoscaler.of_kind(Kind.REMOVING_UNREGISTERED, Kind.LONG_UNREGISTERED)
    real = [message for message in removals if "://" in message.text and "placeholder" not in message.text]
    if not real:
        return None
    return NodesNotJoining(
        subject=group or UNNAMED,
        suspects=(Cause.PROVIDER_ID_MISMATCH,),
        evidence=(*evidence_of(*real[-2:]), *(found.evidence if found else ())),
    )


def _quoted_error(group: str, found: Detection | None, partial: PartialCluster) -> Detection | None:
    """A cloud error that is quoted outside any known message of the autoscaler."""
    if (group and found is None) or (found and found.cause is not Cause.GROUP_BACKOFF):
        return None
    logged = [message.text for message in partial.autoscaler.of_kind(Kind.ERROR)[-20:]]
    errors = [text for text in logged if found and _ABOUT_GROWTH.search(text)]
    # Beside loops that go on, an error may be about anything.
    others = [] if partial.autoscaler.latest(*DECISIONS) else logged
    for text in (*errors, *others, *partial.frame.unrecognised[:_MOST_LINES]):
        # Prose speaks of quotas and capacity to rule them out, so only an error's own code counts there.
        error_class = classify_error(text if text in errors else " ".join(_ERROR_CODE.findall(text[:_MOST_LINES])))
        home = failure_type(error_class)
        if error_class is not ErrorClass.NO_REASON and (home.cause is not Cause.CLOUD_ERROR or text in errors):
            return home(
                certainty=Certainty.POSSIBLE,
                subject=group or UNNAMED,
                error=text,
                error_class=error_class,
                is_attributed=False,
                evidence=(Evidence(source="paste", text=shortened(text.strip())), *(found.evidence if found else ())),
            )
    return None
