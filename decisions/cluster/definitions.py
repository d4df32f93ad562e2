"""A workload as its owner wrote it, which admission may have changed on the way to its pods."""

from typing import NamedTuple

from decisions.cluster.controllers import BUILT_IN_KINDS
from decisions.cluster.managers import Manager, manager_of
from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster.state import ClusterState
from decisions.cluster.wire import controller_of

_USUALLY_INJECTED = (
    *("istio-proxy", "istio-init", "istio-validation", "linkerd-proxy", "linkerd-init", "daprd", "kuma-sidecar"),
    *("vault-agent", "vault-agent-init", "consul-dataplane", "otc-container", "gke-gcsfuse-sidecar"),
)


class Definition(NamedTuple):
    spec: PodSpec | None = None
    """The controller's own pod template. None when no controller was read."""
    injected: tuple[str, ...] = ()
    """The names of the containers that admission added."""
    manager: Manager | None = None
    custom_owner: str | None = None
    """The kind and name of the custom resource that defines the pods, such as `Rollout web`."""


def definition_of(cluster: ClusterState, pod_template: PodTemplate) -> Definition:
    kind, name = cluster.workload_of(pod_template)
    namespace, owner = pod_template.namespace, pod_template.owner
    workload = cluster.controllers.get((kind, namespace, name))
    direct = cluster.controllers.get((owner.kind, namespace, owner.name)) if owner else None
    specs = [one.spec.template.spec for one in (workload, direct) if one and one.spec.template.spec.containers]
    names = [one.name for one in pod_template.spec.containers + pod_template.spec.init_containers]
    if specs:
        # The direct owner has the pod's own revision.
        written = {one.name for one in specs[-1].containers + specs[-1].init_containers}
        injected = tuple(one for one in names if one not in written)
    else:
        injected = tuple(one for one in names if one in _USUALLY_INJECTED)
    if workload and (parent := controller_of(workload.metadata.owner_references)):
        kind, name = parent.kind, parent.name
    labelled = workload or direct
    return Definition(
        spec=specs[0] if specs else None,
        # A gateway's only container has a sidecar's name.
        injected=() if all(one.name in injected for one in pod_template.spec.containers) else injected,
        manager=manager_of(labelled.metadata) if labelled else None,
        custom_owner=None if kind in BUILT_IN_KINDS else f"{kind} {name}",
    )
