"""The instance types of one node class. A subset of them is an int with one bit for each type."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate
from operator import or_

from msgspec.structs import replace

from decisions.cluster.instance_types import InstanceType, Offering
from decisions.cluster.karpenter import CAPACITY_TYPE
from decisions.cluster.names import ZONE
from decisions.cluster.quantity import Resources
from decisions.karpenter.requirements import RequirementSet, ValueSet, one_of
from decisions.providers.aws import instance_types as aws

Types = int


class _SortedByResource:
    """The types in the order of one resource."""

    def __init__(self, amounts: Sequence[int]) -> None:
        order = sorted(range(len(amounts)), key=amounts.__getitem__)
        self._amounts = [amounts[place] for place in order]
        self._from = [*reversed(list(accumulate((1 << place for place in reversed(order)), or_))), 0]

    def most(self, types: Types) -> int:
        """The largest amount among these types. There must be at least one."""
        return self._amounts[bisect_left(self._from, True, key=lambda larger: not larger & types) - 1]

    def at_least(self, amount: int) -> Types:
        return self._from[bisect_left(self._amounts, amount)]


class Catalogue:
    def __init__(
        self, types: Sequence[InstanceType], zone_ids: Mapping[str, str] | None = None, *, is_whole: bool = True
    ) -> None:
        self.types = types
        self.is_whole = is_whole
        """False when the cloud may have types that are not here."""
        self.everything: Types = (1 << len(types)) - 1
        self.zone_ids = zone_ids or {}
        self.has_prices = any(offering.price is not None for one in types for offering in one.offerings)
        self._by_label: dict[str, dict[str | None, Types]] = {}
        self._offered: dict[tuple[str, str], Types] = {}
        self._available: dict[tuple[str, str], Types] = {}
        for place, one in enumerate(types):
            for key, value in one.labels.items():
                by_value = self._by_label.setdefault(key, {})
                by_value[value] = by_value.get(value, 0) | 1 << place
            for offering in one.offerings:
                where = offering.zone, offering.capacity_type
                self._offered[where] = self._offered.get(where, 0) | 1 << place
                self._available[where] = self._available.get(where, 0) | (1 << place if offering.is_available else 0)
        self._sorted: dict[tuple[str, bool], _SortedByResource] = {}
        self._matching: dict[tuple[str, ValueSet], Types] = {}
        self._usable: dict[RequirementSet, Types] = {}

    def without_zones(self, lost: Collection[str]) -> "Catalogue":
        """A copy in which nothing can be bought in these zones. They are still listed, and so still domains."""
        changed = copy(self)
        changed.types = [
            replace(
                one, offerings=tuple(o._replace(is_available=False) if o.zone in lost else o for o in one.offerings)
            )
            for one in self.types
        ]
        changed._available = {where: types for where, types in self._available.items() if where[0] not in lost}
        changed._usable = {}
        return changed

    def members(self, types: Types) -> Iterator[InstanceType]:
        while types:
            lowest = types & -types
            yield self.types[lowest.bit_length() - 1]
            types ^= lowest

    def matching(self, key: str, allowed: ValueSet) -> Types:
        """Those that one requirement leaves, whether or not they can be bought now."""
        if (key, allowed) not in self._matching:
            if key in (ZONE, CAPACITY_TYPE, aws.ZONE_ID):
                found = self._with_offering(RequirementSet([(key, allowed)]), self._offered)
            else:
                found = self.everything
                for value, types in self._by_label.get(key, {}).items():
                    if not (allowed.allows_absence if value is None else value in allowed):
                        found &= ~types
            self._matching[key, allowed] = found
        return self._matching[key, allowed]

    def usable(self, requirements: RequirementSet) -> Types:
        """Those that meet every requirement and have an available offering that does."""
        if requirements not in self._usable:
            self._usable[requirements] = self._meeting(requirements, self._available)
        return self._usable[requirements]

    def offered(self, requirements: RequirementSet) -> Types:
        """Like `usable`, with those that cannot be bought now."""
        return self._meeting(requirements, self._offered)

    def _meeting(self, requirements: RequirementSet, offerings: Mapping[tuple[str, str], Types]) -> Types:
        found = self._with_offering(requirements, offerings)
        for key, allowed in requirements.items():
            found &= self.matching(key, allowed)
        return found

    def most(self, resource: str, types: Types, *, is_capacity: bool = True) -> int:
        return self._sorted_by(resource, is_capacity=is_capacity).most(types)

    def smallest_first(self, types: Types) -> Iterator[InstanceType]:
        """By CPU, then memory."""
        return (self.types[place] for place in self._by_size if types >> place & 1)

    @cached_property
    def resources(self) -> set[str]:
        """Those that some type has."""
        return {name for one in self.types for name, amount in one.capacity.items() if amount}

    @cached_property
    def _by_size(self) -> list[int]:
        sizes = [(one.capacity.get("cpu", 0), one.capacity.get("memory", 0), one.name) for one in self.types]
        return sorted(range(len(sizes)), key=sizes.__getitem__)

    def holding(self, requests: Resources) -> Types:
        found = self.everything
        for resource, amount in requests.items():
            found &= self._sorted_by(resource, is_capacity=False).at_least(amount)
        return found

    def within(self, limits: Resources) -> Types:
        """Those whose capacity exceeds none of these amounts."""
        found = self.everything
        for resource, amount in limits.items():
            found &= ~self._sorted_by(resource, is_capacity=True).at_least(amount + 1)
        return found

    def values(self, key: str, types: Types) -> set[str]:
        """The values that these types have for a label."""
        if key not in (ZONE, CAPACITY_TYPE, aws.ZONE_ID):
            return {value for value, having in self._by_label.get(key, {}).items() if value and having & types}
        places = [where for where, having in self._offered.items() if having & types]
        if key == aws.ZONE_ID:
            return {self.zone_ids[zone] for zone, _ in places if zone in self.zone_ids}
        return {zone if key == ZONE else capacity_type for zone, capacity_type in places}

    def offerings(self, types: Types, requirements: RequirementSet) -> Iterator[tuple[InstanceType, Offering]]:
        """The available ones that meet the requirements."""
        places = {where for where in self._offered if self._allows(requirements, *where)}
        for one in self.members(types):
            yield from ((one, o) for o in one.offerings if o.is_available and (o.zone, o.capacity_type) in places)

    def cheapest(self, types: Types, requirements: RequirementSet) -> float | None:
        prices = (offering.price for _, offering in self.offerings(types, requirements) if offering.price is not None)
        return min(prices, default=None)

    def _with_offering(self, requirements: RequirementSet, offerings: Mapping[tuple[str, str], Types]) -> Types:
        found = 0
        for where, types in offerings.items():
            if self._allows(requirements, *where):
                found |= types
        return found

    def _allows(self, requirements: RequirementSet, zone: str, capacity_type: str) -> bool:
        if zone in self.zone_ids and not requirements.allowed(aws.ZONE_ID).meets(one_of([self.zone_ids[zone]])):
            return False
        return zone in requirements.allowed(ZONE) and capacity_type in requirements.allowed(CAPACITY_TYPE)

    def _sorted_by(self, resource: str, *, is_capacity: bool) -> _SortedByResource:
        if (resource, is_capacity) not in self._sorted:
            amounts = [(one.capacity if is_capacity else one.allocatable).get(resource, 0) for one in self.types]
            self._sorted[resource, is_capacity] = _SortedByResource(amounts)
        return self._sorted[resource, is_capacity]
