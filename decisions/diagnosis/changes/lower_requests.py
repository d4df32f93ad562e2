"""A pod's spec with its requests lowered to what a node has room for."""

from msgspec.structs import replace

from decisions.cluster.podspec import Container, PodSpec, ResourceNeeds
from decisions.cluster.quantity import Resources, format_amount, parse_amount
from decisions.diagnosis.changes.margins import LARGEST_CUT, is_divisible, request_within
from decisions.scheduler.features import SchedulerFeatures
from decisions.scheduler.requests import container_requests, is_sidecar, pod_requests


def lowered_requests(
    spec: PodSpec, most: Resources, features: SchedulerFeatures, injected: tuple[str, ...]
) -> tuple[PodSpec, bool]:
    """The spec with a margin below `most`, and whether it fits: the injected containers alone may be too large."""
    for resource, amount in most.items():
        spec = capped(spec, resource, request_within(resource, amount), features, injected)
    asked = pod_requests(spec, features)
    return spec, all(asked.get(resource, 0) <= amount for resource, amount in most.items())


def capped(spec: PodSpec, resource: str, most: int, features: SchedulerFeatures, injected: tuple[str, ...]) -> PodSpec:
    def excess() -> int:
        return pod_requests(spec, features).get(resource, 0) - most

    if spec.resources and resource in spec.resources.requests:
        own = parse_amount(resource, spec.resources.requests[resource])
        spec = replace(spec, resources=_asking(spec.resources, resource, max(own - excess(), 0)))
    everyone = spec.containers + spec.init_containers
    containers = sorted(
        (entry for entry in everyone if entry.name not in injected),
        key=lambda entry: -container_requests(entry).get(resource, 0),
    )
    running = (entry for entry in everyone if entry in spec.containers or is_sidecar(entry))
    fixed = parse_amount(resource, (spec.overhead or {}).get(resource, 0))
    fixed += sum(container_requests(entry).get(resource, 0) for entry in running if entry.name in injected)
    total = most + excess()
    for container in containers:
        if excess() > 0 and (own := container_requests(container).get(resource, 0)):
            # The largest takes the whole cut, unless that would be too deep for it: then all share it.
            share = own * max(most - fixed, 0) // max(total - fixed, 1)
            amount = own - excess() if excess() <= own * LARGEST_CUT else share
            lowered = replace(container, resources=_asking(container.resources, resource, amount))
            spec = replace(
                spec,
                containers=_swapped(spec.containers, container, lowered),
                init_containers=_swapped(spec.init_containers, container, lowered),
            )
    return spec


def _asking(needs: ResourceNeeds, resource: str, amount: int) -> ResourceNeeds:
    quantity = {resource: format_amount(resource, amount)}
    # The API server wants a limit equal to the request for anything that cannot be overcommitted.
    return ResourceNeeds(needs.requests | quantity, needs.limits if is_divisible(resource) else needs.limits | quantity)


def _swapped(containers: tuple[Container, ...], old: Container, new: Container) -> tuple[Container, ...]:
    return tuple(new if container is old else container for container in containers)
