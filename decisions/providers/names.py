"""The short names by which people know node groups, and the groups that such a name selects."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from decisions.providers import PROVIDERS, short_name
from decisions.providers.base import GroupRef

# Terraform ends a name that it makes from name_prefix with a time and a counter.
_TERRAFORM_SUFFIX = re.compile(r"(?<=[^-_])[-_]?20\d{16}[0-9a-f]{8}$")


class GroupNames(NamedTuple):
    name: str
    display_name: str
    aliases: Collection[str] = ()

    @property
    def pool(self) -> str:
        """The display name without its zone."""
        return self.display_name.partition(" (")[0]


@lru_cache(maxsize=4096)
def display_name(group: str) -> str:
    """From the name alone. Text that no platform generated comes back as it is."""
    return _preferred(GroupRef(group), ())


def display_names(groups: Sequence[GroupRef]) -> dict[str, str]:
    """By full name, and all different. Groups that would share one get their zone, or else keep a longer name."""
    names = {group.name: _preferred(group, groups) for group in groups}
    for longer in (_with_zone, _short_id, _full_id):
        uses = Counter(names.values())
        for group in groups:
            shown = names[group.name]
            if shown != group.name and (uses[shown] > 1 or shown in names):
                names[group.name] = longer(group, shown)
    return names


def groups_named(text: str, groups: Iterable[GroupNames]) -> list[GroupNames]:
    """The best matches: by full name, by another name, by pool, or else by the start of a name."""
    groups = list(groups)
    return (
        [group for group in groups if text == group.name]
        or [group for group in groups if text == group.display_name]
        or [group for group in groups if text in (group.pool, short_name(group.name), *group.aliases)]
        or [group for group in groups if text and any(name.startswith(text) for name in _spellings(group))]
    )


def select_groups(text: str, groups: Iterable[GroupNames]) -> list[GroupNames]:
    """One group, or one pool in all its zones. Empty if the text matches no pool, or several."""
    found = groups_named(text, groups)
    return found if len({group.pool for group in found}) == 1 else []


def _spellings(group: GroupNames) -> tuple[str, ...]:
    return group.name, group.display_name, short_name(group.name), *group.aliases


def _preferred(group: GroupRef, others: Sequence[GroupRef]) -> str:
    names = (provider.display_name(group, others) for provider in PROVIDERS)
    return _TERRAFORM_SUFFIX.sub("", next(filter(None, names), short_name(group.name)))


def _with_zone(group: GroupRef, shown: str) -> str:
    return f"{shown} ({group.zones[0]})" if len(group.zones) == 1 and " (" not in shown else shown


def _short_id(group: GroupRef, _: str) -> str:
    return short_name(group.name)


def _full_id(group: GroupRef, _: str) -> str:
    return group.name
