"""A scheduling error of any version, as typed parts. Pastes cut it anywhere, so every field may be absent."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_POOL
from decisions.cluster.nodes import Taint


class Problem(Enum):
    LIMITS = auto()
    TAINTS = auto()
    HOST_PORT = auto()
    REQUIREMENTS = auto()
    VOLUME_REQUIREMENTS = auto()
    TOPOLOGY = auto()
    MIN_VALUES = auto()
    TOO_LARGE = auto()
    """Some instance types meet the requirements, and none of those holds the pod."""
    NO_OFFERING = auto()
    """The type is sold out, or is not sold in that zone or at that capacity type."""
    NO_MATCHING_TYPE = auto()
    """Sold-out types are removed first, so one can read as this."""
    NO_TYPE = auto()
    """The error is cut before its reason, or is of a version that gave none."""
    NO_TYPES_IN_POOL = auto()
    NO_POOL = auto()
    VOLUME_UNBOUND = auto()
    UNSUPPORTED = auto()
    UNREAD = auto()


class Mismatch(Struct, frozen=True):
    """A label on which the pod and the NodePool differ. Each side is as printed, such as `In [a b]`."""

    key: str
    wanted: str | None = None
    offered: str | None = None
    """None when the NodePool does not declare the label."""


class TopologyRefusal(Struct, frozen=True):
    kind: str
    """`topology spread`, `pod affinity` or `pod anti-affinity`."""
    key: str
    counts: dict[str, int] = {}
    pod_domains: str = ""
    node_domains: str = ""


class PoolError(Struct, frozen=True, kw_only=True):
    """Why one NodePool refuses the pod. From 1.5, two taints of one NodePool cannot be told from two NodePools."""

    problem: Problem
    text: str
    pool: str | None = None
    taints: tuple[Taint, ...] = ()
    mismatches: tuple[Mismatch, ...] = ()
    topology: TopologyRefusal | None = None
    requirements: dict[str, str] = {}
    """The pod's and the NodePool's together, as printed."""
    resources: dict[str, str] = {}
    """Of the pod and the DaemonSet pods together."""
    overhead: dict[str, str] = {}
    """Of the DaemonSet pods. Printed up to 1.4."""
    min_values_keys: tuple[str, ...] = ()


_OPENING = re.compile(r"(?:Failed to schedule pod|[Cc]ould not schedule pod|[Ii]gnoring pod),? ?")
_POOL = r"(?:nodepool|provisioner)"
_NEXT_PART = re.compile(rf";\s+|;(?=incompatible with {_POOL} )|" + r'"\},\{"error":"')
_HEADER = re.compile(
    rf'incompatible with {_POOL} "?([^",]{{0,300}})"?,? ?' r"(?:daemonset overhead=(\{[^{}]*\}?),? ?)?",
)
_LIMITED_POOL = re.compile(rf'for {_POOL}:? (?:"|\(NodePool=)([^")]{{1,300}})[")]')
_KEY = r"[\w./<>*-]{1,320}"
_VALUES = r"(?:(?:Not)?In \[[^\[\]]*\]|Exists|DoesNotExist)(?: [<>]=?-?\d{1,18}){0,2}(?: minValues \d{1,9})?"
_REQUIREMENT = re.compile(rf"(?<![\w./<>*-])({_KEY}) ({_VALUES})")
_DIFFERENT = re.compile(rf"\bkey ({_KEY}),(?: {_KEY} ({_VALUES})(?: not in {_KEY} ({_VALUES}))?)?")
_UNDECLARED = re.compile(rf'label "?({_KEY})"? does not have known values')
_TAINT = re.compile(
    rf"did not tolerate (?:taint \(taint=)?({_KEY})(?:=([^\s:]{{0,100}}))?:(NoSchedule|NoExecute|Prefer\w+)"
)
_TOPOLOGY = re.compile(rf"topology constraint for (topology spread|pod (?:anti-)?affinity), key=({_KEY})")
_COUNT = re.compile(r"(?<![\w.-])([\w.-]{1,253}): ?(\d{1,9})\b")
_DOMAINS = re.compile(rf"(pod|node)Domains = {_KEY} ({_VALUES})")
_RESOURCES = re.compile(r"resources[= ](\{[^{}]*)")
_AMOUNT = re.compile(rf'"({_KEY})": ?"(\d[\w.]{{0,30}})"')
_MIN_VALUES_KEYS = re.compile(r'is not met for (?:label\(s\) \(label\(s\)=\[?|\[|")?([\w./ -]{1,1000})')
_LISTED = re.compile(r"In \[(.*?)(?: and \d+ others)?\]")
# The first that matches decides.
_WORDINGS = tuple(
    (problem, re.compile(wording))
    for problem, wording in (
        (
            Problem.LIMITS,
            r"types exceed (?:\w+ )?limits|node limits have been|usage of \S+ exceeds limit",
        ),
        (Problem.NO_TYPES_IN_POOL, r"requirements filtered out all"),
        (Problem.NO_POOL, rf"no (?:dynamic )?{_POOL}s found"),
        (Problem.TAINTS, r"did not tolerate "),
        (Problem.HOST_PORT, r"checking host port usage|conflicts with existing [Hh]ost[Pp]ort"),
        (Problem.TOPOLOGY, r"unsatisfiable topology constraint"),
        (Problem.MIN_VALUES, r"minValues requirement"),
        (Problem.VOLUME_REQUIREMENTS, r"incompatible volume requirements"),
        (Problem.REQUIREMENTS, r"incompatible requirements|does not have known values|^key \S+, "),
        (Problem.NO_MATCHING_TYPE, r"no instance type met (?:all requirements|the (?:scheduling )?requirements)"),
        (Problem.NO_OFFERING, r"type has the required offering|and had enough resources, had a required offering"),
        (
            Problem.TOO_LARGE,
            r"no instance type (?:ha[sd] enough res|which had enough|which met .{40,70} had the)",
        ),
        (Problem.NO_TYPE, r"no instance type "),
        (
            Problem.VOLUME_UNBOUND,
            r"unbound pvc|persistentvolumeclaim (?:is being deleted|bound to non)|failed to validate (?:pvc|storage)"
            r"|(?:getting|validating) (?:persistent volume|storage class)|PersistentVolumeClaim \S+ not found"
            r"|pvc with immediate volume binding",
        ),
        (
            Problem.UNSUPPORTED,
            r"matchFields is not supported|Dynamic Resource Allocation req|label \S+ is (?:not allowed|restricted)"
            r"|configured to not run on a Karpenter provisioned node",
        ),
    )
)
_LONGEST = 100_000


@lru_cache(maxsize=1024)
def parse_scheduling_error(message: str) -> tuple[PoolError, ...]:
    """One part for each NodePool, in Karpenter's order. A part in unknown words is kept, as UNREAD."""
    text = " ".join(message[:_LONGEST].replace('\\"', '"').split())
    if opening := _OPENING.match(text):
        text = text[opening.end() :]
    parts: list[PoolError] = []
    for part in map(_part, filter(None, _NEXT_PART.split(text))):
        if parts and _continues(parts[-1], part):
            last = parts.pop()
            taints, mismatches = last.taints + part.taints, last.mismatches + part.mismatches
            part = replace(last, text=f"{last.text}; {part.text}", taints=taints, mismatches=mismatches)
        parts.append(part)
    return tuple(parts)


def listed_values(printed: str | None) -> tuple[str, ...]:
    """The values of `In [a b]`, of which Karpenter prints the first five. Empty for any other operator."""
    found = _LISTED.match(printed or "")
    return tuple(found[1].split()) if found else ()


def _continues(last: PoolError, part: PoolError) -> bool:
    if part.text.startswith(("key ", "label ")) and part.mismatches:
        return bool(last.mismatches)
    if part.text.startswith(("specify a well known", "requirement ")):
        return last.problem is Problem.UNSUPPORTED
    return bool(last.pool and last.taints and part.taints and not part.pool)


def _part(text: str) -> PoolError:
    header = _HEADER.search(text)
    said = text[header.end() :] if header else text
    problem = next((problem for problem, wording in _WORDINGS if wording.search(said)), Problem.UNREAD)
    facts = _facts(problem, said)
    offered = [one.offered for one in facts.get("mismatches", ()) if one.key == NODE_POOL]
    named = listed_values(next(iter(offered), facts.get("requirements", {}).get(NODE_POOL)))
    pool = header or _LIMITED_POOL.search(said)
    return PoolError(
        problem=problem,
        text=text,
        pool=(pool[1] if pool else named[0] if len(named) == 1 else None) or None,
        overhead=dict(_AMOUNT.findall(header[2] or "")) if header else {},
        **facts,
    )


def _facts(problem: Problem, said: str) -> dict[str, Any]:
    if problem is Problem.TAINTS:
        return {"taints": tuple(Taint(*found) for found in _TAINT.findall(said))}
    if problem in (Problem.REQUIREMENTS, Problem.VOLUME_REQUIREMENTS):
        return {"mismatches": tuple(_mismatches(said))}
    if problem is Problem.TOPOLOGY:
        return {"topology": _topology(said)}
    resources, keys = _RESOURCES.search(said), _MIN_VALUES_KEYS.search(said)
    return {
        "requirements": dict(_REQUIREMENT.findall(said)),
        "resources": dict(_AMOUNT.findall(resources[1])) if resources else {},
        "min_values_keys": tuple(keys[1].split()) if keys else (),
    }


def _mismatches(said: str) -> Iterator[Mismatch]:
    for key, wanted, offered in _DIFFERENT.findall(said):
        yield Mismatch(key, wanted or None, offered)
    yield from map(Mismatch, _UNDECLARED.findall(said))


def _topology(said: str) -> TopologyRefusal | None:
    found = _TOPOLOGY.search(said)
    if found is None:
        return None
    counts = _COUNT.findall(said.partition("counts = ")[2].partition("podDomains")[0])
    domains = dict(_DOMAINS.findall(said))
    numbers = {domain: int(count) for domain, count in counts}
    return TopologyRefusal(found[1], found[2], numbers, domains.get("pod", ""), domains.get("node", ""))
