"""Where manifests go that name no namespace, as those of `helm template` often do."""

from collections.abc import Sequence

from msgspec.structs import replace

from decisions.cluster.controllers import Controller
from decisions.cluster.manifests import NO_NAMESPACE, CompositeWorkload, Remark, Weight
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterObject
from decisions.diagnosis.whatif.workloads import Workloads
from decisions.diagnosis.words import listed


def in_namespace(
    objects: Sequence[ClusterObject], given: str | None, workloads: Workloads
) -> tuple[list[ClusterObject], list[Remark]]:
    """The one given, or else the only one that has workloads of the same names, or that other workloads name."""
    lacking = [item for item in objects if item.namespace == NO_NAMESPACE]
    if given or not lacking:
        return [_moved(item, given or "") for item in objects], []
    wanted = {(item.kind, item.name) for item in lacking if isinstance(item, Controller | CompositeWorkload)}
    homes = sorted({key[0] for key in (*workloads.pods, *workloads.controllers) if key[1:] in wanted})
    named = {item.namespace for item in objects if isinstance(item, Controller)} - {NO_NAMESPACE}
    namespace = homes[0] if len(homes) == 1 else min(named) if len(named) == 1 else "default"
    names = listed(sorted({item.name for item in lacking}))
    text = f"No namespace is given for {names}, so {namespace} was assumed"
    if len(homes) > 1:
        remark = Remark(
            Weight.DOUBT, f"{text}, but {listed(homes)} have workloads of the same name. Give the namespace."
        )
    else:
        reason = ", which has a workload of the same name" if homes else ""
        remark = Remark(Weight.ASSUMED, f"{text}{reason}.")
    return [_moved(item, namespace) for item in objects], [remark]


def _moved(item: ClusterObject, namespace: str) -> ClusterObject:
    if item.namespace != NO_NAMESPACE:
        return item
    if isinstance(item, Pod):
        return replace(item, pod_template=replace(item.pod_template, namespace=namespace))
    return replace(item, metadata=replace(item.metadata, namespace=namespace))
