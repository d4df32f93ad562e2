"""What a pod asks of a node."""

from collections import Counter

from msgspec.structs import replace

from decisions.cluster.pods import Resize
from decisions.cluster.podspec import Container, PodSpec, ResourceNeeds
from decisions.cluster.quantity import Resources, exact_quantities, parse_resources
from decisions.scheduler.features import SchedulerFeatures


def container_requests(container: Container) -> Resources:
    # The API server copies a lone limit to the request; a manifest has not been through it.
    needs = container.resources
    return parse_resources({**needs.limits, **needs.requests} if needs.limits else needs.requests)


def regular_requests(spec: PodSpec) -> Resources:
    """The plain sum of the regular containers, which older versions use for ordering, waste and utilisation."""
    if len(spec.containers) == 1:
        return container_requests(spec.containers[0])
    total: Counter[str] = Counter()
    for container in spec.containers:
        total.update(container_requests(container))
    return dict(total)


def pod_requests(spec: PodSpec, features: SchedulerFeatures) -> Resources:
    if not (spec.init_containers or spec.resources or spec.overhead):
        return regular_requests(spec)
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in spec.init_containers:
        requests = Counter(container_requests(container))
        starting |= requests + sidecars
        if is_sidecar(container) and features.sidecars_count:
            sidecars += requests
    total = (Counter(regular_requests(spec)) + sidecars) | starting
    if spec.resources and features.pod_level_resources:
        for name, amount in parse_resources(spec.resources.requests).items():
            total[name] = amount
    total.update(parse_resources(spec.overhead or {}))
    return dict(total)


def while_resizing(spec: PodSpec, resize: Resize) -> PodSpec:
    """Each container with the most of what it asks, is allocated and has. An infeasible request is left out."""
    statuses = {held.name: held for held in resize.container_statuses + resize.init_container_statuses}

    def counted(container: Container) -> Container:
        held = statuses.get(container.name)
        if held is None or held.resources is None:
            return container
        most = Counter(parse_resources(held.resources.requests)) | Counter(parse_resources(held.allocated_resources))
        if not resize.is_infeasible:
            most |= Counter(container_requests(container))
        return replace(container, resources=ResourceNeeds(exact_quantities(dict(most))))

    init_containers = tuple(counted(one) if is_sidecar(one) else one for one in spec.init_containers)
    return replace(spec, containers=tuple(map(counted, spec.containers)), init_containers=init_containers)


def is_sidecar(container: Container) -> bool:
    return container.restart_policy == "Always"
