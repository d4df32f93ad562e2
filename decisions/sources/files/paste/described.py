"""From the output of `kubectl describe` to objects."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.controllers import BudgetStatus, PodDisruptionBudget
from decisions.cluster.nodes import Node, NodeSpec, NodeStatus, NodeSystem, Taint
from decisions.cluster.pods import Pod, PodAnnotations, PodTemplate
from decisions.cluster.podspec import (
    ClaimSource,
    Container,
    EmptyDir,
    PodSpec,
    Port,
    Present,
    ResourceNeeds,
    SpreadConstraint,
    Toleration,
    Volume,
)
from decisions.cluster.process import ContainerState, ContainerStatus, Process, StateDetail
from decisions.cluster.quantity import Quantity
from decisions.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirement
from decisions.cluster.storage import (
    ClaimReference,
    ClaimSpec,
    PersistentVolume,
    PersistentVolumeClaim,
    Phase,
    VolumeAffinity,
    VolumeSpec,
)
from decisions.cluster.wire import Condition, Metadata, Owner
from decisions.diagnosis.fragments import UNNAMED_NODE
from decisions.sources.files.partial_objects import PartialObjects
from decisions.sources.files.paste.draft import Description
from decisions.sources.files.paste.entries import quantities
from decisions.sources.files.paste.tables import is_autoscaler

_PAIR = re.compile(r"(?<![^\s,])([\w./-]+)(?:=|:\s+)([^\s,]*)")
_TAINT = re.compile(r"(?<![^\s,])([\w./-]+)(?:=([\w.-]*))?:(NoSchedule|NoExecute|PreferNoSchedule)")
_TOLERATION = re.compile(r"([\w./-]*?)(?:=([\w.-]*))?(?::(\w+))?(?:(?:^|\s+)op=(\w+))?(?:\s+for\s+\d+s)?")
_SPREAD = re.compile(r"(\S+):(DoNotSchedule|ScheduleAnyway) when max skew (\d{1,6})")
_TERM = re.compile(r"(?<![\w./-])([\w./-]+) in \[([^\][]*)\]")
_POD_ROW = re.compile(r"(\S+)\s+(\S+)\s+(\S+)\s+\(\d+%\)\s+\S+\s+\(\d+%\)\s+(\S+)\s+\(\d+%\)")
_NUMBER = re.compile(r"-?\d{1,10}\b")
_PREFIX = "cluster-autoscaler.kubernetes.io/"
_WHOLE_POD = ("Name", "Namespace", "Status", "Containers", "QoS Class", "Node-Selectors", "Tolerations")
_WHOLE_NODE = ("Name", "Labels", "Taints", "Conditions", "Allocatable", "Non-terminated Pods")


class _Fields(Struct, frozen=True):
    description: Description

    def lines(self, key: str) -> list[str]:
        return [line for line in self.description.first.get(key, ()) if line != "<none>"]

    def text(self, key: str) -> str:
        return next(iter(self.lines(key)), "")

    def number(self, key: str) -> int | None:
        number = _NUMBER.match(self.text(key))
        return int(number[0]) if number else None

    def pairs(self, key: str) -> dict[str, str]:
        return _pairs(self.lines(key))

    def has_all(self, keys: Iterable[str]) -> bool:
        return not self.description.cut and all(key in self.description.first for key in keys)


def add_described(description: Description, partial_objects: PartialObjects) -> None:
    fields, context = _Fields(description), description.context
    metadata = Metadata(context.name, context.namespace, labels=fields.pairs("Labels"))
    match context.kind or _kind_by_content(fields):
        case "Pod":
            pod = _pod(fields, metadata)
            partial_objects.pods.append(pod)
            # `describe` never prints affinity, so a pod that is known to have some is not whole.
            if (
                fields.has_all(_WHOLE_POD)
                and not description.mentions_affinity
                and not pod.pod_template.spec.topology_spread_constraints
            ):
                partial_objects.whole_pods.append(pod)
        case "Controller":
            partial_objects.specs.append(_pod(fields, metadata))
            if "Desired Number of Nodes Scheduled" in description.first:
                partial_objects.daemonsets.append(context.name)
        case "Node":
            partial_objects.nodes.append(_node(fields, metadata))
            partial_objects.pods += _pods_on(fields, context.name)
            if fields.has_all(_WHOLE_NODE):
                partial_objects.whole_nodes.append(partial_objects.nodes[-1])
        case "PersistentVolume":
            partial_objects.objects.append(_volume(fields, metadata))
        case "PersistentVolumeClaim":
            spec = ClaimSpec(storage_class_name=fields.text("StorageClass"), volume_name=fields.text("Volume"))
            partial_objects.objects.append(PersistentVolumeClaim(metadata, spec, Phase(fields.text("Status"))))
        case "PodDisruptionBudget":
            status = BudgetStatus(fields.number("Allowed disruptions"))
            partial_objects.budgets.append(PodDisruptionBudget(metadata, status=status))


def _kind_by_content(fields: _Fields) -> str:
    if "kubernetes.io/hostname" in fields.pairs("Labels") or "cpu" in fields.pairs("Capacity"):
        return "Node"
    return "Pod" if fields.text("Status") in ("Pending", "Running") else ""


def _pairs(lines: Iterable[str]) -> dict[str, str]:
    return {key: value for line in lines for key, value in _PAIR.findall(line)}


def _pod(fields: _Fields, metadata: Metadata) -> Pod:
    kind, _, owner = (fields.text("Controlled By") or fields.text("Controllers")).partition("/")
    containers, init_containers = _containers(fields.description)
    tolerations = filter(None, map(_TOLERATION.fullmatch, (line[:400] for line in fields.lines("Tolerations"))))
    spread = filter(None, map(_SPREAD.match, fields.lines("Topology Spread Constraints")))
    spec = PodSpec(
        containers=containers,
        init_containers=init_containers,
        node_selector=fields.pairs("Node-Selectors"),
        tolerations=tuple(
            Toleration(row[1], row[4] or _operator(row[2]), row[2] or "", row[3] or "") for row in tolerations
        ),
        topology_spread_constraints=tuple(SpreadConstraint(row[1], int(row[3]), row[2]) for row in spread),
        volumes=_volumes(fields.description),
        priority=fields.number("Priority"),
        priority_class_name=fields.text("Priority Class Name"),
    )
    noted = fields.pairs("Annotations")
    annotations = PodAnnotations(
        noted.get(_PREFIX + "safe-to-evict", ""), scale_up_delay=noted.get(_PREFIX + "pod-scale-up-delay", "")
    )
    pod_template = PodTemplate(
        metadata.namespace, metadata.labels, spec, Owner(kind, owner, controller=True) if owner else None, annotations
    )
    return Pod(
        metadata.name,
        pod_template,
        node_name=fields.text("Node").partition("/")[0],
        phase=fields.text("Status").partition(" ")[0],
        scheduled=_scheduled(fields),
        nominated_node=fields.text("NominatedNodeName"),
        process=_process(fields) if is_autoscaler(metadata.name) else None,
    )


def _operator(value: str | None) -> str:
    # Old versions of kubectl print no operator, so a toleration with no value is taken to match any.
    return "Equal" if value else "Exists"


def _scheduled(fields: _Fields) -> Condition | None:
    rows = [line.split() for line in fields.lines("Conditions")]
    status = next((row[1] for row in rows if row[0] == "PodScheduled" and row[1:]), None)
    if status is None:
        return None
    # The condition's reason is not printed, but only a gated pod has this status without an event.
    is_gated = "SchedulingGated" in fields.text("Reason") or fields.description.first.get("Events") == ["<none>"]
    return Condition("PodScheduled", status, "" if status == "True" or is_gated else "Unschedulable")


def _containers(description: Description) -> tuple[tuple[Container, ...], tuple[Container, ...]]:
    found: dict[str, list[Container]] = {"Containers": [], "Init Containers": []}
    parts = {"Image", "Limits", "Requests", "Host Port", "Host Ports"}
    containers, seen = found["Containers"], set(parts)
    for key, lines in description.sections:
        if key in found:
            containers, seen = found[key], set(parts)
        elif key in parts:
            if key in seen:
                containers.append(Container())
                seen = set()
            seen.add(key)
            containers[-1] = _with_section(containers[-1], key, lines)
    return tuple(found["Containers"]), tuple(found["Init Containers"])


def _with_section(container: Container, key: str, lines: list[str]) -> Container:
    if key == "Image":
        return replace(container, image=next(iter(lines), ""))
    if key.startswith("Host"):
        numbers = re.findall(r"\b([1-9]\d{0,4})/(\w+)", " ".join(lines))
        return replace(container, ports=tuple(Port(host_port=int(port), protocol=kind) for port, kind in numbers))
    return replace(container, resources=replace(container.resources, **{key.lower(): quantities(_pairs(lines))}))


def _volumes(description: Description) -> tuple[Volume, ...]:
    volumes = []
    for key, lines in description.sections:
        value = next(iter(lines), "")
        if key == "ClaimName":
            volumes.append(Volume(persistent_volume_claim=ClaimSource(value)))
        elif key == "Type" and value.startswith(("EmptyDir", "HostPath")):
            volumes.append(Volume(empty_dir=EmptyDir()) if value[0] == "E" else Volume(host_path=Present()))
    return tuple(volumes)


def _process(fields: _Fields) -> Process:
    states: dict[str, ContainerState] = {}
    sections = fields.description.sections
    for (key, lines), (following, reason) in zip(sections, [*sections[1:], ("", [])], strict=True):
        if key in ("State", "Last State") and lines and lines[0] in ("Running", "Waiting", "Terminated"):
            detail = StateDetail(reason[0] if following == "Reason" and reason else "")
            states[key] = ContainerState(**{lines[0].lower(): detail})
    state, last = (states.get(key, ContainerState()) for key in ("State", "Last State"))
    status = ContainerStatus("", fields.text("Ready") == "True", fields.number("Restart Count") or 0, state, last)
    return Process(image=fields.text("Image"), status=status)


def _node(fields: _Fields, metadata: Metadata) -> Node:
    taints = tuple(Taint(*found) for line in fields.lines("Taints") for found in _TAINT.findall(line))
    rows = [line.split() for line in fields.lines("Conditions")]
    conditions = tuple(Condition(row[0], row[1]) for row in rows if row[1:2] in (["True"], ["False"], ["Unknown"]))
    capacity, allocatable = (quantities(fields.pairs(key)) for key in ("Capacity", "Allocatable"))
    kept = {key: value for key, value in fields.pairs("Annotations").items() if key.startswith(_PREFIX)}
    return Node(
        replace(metadata, namespace="", annotations=kept),
        NodeSpec(fields.text("ProviderID"), taints, fields.text("Unschedulable") == "true"),
        NodeStatus(capacity, allocatable, conditions, NodeSystem(fields.text("Kubelet Version"))),
    )


def _pods_on(fields: _Fields, node: str) -> list[Pod]:
    pods = []
    for row in filter(None, map(_POD_ROW.match, fields.lines("Non-terminated Pods"))):
        requests: dict[str, Quantity] = quantities({"cpu": row[3], "memory": row[4]})
        pod_template = PodTemplate(row[1], spec=PodSpec((Container(resources=ResourceNeeds(requests)),)))
        pods.append(Pod(row[2], pod_template, node_name=node or UNNAMED_NODE, phase="Running"))
    return pods


def _volume(fields: _Fields, metadata: Metadata) -> PersistentVolume:
    lines = [line for _, lines in fields.description.sections for line in lines]
    requirements = (
        tuple(Requirement(key, "In", tuple(values.replace(",", " ").split())) for key, values in _TERM.findall(line))
        for line in lines
    )
    terms = tuple(NodeSelectorTerm(found) for found in requirements if found)
    namespace, _, claim = fields.text("Claim").partition("/")
    spec = VolumeSpec(
        claim_ref=ClaimReference(namespace, claim) if claim else None,
        node_affinity=VolumeAffinity(NodeSelector(terms) if terms else None),
    )
    return PersistentVolume(metadata, spec, Phase(fields.text("Status")))
