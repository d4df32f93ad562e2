"""The autoscaler found no group at all."""

from collections import Counter

from decisions.cluster.cloud import CloudGroup
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults.backoff import current_status, is_before
from decisions.diagnosis.detect.group_faults.commands import Commands, node_region
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import evidence_of, listed

_PREFIX = "k8s.io/cluster-autoscaler/"
_Explanation = tuple[str, tuple[Fix, ...]]


def no_node_groups(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    if autoscaler.managed_groups != frozenset() or current_status(frame, autoscaler) is not autoscaler.status:
        return None
    status = autoscaler.status if autoscaler.status and autoscaler.status.whole else None
    listing, refusal = autoscaler.latest(Kind.DISCOVERED), autoscaler.latest(Kind.NOT_TRIGGERED)
    seen = status.at if status else listing.at if listing else None
    # A pasted status may have been cut short of its groups.
    named = autoscaler.latest(Kind.SKIPPED, Kind.REFUSED, Kind.PLAN, Kind.TRIGGERED, Kind.GROUP_REGISTERED)
    for sign in (named, refusal if refusal and refusal.reasons else None):
        if sign and (frame.is_partial or not is_before(sign.at, seen)):
            return None
    evidence = evidence_of(listing if listing and not listing.groups else None)
    evidence += evidence_of(refusal if refusal and not refusal.reasons else None)
    is_direct = bool(evidence) or not frame.is_partial
    if status:
        evidence += (Evidence(source="status", text="The status lists no node group", at=status.at),)
    commands = Commands(frame, autoscaler)
    why, fixes = next(filter(None, (explain(frame, autoscaler, commands) for explain in _EXPLANATIONS)))
    return Unconverted(
        cause=Cause.NO_NODE_GROUPS,
        certainty=Certainty.CONFIRMED if is_direct else Certainty.POSSIBLE,
        subject="autoscaler",
        summary=f"The autoscaler manages no node group. {why}"
        + ("" if is_direct else " This assumes that the status was copied whole."),
        evidence=evidence,
        fixes=fixes,
        waiting=Waiting(helps=False, summary="It has no group to grow."),
    )


def _switched_off(frame: Frame, autoscaler: ObservedAutoscaler, commands: Commands) -> _Explanation | None:
    if not autoscaler.installation.hidden:
        return None
    command = {
        "gke": "gcloud container node-pools update POOL --cluster CLUSTER --enable-autoscaling --max-nodes MAX",
        "aks": "az aks nodepool update -g RESOURCE_GROUP --cluster-name CLUSTER -n POOL --enable-cluster-autoscaler "
        "--min-count MIN --max-count MAX",
    }[autoscaler.installation.platform or "gke"]
    return "No node pool has autoscaling switched on.", (Fix(summary="Switch it on.", when="now", command=command),)


def _wrong_region(frame: Frame, autoscaler: ObservedAutoscaler, commands: Commands) -> _Explanation | None:
    own = autoscaler.installation.region
    regions = Counter(filter(None, map(node_region, frame.cluster.nodes.values())))
    if own is None or "$" in own or not regions or own in regions:
        return None
    right = regions.most_common(1)[0][0]
    # A pod's environment cannot be changed.
    command = commands.restart() and commands.kubectl("set", "env", commands.target, f"AWS_REGION={right}")
    return f"It looks in {own}, but the nodes are in {right}.", (
        Fix(summary=f"Set its AWS_REGION to {right}.", when="now", command=command),
        Fix(summary=f"Set the region where it is deployed from: in the Helm chart, awsRegion={right}."),
    )


def _wanted_tags(autoscaler: ObservedAutoscaler) -> dict[str, str]:
    logged = autoscaler.latest(Kind.DISCOVERY_TAGS)
    return next(iter(autoscaler.flags.discovery_tags), None) or dict.fromkeys(logged.groups if logged else (), "")


def _missing(wanted: dict[str, str], group: CloudGroup) -> list[str]:
    tags = group.tags
    return [key for key, value in wanted.items() if key not in tags or value not in ("", tags[key])]


def _wrong_tags(frame: Frame, autoscaler: ObservedAutoscaler, commands: Commands) -> _Explanation | None:
    wanted = _wanted_tags(autoscaler)
    instances = {node.spec.provider_id.rpartition("/")[2] for node in frame.cluster.nodes.values()}
    groups = [group for group in frame.cloud.groups.values() if group.has_all_tags]
    own = [group for group in groups if any(item.id in instances for item in group.instances or ())]
    group = min(own or groups, key=lambda group: len(_missing(wanted, group)), default=None)
    missing = _missing(wanted, group) if group else []
    if group is None or not missing:
        return None
    named = [key for key in group.tags if key.startswith(_PREFIX) and key.count("/") == 2]
    others = [key for key in named if key not in wanted and key != f"{_PREFIX}enabled"]
    if others and len(missing) == 1 and missing[0].startswith(_PREFIX) and missing[0] != f"{_PREFIX}enabled":
        asked, right = missing[0].removeprefix(_PREFIX), others[0].removeprefix(_PREFIX)
        fix = Fix(summary=f"In --node-group-auto-discovery, replace {missing[0]} with {others[0]}.", when="now")
        return f"It looks for the cluster name {asked}, but {group.name} is tagged for {right}.", (fix,)
    tags = (
        f"ResourceId={group.name},ResourceType=auto-scaling-group,Key={key},Value={wanted[key] or 'true'},"
        "PropagateAtLaunch=false"
        for key in missing
    )
    command = commands.aws("autoscaling", "create-or-update-tags", "--tags", *tags)
    return f"It looks for tags that {group.name} lacks: {listed(missing)}.", (
        Fix(summary=f"Tag {group.name}, and likewise every other group to be scaled.", when="now", command=command),
        Fix(summary="Add the same tags where the groups are defined."),
    )


def _not_told(frame: Frame, autoscaler: ObservedAutoscaler, commands: Commands) -> _Explanation | None:
    flags = autoscaler.flags
    if frame.is_partial or flags.text("cloud-provider") not in ("aws", "gce", "azure"):
        return None
    if flags.values("nodes") or flags.values("node-group-auto-discovery"):
        return None
    rule = f"=asg:tag={_PREFIX}enabled,{_PREFIX}CLUSTER" if commands.cloud == "aws" else ""
    fix = Fix(summary=f"Start it with --node-group-auto-discovery{rule}, or with --nodes=MIN:MAX:GROUP.", when="now")
    return "It has neither --node-group-auto-discovery nor --nodes.", (fix,)


def _unexplained(frame: Frame, autoscaler: ObservedAutoscaler, commands: Commands) -> _Explanation:
    wanted, region = list(_wanted_tags(autoscaler)), autoscaler.installation.region
    looks = (f" for the tags {listed(wanted)}" if wanted else "") + (f" in {region}" if region else "")
    why = (
        f"It looks{looks}. " if looks else ""
    ) + "Its region, discovery tags or cluster name do not match the groups."
    fixes = [Fix(summary="Make its account, region and discovery flag match the groups' own.", when="now")]
    if commands.cloud == "aws":
        command = commands.aws("autoscaling", "describe-auto-scaling-groups")
        fixes.append(Fix(summary="See the groups and their tags.", when="check", command=command))
    else:
        command = commands.kubectl("get", commands.target, "-o", "yaml")
        fixes.append(Fix(summary="See how it is started.", when="check", command=command))
    return why, tuple(fixes)


_EXPLANATIONS = (_switched_off, _wrong_region, _wrong_tags, _not_told, _unexplained)
