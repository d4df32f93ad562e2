"""The pod's requests do not fit a new node: before its DaemonSets, or only after them."""

from msgspec.structs import replace

from decisions.cluster.definitions import definition_of
from decisions.cluster.podspec import Container, PodSpec, ResourceNeeds
from decisions.cluster.quantity import Resources, format_amount, parse_amount
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.diagnosis.actions import AddGroup, PatchPod
from decisions.diagnosis.causes.autoscaler_disagrees import SidecarRefused
from decisions.diagnosis.causes.daemonset_overhead import DaemonSetOverhead
from decisions.diagnosis.causes.pod_too_large import PodTooLarge
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle
from decisions.diagnosis.margins import LARGEST_CUT, is_divisible, request_within
from decisions.scheduler.features import SchedulerFeatures
from decisions.scheduler.filters.failure import Constraint, Failure
from decisions.scheduler.node_info import allocatable_of
from decisions.scheduler.requests import container_requests, is_sidecar, pod_requests


def too_little_room(failed: FailedTrial) -> Obstacle | None:
    short, trial = failed.of(Constraint.RESOURCE), failed.trial
    if not short:
        return None
    allocatable, snapshot = allocatable_of(trial.template.node), failed.context.simulation.snapshot
    shortages = tuple(
        Shortage(one.key, one.requested, allocatable.get(one.key, 0), one.available or 0) for one in short
    )
    beyond = tuple(one for one in shortages if (one.requested or 0) > (one.allocatable or 0))
    shortfall = max(1 - max(failure.available or 0, 0) / (failure.requested or 1) for failure in short)
    most, spec, features = _largest_requests(failed, short), trial.spec, snapshot.features
    injected = definition_of(failed.context.cluster, trial.pod_template).injected
    for resource, amount in most.items():
        spec = capped(spec, resource, request_within(resource, amount), features, injected)
    asked = pod_requests(spec, features)
    if any(asked.get(resource, 0) > amount for resource, amount in most.items()):
        # The injected containers alone are too large.
        most = {}
    smaller = spec if trial.template.origin != "cloud" or trial.group.real_size_known else None
    needed = {one.resource: (one.requested or 0) + (one.allocatable or 0) - (one.free or 0) for one in shortages}
    fitting = trial.after(PatchPod(trial.spec, spec)) if most else trial.with_template(replace(trial.template, pods=()))
    if not beyond:
        sizes = (
            (daemon_key(pod)[1], snapshot.pod_info(pod).requests.get(short[0].key, 0)) for pod in trial.template.pods
        )
        overhead = DaemonSetOverhead(
            on=failed.on,
            shortages=shortages,
            largest_requests=most,
            smaller=smaller,
            needed=needed,
            daemonsets=tuple(sizes),
        )
        return Obstacle(overhead, fitting, shortfall)
    found = PodTooLarge(on=failed.on, shortages=beyond, largest_requests=most, smaller=smaller, needed=needed)
    templates = (group.template for group in failed.context.simulation.groups.values())
    if found.absent and any(template and template.origin == "cloud" for template in templates):
        found = replace(found, suspects=(Cause.TEMPLATE_MISSING_RESOURCE,))
    if found.absent or not most:
        return Obstacle(found, trial.after(AddGroup(resources=needed)), shortfall, far_fetched=bool(found.absent))
    return Obstacle(found, fitting, shortfall)


def sidecar_refused(failed: FailedTrial) -> Obstacle | None:
    if not failed.of(Constraint.SIDECAR):
        return None
    spec = failed.trial.spec
    plain = replace(spec, init_containers=tuple(entry for entry in spec.init_containers if not is_sidecar(entry)))
    return Obstacle(SidecarRefused(), failed.trial.after(PatchPod(spec, plain)))


def _largest_requests(failed: FailedTrial, short: list[Failure]) -> Resources:
    """Empty when no lower request helps, because pod slots are short."""
    if any(failure.key == "pods" for failure in short):
        return {}
    real = failed.trial.group.real
    real_node = failed.context.simulation.snapshot.new_node_info(real.node, real.pods) if real else None
    most: Resources = {}
    for failure in short:
        free = failure.available or 0
        # A template from zero has more room than the node that comes.
        if real_node and failure.key in ("cpu", "memory"):
            free = min(free, real_node.free(failure.key))
        most[failure.key] = parse_amount(failure.key, format_amount(failure.key, max(free, 0)))
    return most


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
