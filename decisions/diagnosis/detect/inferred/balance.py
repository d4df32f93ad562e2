"""Findings on how the groups are made up and spread, from words alone."""

import re
from collections import Counter

from decisions.cluster.cloud import TerminationReason
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.advice import groups_check
from decisions.diagnosis.detect.inferred.scale_ups import LoggedScaleUp
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.instance_types import nominal_size
from decisions.diagnosis.partial_cluster import PartialCluster
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import evidence_of, listed, shortened

_GENERATED = re.compile(r"-[0-9a-fx]{8}(?:-[0-9a-fx]{4,12})*(?=-|$)|-NodeGroup-\w+|\d{8,}")
_ZONE_MARK = re.compile(r"(?<=\d)[a-f]\b|(?<=[-_.])[a-f]\b|(?<=az)[1-3a-f]\b|(?<=zone)[1-3a-f]\b|(?<=[-z])[1-9]\b")
_TERMINATIONS = {
    TerminationReason.ZONE_REBALANCING: "zone rebalancing",
    TerminationReason.SPOT_INTERRUPTION: "a Spot interruption",
    TerminationReason.SPOT_REBALANCING: "Spot capacity rebalancing",
    TerminationReason.HEALTH_CHECK: "a failed health check",
}
_TERMINATION_EVENTS = ("SpotInterruption", "PreemptScheduled", "SpotEvictionIncoming", "TerminateScheduled")
_STAYS = Waiting(helps=False, summary="The autoscaler does not move nodes to even things out.")


def family_of(group: str) -> str:
    """The name that a group shares with its siblings in other zones."""
    return _ZONE_MARK.sub("*", _GENERATED.sub("", group))


def _siblings(group: str, partial: PartialCluster) -> list[str]:
    family = family_of(group)
    return sorted(other for other in partial.autoscaler.named_groups if "*" in family and family_of(other) == family)


def groups_not_similar(steps: list[LoggedScaleUp], partial: PartialCluster) -> Detection | None:
    autoscaler = partial.autoscaler
    pairs = [said for said in autoscaler.of_kind(Kind.NOT_SIMILAR) if len({*map(family_of, said.groups)}) == 1]
    step = max((step for step in steps if len(step.plan) == 1), key=lambda step: step.added, default=None)
    options = {said.group for said in autoscaler.of_kind(Kind.WASTE)}
    siblings = _siblings(step.plan[0].group, partial) if step and step.added > 1 else []
    alone = next((said for said in autoscaler.of_kind(Kind.SIMILAR_GROUPS) if not said.groups), None)
    is_on = alone or autoscaler.flags.enabled("balance-similar-node-groups")
    is_unshared = is_on and len(options.intersection(siblings) if options else siblings) > 1
    if not pairs and (not is_unshared or autoscaler.latest(Kind.SPLIT, Kind.NOT_BALANCED, Kind.REFUSED, Kind.SKIPPED)):
        return None
    groups = sorted({group for said in pairs for group in said.groups}) or siblings
    went = f", so all {step.added} new nodes went to {step.plan[0].group}" if step and step.added > 1 else ""
    why = f" ({pairs[-1].detail})" if pairs and pairs[-1].detail else ""
    return Unconverted(
        cause=Cause.GROUPS_NOT_SIMILAR,
        certainty=Certainty.CONFIRMED if pairs else Certainty.POSSIBLE,
        subject=groups[0],
        summary=f"Balancing is on, but the autoscaler does not count {listed(groups)} as similar{why}{went}."
        + ("" if pairs else " This assumes that the pods fit them all."),
        evidence=evidence_of(*pairs[-2:], alone, step.said if step else None),
        fixes=(
            Fix(summary="Make the groups alike, or name each label that differs by zone in --balancing-ignore-label."),
            Fix(summary="Compare a node of each group.", when="check", command="kubectl get nodes --show-labels"),
        ),
        waiting=_STAYS,
    )


def zone_imbalance(partial: PartialCluster) -> Detection | None:
    families: dict[str, dict[str, int]] = {"": Counter(node.zone for node in partial.nodes if node.zone)}
    for group in partial.groups:
        if "*" in (family := family_of(group)) and (size := partial.size(group)) is not None:
            families.setdefault(family, {})[group] = size
    for family, sizes in families.items():
        most, least = max(sizes.values(), default=0), min(sizes.values(), default=0)
        if most >= max(2 * least, least + 3):
            counts = ", ".join(f"{size} in {name}" for name, size in sorted(sizes.items()))
            is_on = partial.autoscaler.flags.enabled("balance-similar-node-groups")
            return Unconverted(
                cause=Cause.ZONE_IMBALANCE,
                certainty=Certainty.POSSIBLE,
                subject=min(sizes) if family else "cluster",
                summary=f"Nodes lean to one zone: {counts}. This assumes that "
                + ("these are one group for each zone." if family else "the text lists all the nodes."),
                suspects=(Cause.GROUPS_NOT_SIMILAR,) * is_on,
                evidence=(Evidence(source="paste", text=counts),),
                fixes=(
                    *[Fix(summary="Use one group for each zone, with --balance-similar-node-groups.")] * (not is_on),
                    Fix(
                        summary="Compare a node of each zone.", when="check", command="kubectl get nodes --show-labels"
                    ),
                ),
                waiting=_STAYS,
            )
    return None


def mixed_instance_sizes(partial: PartialCluster) -> Detection | None:
    for partial_group in partial.declared_groups:
        sizes = [size for size in map(nominal_size, partial_group.instance_types) if size]
        differ = any(len({size[name] for size in sizes if name in size}) > 1 for name in ("cpu", "memory"))
        if differ and not partial_group.weights:
            types = listed(list(dict.fromkeys(partial_group.instance_types)), 6)
            return Unconverted(
                cause=Cause.MIXED_INSTANCE_SIZES,
                certainty=Certainty.LIKELY,
                subject=partial_group.name or "cluster",
                summary=f"{partial_group.name or 'A group'} mixes instances of different sizes: {types}. "
                "The autoscaler takes every new node to be like one sample, so it can refuse a pod that fits, or "
                "add too small a node.",
                evidence=(Evidence(source="paste", text=f"Instance types: {types}"),),
                fixes=(Fix(summary="Keep the same CPU and memory within a group."), groups_check(partial)),
                waiting=Waiting(helps=False, summary="Its answers change with the node that it samples."),
            )
    return None


def cloud_terminated_node(partial: PartialCluster) -> Detection | None:
    frame = partial.frame
    found = [
        (activity.group, why, Evidence(source="cloud", text=shortened(activity.cause), at=activity.at))
        for activity in frame.cloud.activities
        for reason, why in _TERMINATIONS.items()
        if reason is activity.reason
    ]
    found += [
        ("", "an interruption", Evidence(source="event", text=shortened(event.message), at=event.last_seen))
        for event in frame.cluster.events
        if event.reason in _TERMINATION_EVENTS
    ]
    if not found:
        return None
    group, why, shown = found[-1]
    fix = "Suspend the group's AZRebalance process, or use one group for each zone." if "zone" in why else None
    return Unconverted(
        cause=Cause.CLOUD_TERMINATED_NODE,
        certainty=Certainty.CONFIRMED,
        subject=group or "cluster",
        summary=f"The cloud removed a node because of {why}. The autoscaler did not.",
        evidence=(shown,),
        fixes=(
            Fix(summary=fix or "Drain nodes on the cloud's notice, and keep pods that cannot move on other nodes."),
        ),
        waiting=Waiting(helps=True, summary="The cloud or the autoscaler replaces the node."),
    )
