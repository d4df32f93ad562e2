"""GKE's visibility events, which stand in for the log that GKE hides."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from decisions.cluster.times import from_epoch, parse_time
from decisions.cluster.wire import Wire
from decisions.cluster_autoscaler.messages.reasons import reason
from decisions.cluster_autoscaler.messages.types import Block, Increase, Kind, Message, Skip, short_name

_NODE_REASONS = {
    "scale.down.disabled.annotation": (Kind.SCALE_DOWN_DISABLED, None),
    "node.group.min.size.reached": (Kind.AT_MINIMUM, None),
    "minimal.resource.limits.exceeded": (Kind.AT_MINIMUM, None),
    "no.place.to.move.pods": (Kind.NO_ROOM, None),
    "pod.not.backed.by.controller": (Kind.BLOCKED_BY_POD, Block.NOT_REPLICATED),
    "pod.has.local.storage": (Kind.BLOCKED_BY_POD, Block.LOCAL_STORAGE),
    "pod.not.safe.to.evict.annotation": (Kind.BLOCKED_BY_POD, Block.NOT_SAFE_TO_EVICT),
    "pod.kube.system.unmovable": (Kind.BLOCKED_BY_POD, Block.KUBE_SYSTEM),
    "pod.not.enough.pdb": (Kind.BLOCKED_BY_POD, Block.DISRUPTION_BUDGET),
    "pod.controller.not.found": (Kind.BLOCKED_BY_POD, Block.CONTROLLER_MISSING),
    "pod.unexpected.error": (Kind.BLOCKED_BY_POD, Block.OTHER),
}


class _Message(Wire, frozen=True):
    message_id: str = ""
    parameters: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join((self.message_id, *self.parameters))


class _Named(Wire, frozen=True):
    name: str | None = None
    namespace: str | None = None


class _Node(_Named, frozen=True):
    mig: _Named = _Named()
    cpu_ratio: int | None = None
    mem_ratio: int | None = None


class _Entry(Wire, frozen=True):
    """An item of any of the lists of groups, nodes or results."""

    mig: _Named = _Named()
    node: _Node = _Node()
    reason: _Message = _Message()
    error_msg: _Message = _Message()
    requested_nodes: int = 0


class _PodGroup(Wire, frozen=True):
    sample_pod: _Named = _Named()
    total_pod_count: int | None = None


class _Unhandled(Wire, frozen=True):
    pod_group: _PodGroup = _PodGroup()
    rejected_migs: tuple[_Entry, ...] = ()


class _Direction(Wire, frozen=True):
    reason: _Message = _Message()
    increased_migs: tuple[_Entry, ...] = ()
    triggering_pods: tuple[_Named, ...] = ()
    nodes_to_be_removed: tuple[_Entry, ...] = ()
    skipped_migs: tuple[_Entry, ...] = ()
    unhandled_pod_groups: tuple[_Unhandled, ...] = ()
    nodes: tuple[_Entry, ...] = ()


class _Section(Wire, frozen=True):
    measure_time: float = 0
    decide_time: float = 0
    scale_up: _Direction = _Direction()
    scale_down: _Direction = _Direction()
    no_scale_up: _Direction = _Direction()
    no_scale_down: _Direction = _Direction()
    results: tuple[_Entry, ...] = ()


def read_visibility(message: str, at: datetime | None) -> list[Message]:
    """From a whole log entry, or from its jsonPayload alone."""
    try:
        entry: Any = msgspec.json.decode(message)
        payload = entry.get("jsonPayload", entry)
        found = [payload[key] for key in ("decision", "noDecisionStatus", "resultInfo") if key in payload]
        sections = msgspec.convert(found, list[_Section], strict=False)
    except (msgspec.MsgspecError, ValueError, TypeError, AttributeError, RecursionError):
        return []
    at = parse_time(str(entry.get("timestamp"))) or at
    return [
        replace(parsed, at=from_epoch(section.decide_time or section.measure_time) or at)
        for section in sections
        for reader in (_decisions, _results, _no_scale_up, _no_scale_down)
        for parsed in reader(section)
    ]


def _said(kind: Kind, text: str, **fields: Any) -> Message:
    return Message(kind, "visibility", None, text, **fields)


def _decisions(section: _Section) -> Iterator[Message]:
    if plan := tuple(Increase(item.mig.name or "", item.requested_nodes) for item in section.scale_up.increased_migs):
        text = "scaleUp: " + ", ".join(f"{step.group} by {step.added}" for step in plan)
        yield _said(Kind.PLAN, text, plan=plan)
        for pod in section.scale_up.triggering_pods:
            yield _said(Kind.TRIGGERED, text, plan=plan, pod=pod.name, namespace=pod.namespace)
    for item in section.scale_down.nodes_to_be_removed:
        yield _said(Kind.REMOVING, f"scaleDown: {item.node.name}", node=item.node.name, group=item.node.mig.name)


def _results(section: _Section) -> Iterator[Message]:
    for error in (result.error_msg for result in section.results):
        code, text = error.message_id, str(error)
        if code.startswith("scale.down.error."):
            yield _said(Kind.SCALE_DOWN_FAILED, text, node=next(iter(error.parameters), None), code=code, detail=code)
        elif code.startswith("scale.up.error."):
            kind = Kind.TIMED_OUT if code.endswith("timeout") else Kind.SCALE_UP_FAILED
            for group in error.parameters or ("",):
                yield _said(kind, text, group=short_name(group) or None, code=code, detail=code)


def _no_scale_up(section: _Section) -> Iterator[Message]:
    refusal = section.no_scale_up
    if refusal.reason.message_id == "no.scale.up.in.backoff":
        yield _said(Kind.SKIPPED, str(refusal.reason), code=str(Skip.BACKOFF))
    skips = [reason(", ".join(item.reason.parameters), 1) for item in refusal.skipped_migs]
    for item, why in zip(refusal.skipped_migs, skips, strict=True):
        code = str(why.skip or Skip.NOT_READY)
        yield _said(Kind.SKIPPED, str(item.reason), group=item.mig.name, code=code, detail=why.text)
    for unhandled in refusal.unhandled_pod_groups:
        sample = unhandled.pod_group.sample_pod
        pod = {"pod": sample.name, "namespace": sample.namespace}
        listed = list(skips)
        for item in unhandled.rejected_migs:
            # The plugin's name comes first, and is the only parameter of one word.
            parameters = item.reason.parameters
            reasons = tuple(reason(text, 1) for text in parameters if " " in text)
            plugins = (*(text for text in parameters[:1] if " " not in text), *(why.plugin for why in reasons))
            plugin = next(filter(None, plugins), None)
            listed += reasons
            yield _said(Kind.REFUSED, str(item.reason), group=item.mig.name, plugin=plugin, reasons=reasons, **pod)
        totals = tuple(reason(text, count) for text, count in Counter(why.text for why in listed).items())
        if totals:
            text = "noScaleUp: " + ", ".join(f"{why.count} {why.text}" for why in totals)
            yield _said(Kind.NOT_TRIGGERED, text, reasons=totals, count=unhandled.pod_group.total_pod_count, **pod)


def _no_scale_down(section: _Section) -> Iterator[Message]:
    refusal = section.no_scale_down
    if refusal.reason.message_id in ("no.scale.down.in.backoff", "no.scale.down.in.progress"):
        yield _said(Kind.COOLDOWN, str(refusal.reason))
    for item in refusal.nodes:
        node, why = item.node, item.reason
        where = {"node": node.name, "group": node.mig.name}
        ratio, resource = max((node.cpu_ratio or 0, "cpu"), (node.mem_ratio or 0, "memory"))
        if ratio:
            text = f"{node.name}: {ratio}% of its {resource} is requested"
            yield _said(Kind.UTILIZATION, text, resource=resource, value=ratio / 100, **where)
        kind, block = _NODE_REASONS.get(why.message_id.removeprefix("no.scale.down.node."), (None, None))
        if kind and block:
            namespace = "kube-system" if block is Block.KUBE_SYSTEM else None
            pod = next(iter(why.parameters), None)
            yield _said(kind, str(why), pod=pod, namespace=namespace, code=str(block), **where)
        elif kind:
            yield _said(kind, str(why), **where)
