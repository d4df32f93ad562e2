"""One NodePool's part of a scheduling error, as a cause."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from decisions.cluster.names import INSTANCE_TYPE, ZONE_KEYS
from decisions.cluster.podspec import SpreadConstraint
from decisions.cluster.quantity import parse_amount
from decisions.cluster.selectors import Requirement
from decisions.diagnosis.causes.anti_affinity_unmet import AntiAffinityInPool
from decisions.diagnosis.causes.cloud_capacity import OfferingsSoldOut
from decisions.diagnosis.causes.host_port_conflict import HostPortConflict
from decisions.diagnosis.causes.max_size_reached import PoolLimitReached
from decisions.diagnosis.causes.min_values_unmet import MinValuesUnmet
from decisions.diagnosis.causes.no_matching_group import NoMatchingPool
from decisions.diagnosis.causes.no_matching_instance_type import NoMatchingInstanceType
from decisions.diagnosis.causes.no_node_groups import NoNodePools
from decisions.diagnosis.causes.node_pool_invalid import NodePoolInvalid
from decisions.diagnosis.causes.pod_affinity_unmet import PodAffinityInPool
from decisions.diagnosis.causes.pod_too_large import TooLargeForPool
from decisions.diagnosis.causes.pod_unsupported import PodUnsupported
from decisions.diagnosis.causes.shared.no_fit import Tested
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.causes.spread_foreign_domain import SpreadForeignDomain
from decisions.diagnosis.causes.template_missing_resource import ResourceNotKnown
from decisions.diagnosis.causes.topology_spread_unmet import SpreadUnmetInPool
from decisions.diagnosis.causes.untolerated_taint import UntoleratedTaint
from decisions.diagnosis.causes.volume_unbound import VolumeUnbound
from decisions.diagnosis.causes.volume_zone import VolumeOutsidePool
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.karpenter.errors import Mismatch, PoolError, Problem, listed_values
from decisions.karpenter.simulator.pods import Ignored

_KNOWN_RESOURCE = re.compile(r"cpu|memory|pods|ephemeral-storage|\w+\.com/gpu|habana\.ai/.*|.*amazon(?:aws)?\.com/.*")
_RESTRICTED = re.compile(r'label "?([^\s"]+)"? is (?:not allowed|restricted)')
_IGNORED = {
    "matchFields": Ignored.MATCH_FIELDS,
    "Dynamic Resource": Ignored.RESOURCE_CLAIMS,
    "configured to not run": Ignored.AVOIDS_KARPENTER,
}


def cause_of(part: PoolError, pod_group: PodGroup) -> Detection | None:
    is_volume = any("volume node affinity" in reason.text for reason in pod_group.scheduler_reasons)
    if is_volume and part.mismatches and all(one.key in ZONE_KEYS for one in part.mismatches):
        # Up to 1.8, a volume's zone reads as the pod's own requirement.
        part = replace(part, problem=Problem.VOLUME_REQUIREMENTS)
    found = _CAUSES[part.problem](part)
    return found and replace(found, subject=part.pool or found.subject)


def _requirements(part: PoolError) -> Detection:
    first = next(iter(part.mismatches), Mismatch(""))
    return NoMatchingPool(
        missing=tuple(_as_requirement(one.key, one.wanted) for one in part.mismatches),
        values=listed_values(first.offered),
        suspects=(Cause.VOLUME_ZONE,) if first.key in ZONE_KEYS else (),
    )


def _as_requirement(key: str, printed: str | None) -> Requirement:
    values = listed_values((printed or "").removeprefix("Not"))
    operator = (printed or "Exists").split()[0]
    return Requirement(key, operator, values)


def _volume(part: PoolError) -> Detection:
    first = next(iter(part.mismatches), Mismatch(""))
    return VolumeOutsidePool(
        zone=next(iter(listed_values(first.wanted)), None), group_zones=listed_values(first.offered)
    )


def _topology(part: PoolError) -> Detection | None:
    rule = part.topology
    if rule is None:
        return None
    if rule.kind != "topology spread":
        return PodAffinityInPool() if rule.kind == "pod affinity" else AntiAffinityInPool()
    reachable, wanted = listed_values(rule.node_domains), listed_values(rule.pod_domains)
    counts = {domain: count for domain, count in rule.counts.items() if not wanted or domain in wanted}
    emptiest = tuple(domain for domain, count in counts.items() if count == min(counts.values()))
    foreign = tuple(domain for domain in emptiest if reachable and domain not in reachable and not counts[domain])
    if foreign:
        return SpreadForeignDomain(
            certainty=Certainty.POSSIBLE,
            key=rule.key,
            domains=foreign,
            reachable=reachable,
            suspects=(Cause.TOPOLOGY_SPREAD_UNMET, *([Cause.VOLUME_ZONE] if len(reachable) == 1 else ())),
        )
    return SpreadUnmetInPool(constraints=(SpreadConstraint(rule.key),), emptiest=emptiest)


def _too_large(part: PoolError) -> Detection:
    """Karpenter does not say which resource is short."""
    for resource, amount in part.resources.items():
        if not _KNOWN_RESOURCE.fullmatch(resource) and (requested := _amount(resource, amount)):
            return ResourceNotKnown(certainty=Certainty.POSSIBLE, shortage=Shortage(resource, requested))
    shortages = tuple(
        Shortage(resource, requested)
        for resource, amount in part.resources.items()
        if resource != "pods"
        and (requested := _amount(resource, amount) - _amount(resource, part.overhead.get(resource, "0"))) > 0
    )
    suspects = (Cause.DAEMONSET_OVERHEAD, Cause.MAX_SIZE_REACHED, Cause.CLOUD_CAPACITY)
    unsaid = (Cause.NO_MATCHING_INSTANCE_TYPE,) if part.problem is Problem.NO_TYPE else ()
    # Without the overhead, the figures are not the pod's own.
    return TooLargeForPool(
        certainty=Certainty.POSSIBLE, suspects=(*unsaid, *suspects), shortages=shortages if part.overhead else ()
    )


def _amount(resource: str, quantity: str) -> int:
    try:
        return parse_amount(resource, quantity)
    except ValueError:
        return 0


def _min_values(part: PoolError) -> Detection:
    key = next(iter(part.min_values_keys), "")
    least = part.requirements.get(key, "").partition(" minValues ")[2]
    return MinValuesUnmet(key=key, least=int(least) if least else None)


def _unsupported(part: PoolError) -> Detection:
    if label := _RESTRICTED.search(part.text):
        return PodUnsupported(why=Ignored.RESTRICTED_LABEL, key=label[1])
    return PodUnsupported(why=next((why for words, why in _IGNORED.items() if words in part.text), None))


def _tested(part: PoolError) -> Tested:
    return Tested((part.pool,) if part.pool else ())


_CAUSES: dict[Problem, Callable[[PoolError], Detection | None]] = {
    Problem.LIMITS: lambda _: PoolLimitReached(certainty=Certainty.POSSIBLE),
    Problem.TAINTS: lambda part: UntoleratedTaint(certainty=Certainty.POSSIBLE, on=_tested(part), taints=part.taints),
    Problem.HOST_PORT: lambda part: HostPortConflict(on=_tested(part)),
    Problem.REQUIREMENTS: _requirements,
    Problem.VOLUME_REQUIREMENTS: _volume,
    Problem.TOPOLOGY: _topology,
    Problem.MIN_VALUES: _min_values,
    Problem.TOO_LARGE: _too_large,
    Problem.NO_TYPE: _too_large,
    Problem.NO_OFFERING: lambda part: OfferingsSoldOut(
        certainty=Certainty.POSSIBLE,
        types=listed_values(part.requirements.get(INSTANCE_TYPE)),
        suspects=(Cause.NO_MATCHING_INSTANCE_TYPE, Cause.CLOUD_QUOTA),
    ),
    Problem.NO_MATCHING_TYPE: lambda _: NoMatchingInstanceType(
        certainty=Certainty.POSSIBLE, suspects=(Cause.CLOUD_CAPACITY,)
    ),
    Problem.NO_TYPES_IN_POOL: lambda _: NodePoolInvalid(certainty=Certainty.POSSIBLE, suspects=(Cause.CLOUD_CAPACITY,)),
    Problem.NO_POOL: lambda _: NoNodePools(certainty=Certainty.POSSIBLE, suspects=(Cause.NODE_CLASS_NOT_READY,)),
    Problem.VOLUME_UNBOUND: lambda part: VolumeUnbound.from_reason(part.text),
    Problem.UNSUPPORTED: _unsupported,
    Problem.UNREAD: lambda _: None,
}
