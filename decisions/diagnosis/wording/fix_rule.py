"""The rule that every fix must meet, whichever cause advises it. docs/fixes.md states it."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from decisions.cluster.names import SYSTEM_TAINTS, ZONE_KEYS
from decisions.cluster.podspec import PodSpec
from decisions.cluster.quantity import parse_resources
from decisions.diagnosis.changes.actions import Action, AddGroup, LowerRequests, PatchPod, PatchPool, ResizeDisk
from decisions.diagnosis.changes.margins import LARGEST_CUT, is_divisible
from decisions.diagnosis.changes.pod_patches import on_template
from decisions.diagnosis.changes.pool_patches import is_editable
from decisions.diagnosis.wording_context import WordingContext
from decisions.scheduler.requests import container_requests

_PLATFORM_KEY = re.compile(r"(?:^|/)(?:arch|os|windows-build)$")
_DEVICE_KEY = re.compile(r"gpu|accelerator|nvidia\.com/|neuron|[-/]tpu", re.IGNORECASE)


class FixRating(IntEnum):
    """In the order in which fixes are listed. Only a sound fix can be verified."""

    SOUND = 0
    UNPROVEN = 1
    LAST_RESORT = 2
    REFUSED = 3


class FixCheck(NamedTuple):
    rating: FixRating = FixRating.SOUND
    reason: str = ""
    """A sentence for the fix's summary."""


def check_of(action: Action | None, context: WordingContext) -> FixCheck:
    match action:
        case PatchPod():
            return max(_problems(action, context), default=FixCheck())
        case LowerRequests(before, after):
            return max(_cuts((name, before.get(name, 0), amount) for name, amount in after.items()), default=FixCheck())
        case PatchPool() | ResizeDisk() if not is_editable(action):
            return FixCheck(FixRating.REFUSED)
        case AddGroup(labels=labels, zones=zones):
            if not context.lost_zones.isdisjoint({*zones, *(labels.get(key) for key in ZONE_KEYS)}):
                return FixCheck(FixRating.REFUSED)
    return FixCheck()


def _problems(patch: PatchPod, context: WordingContext) -> Iterator[FixCheck]:
    before, after = patch.before, patch.after
    if not _hardware_rules(before) <= _hardware_rules(after):
        yield FixCheck(FixRating.REFUSED)
    new = _requests(after)
    yield from _cuts((key[1], amount, new.get(key, 0)) for key, amount in _requests(before).items())
    tolerated = [one.key for one in after.tolerations if one not in before.tolerations]
    if context.pod.namespace != "kube-system" and any(key in SYSTEM_TAINTS for key in tolerated):
        yield FixCheck(FixRating.LAST_RESORT, "This is a last resort: those nodes are kept for the cluster's own pods.")
    if any(map(_PLATFORM_KEY.search, tolerated)):
        reason = "This is a last resort: the pod's images must be built for that architecture and operating system."
        yield FixCheck(FixRating.LAST_RESORT, reason)
    if on_template(before, after, context.pod.definition) is None:
        reason = (
            f"That setting is not in the pod template of the {context.pod.kind}. It comes from an admission "
            "webhook, a RuntimeClass or an older revision, so change it there."
        )
        yield FixCheck(FixRating.UNPROVEN, reason)


def _cuts(requests: Iterable[tuple[str, int, int]]) -> Iterator[FixCheck]:
    """Each request is a resource, with its amount before and after."""
    cuts = [(resource, 1 - after / before) for resource, before, after in requests if after < before]
    if any(cut == 1 or not is_divisible(resource) for resource, cut in cuts):
        yield FixCheck(FixRating.REFUSED)
    if (deepest := max((cut for _, cut in cuts), default=0)) > LARGEST_CUT:
        reason = f"This is a last resort: it cuts a request by {deepest:.0%}, so the pod may be slowed or killed."
        yield FixCheck(FixRating.LAST_RESORT, reason)


def _requests(spec: PodSpec) -> dict[tuple[str | None, str], int]:
    """By container and resource. The pod's own requests are under None."""
    asked = {one.name: container_requests(one) for one in spec.containers + spec.init_containers}
    own = parse_resources(spec.resources.requests) if spec.resources else {}
    return {
        (name, resource): amount
        for name, requests in (*asked.items(), (None, own))
        for resource, amount in requests.items()
        if amount
    }


def _hardware_rules(spec: PodSpec) -> set[tuple[str, str, tuple[str, ...]]]:
    """What the pod selects of an architecture, an operating system or a GPU."""
    rules: set[tuple[str, str, tuple[str, ...]]] = {(key, "In", (value,)) for key, value in spec.node_selector.items()}
    if required := spec.affinity.node_affinity.required:
        entries = (entry for term in required.node_selector_terms for entry in term.match_expressions)
        rules.update((entry.key, entry.operator, entry.values) for entry in entries)
    return {rule for rule in rules if _PLATFORM_KEY.search(rule[0]) or _DEVICE_KEY.search(rule[0])}
