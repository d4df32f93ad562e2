"""Karpenter's requirements: for each label key, the set of values that are still allowed."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from msgspec import Struct

from decisions.cluster import names
from decisions.cluster.karpenter import CAPACITY_TYPE, NODE_POOL, PoolRequirement
from decisions.cluster.selectors import Requirement
from decisions.providers.aws.instance_types import LABEL_PREFIXES, ZONE_ID

_STABLE_KEYS = {
    names.BETA_ZONE: names.ZONE,
    names.BETA_REGION: names.REGION,
    names.BETA_INSTANCE_TYPE: names.INSTANCE_TYPE,
    names.EBS_ZONE: names.ZONE,
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
}
_WELL_KNOWN = {*_STABLE_KEYS.values(), NODE_POOL, CAPACITY_TYPE, ZONE_ID, "node.kubernetes.io/windows-build"}
_AKS_KEYS = ("cluster", "mode", "scalesetpriority", "priority", "os-sku", "fips_enabled", "sku-cpu", "sku-memory")
_WELL_KNOWN |= {"karpenter.azure.com/placement-scope", *(f"kubernetes.azure.com/{key}" for key in _AKS_KEYS)}
_WELL_KNOWN_PREFIXES = (*LABEL_PREFIXES, "karpenter.k8s.aws/capacity-reservation-", "karpenter.azure.com/sku-")


def is_well_known(key: str) -> bool:
    """A NodePool that omits such a key allows every value of it. One that omits any other key allows none."""
    return key in _WELL_KNOWN or key.startswith(_WELL_KNOWN_PREFIXES)


class ValueSet(Struct, frozen=True, cache_hash=True):
    """`values`, or with `is_complement` every other value within the bounds."""

    values: frozenset[str] = frozenset()
    is_complement: bool = False
    least: int | None = None
    most: int | None = None
    min_values: int | None = None

    def __contains__(self, value: object) -> bool:
        if (value in self.values) == self.is_complement:
            return False
        if self.least is None and self.most is None:
            return True
        number = _integer(str(value))
        return (
            number is not None
            and (self.least is None or number >= self.least)
            and (self.most is None or number <= self.most)
        )

    def __and__(self, other: "ValueSet") -> "ValueSet":
        min_values = max(filter(None, (self.min_values, other.min_values)), default=None)
        if not (self.is_complement and other.is_complement):
            listed, rest = (other, self) if self.is_complement else (self, other)
            return ValueSet(frozenset(value for value in listed.values if value in rest), min_values=min_values)
        least = max((bound for bound in (self.least, other.least) if bound is not None), default=None)
        most = min((bound for bound in (self.most, other.most) if bound is not None), default=None)
        if least is not None and most is not None and least > most:
            return ValueSet(min_values=min_values)
        return ValueSet(self.values | other.values, True, least, most, min_values)

    @property
    def is_empty(self) -> bool:
        return not (self.is_complement or self.values)

    @property
    def allows_absence(self) -> bool:
        """True for NotIn and DoesNotExist."""
        return bool(self.values) == self.is_complement

    def meets(self, other: "ValueSet") -> bool:
        return not (self & other).is_empty or (self.allows_absence and other.allows_absence)


ANY = ValueSet(is_complement=True)


def one_of(values: Iterable[str]) -> ValueSet:
    return ValueSet(frozenset(values))


def value_set(requirement: Requirement) -> ValueSet:
    min_values = requirement.min_values if isinstance(requirement, PoolRequirement) else None
    bound = _integer(requirement.values[0]) if requirement.values else None
    match requirement.operator:
        case "In" | "NotIn":
            return ValueSet(frozenset(requirement.values), requirement.operator == "NotIn", min_values=min_values)
        case "Exists":
            return ValueSet(is_complement=True, min_values=min_values)
        case "Gt" | "Gte" if bound is not None:
            least = bound + 1 if requirement.operator == "Gt" else bound
            return ValueSet(is_complement=True, least=least, min_values=min_values)
        case "Lt" | "Lte" if bound is not None:
            most = bound - 1 if requirement.operator == "Lt" else bound
            return ValueSet(is_complement=True, most=most, min_values=min_values)
    return ValueSet()


class RequirementSet(Mapping[str, ValueSet]):
    """Never changed once built, and hashed by content, so that results can be cached."""

    __slots__ = ("_hash", "_sets")

    def __init__(self, sets: Iterable[tuple[str, ValueSet]] = ()) -> None:
        self._sets: dict[str, ValueSet] = {}
        for key, allowed in sets:
            self._sets[key] = self._sets[key] & allowed if key in self._sets else allowed
        self._hash = hash(frozenset(self._sets.items()))

    def __getitem__(self, key: str) -> ValueSet:
        return self._sets[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sets)

    def __len__(self) -> int:
        return len(self._sets)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RequirementSet) and self._sets == other._sets

    def allowed(self, key: str) -> ValueSet:
        return self._sets.get(key, ANY)

    def conflicts(self, pod: "RequirementSet", *, is_planned: bool) -> tuple[str, ...]:
        """The pod's keys that a node with these requirements does not meet. A planned node may lack well-known keys."""
        return tuple(
            key
            for key, wanted in pod._sets.items()
            if not (
                self._sets[key].meets(wanted)
                if key in self._sets
                else wanted.allows_absence or (is_planned and is_well_known(key))
            )
        )


def requirement_set(requirements: Iterable[Requirement]) -> RequirementSet:
    return RequirementSet((stable_key(one.key), value_set(one)) for one in requirements)


def label_set(labels: Mapping[str, str]) -> RequirementSet:
    return RequirementSet((stable_key(key), one_of([value])) for key, value in labels.items())


def stable_key(key: str) -> str:
    return _STABLE_KEYS.get(key, key)


@lru_cache(maxsize=2**14)
def intersection(left: RequirementSet, right: RequirementSet) -> RequirementSet:
    both = RequirementSet((*left.items(), *right.items()))
    return left if both == left else both


def _integer(text: str) -> int | None:
    return int(text) if len(text) < 19 and text.removeprefix("-").isdecimal() else None
