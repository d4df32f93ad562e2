"""The autoscaler considered a pod and added no node. The group nearest to fitting explains it."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.diagnosis.causes.autoscaler_disagrees import AutoscalerDisagrees
from decisions.diagnosis.causes.cluster_limit_reached import ClusterLimitReached, limit_flags
from decisions.diagnosis.causes.group_backoff import GroupBackoff
from decisions.diagnosis.causes.max_size_reached import MaxSizeReached
from decisions.diagnosis.causes.no_node_groups import NothingDiscovered
from decisions.diagnosis.causes.shared.caveats import FullGroupsUntested
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.cluster_autoscaler.inferred import placement, topology
from decisions.diagnosis.detect.cluster_autoscaler.inferred.group_faults import GENERAL, all_faults, fault_of
from decisions.diagnosis.detect.cluster_autoscaler.inferred.node_resources_fit import (
    largest_room,
    requests_of,
    size_refusal,
)
from decisions.diagnosis.detect.cluster_autoscaler.inferred.rejections import (
    Guess,
    Rejection,
    RejectionsByPlugin,
    Strength,
)
from decisions.diagnosis.detect.cluster_autoscaler.sibling_names import family_of
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of
from decisions.providers.instance_names import nominal_size

# A group gives only the first filter that fails, so one that fails a later filter is nearer to fitting.
_LAST_FILTER_FIRST: dict[str, Callable[[Rejection, RejectionsByPlugin], Guess]] = {
    "DynamicResources": placement.claim_refusal,
    "InterPodAffinity": topology.affinity_refusal,
    "PodTopologySpread": topology.spread_refusal,
    "VolumeZone": topology.volume_refusal,
    "VolumeBinding": topology.volume_refusal,
    "NodeResourcesFit": size_refusal,
    "NodePorts": placement.port_refusal,
    "NodeAffinity": placement.selector_refusal,
    "TaintToleration": placement.taint_refusal,
    "NodeUnschedulable": placement.stale_template,
}
_FAILING = (Skip.BACKOFF, Skip.UNHEALTHY, Skip.NOT_READY, Skip.NO_TEMPLATE)
_SMALL = {"cpu": 1000, "memory": 2 << 30}


def why_declined(rejections: RejectionsByPlugin) -> Detection | None:
    guesses = [
        judge(rejections.refusals[plugin], rejections)
        for plugin, judge in _LAST_FILTER_FIRST.items()
        if plugin in rejections.refusals
    ]
    guesses += _skipped(rejections)
    if not guesses:
        return None if rejections.refusals else _without_reasons(rejections)
    best = max(guesses, key=lambda guess: guess.strength).verdict
    rivals = (guess.verdict.cause for guess in guesses if guess.strength >= Strength.HINTED)
    suspects = tuple(cause for cause in dict.fromkeys((*best.suspects, *rivals)) if cause is not best.cause)
    full = rejections.skips.get(Skip.MAX_SIZE)
    if full and best.cause is not Cause.MAX_SIZE_REACHED:
        best = best.qualified(FullGroupsUntested(tuple(full.groups), full.count))
    return replace(best, suspects=suspects)


def _skipped(rejections: RejectionsByPlugin) -> Iterator[Guess]:
    skips = rejections.skips
    if failing := [skips[skip] for skip in _FAILING if skip in skips]:
        yield _failing(failing, rejections)
    if Skip.CLUSTER_LIMIT in skips:
        yield Guess(Strength.BACKOFF, _cluster_limit(skips[Skip.CLUSTER_LIMIT]))
    if Skip.MAX_SIZE in skips:
        full = skips[Skip.MAX_SIZE]
        yield Guess(
            Strength.ROUTINE if _would_be_too_small(full, rejections) else Strength.UNTESTED_GROUP,
            at_maximum(full, rejections),
        )


def _would_be_too_small(full: Rejection, rejections: RejectionsByPlugin) -> bool:
    """Each full group has a sibling that was tested and is too small, so a higher maximum would not help."""
    too_small = {family_of(group) for group in rejections.refusals.get("NodeResourcesFit", Rejection()).groups}
    return bool(full.groups) and all(family_of(group) in too_small for group in full.groups)


def _failing(skips: list[Rejection], rejections: RejectionsByPlugin) -> Guess:
    partial = rejections.partial
    named = list(filter(None, (fault_of(group, partial) for skip in skips for group in skip.groups)))
    faults = named if any(fault.cause not in GENERAL for fault in named) else [*all_faults(partial), *named]
    evidence = skips[0].evidence[-1:]
    if faults:
        fault = min(faults, key=lambda fault: fault.cause in GENERAL).with_evidence(*evidence)
        # A skipped group is not tested, so nothing shows that the pod would fit it.
        fault = replace(fault, certainty=fault.certainty.at_most(Certainty.LIKELY))
        return Guess(Strength.BACKOFF if fault.cause in GENERAL else Strength.FAULT, fault)
    backoff = GroupBackoff(subject=skips[0].subject, groups=tuple(skips[0].groups), evidence=evidence)
    return Guess(Strength.BACKOFF, backoff)


def _cluster_limit(skip: Rejection) -> Detection:
    return ClusterLimitReached(evidence=skip.evidence, flags=limit_flags(skip.reasons))


def at_maximum(skip: Rejection, rejections: RejectionsByPlugin) -> Detection:
    others = rejections.refusals.keys()
    is_plain = others <= {"NodeAffinity", "TaintToleration"}
    passed = any(reason.plugin == "NodeResourcesFit" for reason in rejections.pod_group.scheduler_reasons)
    is_likely = not others or (is_plain and passed)
    return MaxSizeReached(
        certainty=Certainty.LIKELY if is_likely else Certainty.POSSIBLE,
        subject=skip.subject,
        suspects=(Cause.DAEMONSET_OVERHEAD,) if "NodeResourcesFit" in others else (),
        evidence=(*skip.evidence, *evidence_of(rejections.pod_group.latest(Kind.FAILED_SCHEDULING))),
        groups=dict.fromkeys(skip.groups),
        untested=max(skip.count, 1),
    )


def _without_reasons(rejections: RejectionsByPlugin) -> Detection | None:
    pod_group, partial = rejections.pod_group, rejections.partial
    autoscaler, event = partial.autoscaler, pod_group.latest(Kind.NOT_TRIGGERED)
    declined = event or autoscaler.latest(Kind.NO_OPTIONS)
    if declined is None:
        return None
    unmanaged = autoscaler.latest(Kind.NOT_AUTOSCALED)
    # Early versions gave no reasons at all, so only a later one's empty list says that it had no group to try.
    is_empty = event is not None and ("wouldn't fit" not in event.text or event.text.rstrip().endswith(":"))
    if not autoscaler.named_groups and (is_empty or unmanaged):
        return NothingDiscovered(
            certainty=Certainty.LIKELY if is_empty and unmanaged else Certainty.POSSIBLE,
            evidence=evidence_of(declined, unmanaged),
        )
    return _plainly_fits(rejections, evidence_of(declined)) if event else None


def _plainly_fits(rejections: RejectionsByPlugin, evidence: tuple[Evidence, ...]) -> Detection | None:
    pod_group, partial, spec = rejections.pod_group, rejections.partial, rejections.pod_group.spec
    affinity, requests = spec.affinity, requests_of(pod_group, partial)
    terms = affinity.pod_anti_affinity.required
    constraints = (
        spec.node_selector,
        affinity.node_affinity.required,
        affinity.pod_affinity.required,
        spec.topology_spread_constraints,
    )
    if any(constraints) or any(term.topology_key != "kubernetes.io/hostname" for term in terms):
        return None
    if not (requests or terms or affinity.pod_anti_affinity.preferred):
        return None
    for resource, asked in requests.items():
        room = largest_room(resource, partial)
        nominal = max((nominal_size(name).get(resource, 0) for name in partial.instance_types([])), default=0)
        if asked > ((room.allocatable if room else nominal) * 3 // 4 or _SMALL.get(resource, 0)):
            return None
    return AutoscalerDisagrees(
        certainty=Certainty.POSSIBLE,
        suspects=(Cause.NO_NODE_GROUPS, Cause.MAX_SIZE_REACHED),
        evidence=evidence,
        has_preferred_affinity=bool(affinity.pod_anti_affinity.preferred),
    )
