"""Finds the node groups of one pool by their names, which differ only in the zone."""

import re
from functools import lru_cache

from decisions.cluster_autoscaler.messages.types import short_name
from decisions.providers import label_value_in

_GENERATED = re.compile(r"-[0-9a-fx]{8}(?:-[0-9a-fx]{4,12})*(?=-|$)|-NodeGroup-\w+|\d{8,}")
_ANY_ZONE = (
    r"[-_.]?(?:az|zone)[-_]?[1-9a-f]",  # workers-az1
    r"[-_.]?z[-_]?[1-9]",  # workersz1
    r"[-_.][1-9a-f]",  # workers-a
    r"(?<=\d)[a-f]",  # workers-eu-west-1a
)
_END = r"(?=$|[-_.])"


@lru_cache(maxsize=1024)
def family_of(group: str) -> str:
    """The name that a group shares with its siblings, or else its own, without the part that a platform generates."""
    name = short_name(group)
    name = label_value_in(name) or _GENERATED.sub("", name)
    stem = without_any_zone(name)
    return name if stem is None else f"{stem}*"


def without_any_zone(name: str) -> str | None:
    """The name without its last part that could be a zone. None if it has no such part."""
    marks = list(re.finditer(f"(?:{'|'.join(_ANY_ZONE)}){_END}", name))
    return name[: marks[-1].start()] + name[marks[-1].end() :] if marks else None


def without_zone(name: str, zone: str) -> str | None:
    """The name without this zone, as in workers-a, workers-1a and workers-eu-west-1a. None if it lacks the zone."""
    words = zone.split("-")
    marks = (zone, "".join(words), *("-".join(words[start:]) for start in range(1, len(words))), zone[-1])
    for mark in (mark for mark in marks if not mark.isdigit()):
        stem, count = re.subn(rf"(?:^|[-_.])(?:az|zone)?[-_]?{re.escape(mark)}{_END}", "", name, count=1)
        if count:
            return stem.strip("-_.") or None
    return None
