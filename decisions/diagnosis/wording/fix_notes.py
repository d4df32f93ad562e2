"""Sentences that any fix may need: where the lasting change is made, and which autoscaler version it takes."""

from collections.abc import Iterable, Iterator

from decisions.cluster.managers import Manager, group_manager, manager_of
from decisions.cluster_autoscaler.flag_versions import FIRST_VERSIONS
from decisions.diagnosis.changes.actions import (
    AddGroup,
    Declare,
    LowerRequests,
    ManageGroup,
    PatchPod,
    PatchPool,
    RaiseMaximum,
    ResizeDisk,
)
from decisions.diagnosis.changes.pool_patches import drifts
from decisions.diagnosis.detection import Advice
from decisions.diagnosis.wording_context import WordingContext


def for_platform(advice: Iterable[Advice], context: WordingContext) -> Iterator[Advice]:
    """A platform that runs the autoscaler itself lets people set few of its flags, or none."""
    for one in advice:
        if not (one.flags and context.autoscaler.is_hidden):
            yield one
        elif set(one.flags).issubset(context.provider.service_flags):
            yield one._replace(summary=f"{one.summary} {context.provider.service_flags_note}")
        elif one.without_flags:
            yield one._replace(summary=one.without_flags, flags=())


def notes_on(advice: Advice, context: WordingContext) -> Iterator[str]:
    if advice.when == "check":
        return
    flags, pod = advice.flags, context.pod
    for flag in flags:
        if not context.has_flag(flag):
            yield f"--{flag} needs autoscaler {FIRST_VERSIONS[flag]} or later: an older one does not start with it."
    if flags and (resource := context.autoscaler.resource):
        yield f"An operator writes the autoscaler's flags from {resource}, so set the matching field there."
    if isinstance(advice.action, PatchPod) and pod.definition.custom_owner:
        yield f"Make this change in the {pod.definition.custom_owner}, which defines these pods."
    if isinstance(advice.action, PatchPool | ResizeDisk) and drifts(advice.action):
        whose = "NodePool" if isinstance(advice.action, PatchPool) else "node class"
        yield f"Existing nodes of that {whose} then drift: Karpenter replaces them, as its disruption budgets allow."
    for what, manager in _changed_objects(advice, context):
        if manager:
            yield f"{manager.tool} manages {what}, so the lasting fix is to make this change in {_source(manager)}."


def only_for_now(advice: Advice, context: WordingContext) -> str | None:
    """For a fix with a command, if a tool would undo that command."""
    manager = next((manager for _, manager in _changed_objects(advice, context) if manager), None)
    if manager is None or advice.when == "check":
        return None
    if manager.tool == "eksctl":
        return "The command is only for now: a node group made again from that file would lack the change."
    run = {"Helm": "helm upgrade", "Argo CD": "sync", "Flux": "reconciliation", "Terraform": "terraform apply"}
    return f"The command is only for now: the next {run[manager.tool]} can undo it."


def _changed_objects(advice: Advice, context: WordingContext) -> Iterator[tuple[str, Manager | None]]:
    yield "the workload", advice.manager
    groups: tuple[str, ...] = ()
    match advice.action:
        case PatchPod() | LowerRequests():
            yield f"this {context.pod.kind}", context.pod.definition.manager
        case PatchPool(before, after) if before.name == after.name:
            yield f"the NodePool {before.name}", manager_of(before.metadata)
        case ResizeDisk(node_class):
            yield f"the {node_class.kind} {node_class.name}", manager_of(node_class.metadata)
        case RaiseMaximum(maxima):
            groups = tuple(maxima)
        case Declare(name) | ManageGroup(name) if not advice.flags:
            groups = (name,)
        case AddGroup(like=name) if name and (manager := _manager_of(name, context)):
            yield "that node group", _without_group(manager)
    managers = list(filter(None, (_manager_of(name, context) for name in groups)))
    if len(groups) == 1 and managers:
        yield "that node group", managers[0]
    elif managers:
        yield "these node groups", _without_group(managers[0])
    if advice.flags or (advice.edits_autoscaler and advice.command):
        yield "the autoscaler", context.autoscaler.manager


def _manager_of(name: str, context: WordingContext) -> Manager | None:
    group = context.group(name)
    if group.scalable and group.scalable.manager:
        return group.scalable.manager
    return group_manager(name, {**group.labels, **group.tags})


def _without_group(manager: Manager) -> Manager:
    """eksctl's name is that of one node group. The other tools' names are of what holds them all."""
    return Manager(manager.tool) if manager.tool == "eksctl" else manager


def _source(manager: Manager) -> str:
    holder = f"the {manager.kind} {manager.name}" if manager.name else f"its {manager.kind}"
    if manager.tool == "Terraform":
        return "the Terraform code"
    if manager.tool == "eksctl":
        return (
            f"the eksctl ClusterConfig file, under {manager.name}" if manager.name else "the eksctl ClusterConfig file"
        )
    return f"the {'values' if manager.kind in ('release', 'HelmRelease') else 'Git source'} of {holder}"
