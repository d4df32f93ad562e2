"""The pod's requests do not fit a new node: before its DaemonSets, or only after them."""

from msgspec.structs import replace

from decisions.cluster.podspec import Container, PodSpec, ResourceNeeds
from decisions.cluster.quantity import Resources, describe_amount, format_amount, parse_amount
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.words import counted, listed
from decisions.scheduler.features import SchedulerFeatures
from decisions.scheduler.filters.failure import Constraint, Failure
from decisions.scheduler.node_info import allocatable_of
from decisions.scheduler.requests import container_requests, is_sidecar, pod_requests

_OVERCOMMITTABLE = ("cpu", "memory", "ephemeral-storage")


def too_little_room(failed: FailedTrial) -> Obstacle | None:
    short, trial = failed.of(Constraint.RESOURCE), failed.trial
    if not short:
        return None
    allocatable, name = allocatable_of(trial.template.node), trial.group.name
    beyond = [failure for failure in short if (failure.requested or 0) > allocatable.get(failure.key, 0)]
    shortfall = max(1 - max(failure.available or 0, 0) / (failure.requested or 1) for failure in short)
    smaller, shrink = _shrink(failed, short)
    asks = listed([describe_amount(failure.key, failure.requested or 0) for failure in beyond or short])
    if not beyond:
        left = listed([format_amount(failure.key, max(failure.available or 0, 0)) for failure in short])
        daemons = counted(len(trial.template.pods), "DaemonSet pod")
        summary = f"It asks for {asks}; a new node of {name} has {left} left after {daemons}."
        if [failure.key for failure in short] == ["pods"]:
            summary = f"A new node of {name} has no pod slot left after {daemons}."
        proposals = (*shrink, _trim_daemons(failed, short[0]), Proposal("Or add a group with larger nodes."))
        return Obstacle(Cause.DAEMONSET_OVERHEAD, summary, smaller, proposals, shortfall)
    absent = [failure.key for failure in beyond if not allocatable.get(failure.key)]
    offers = listed([format_amount(failure.key, allocatable.get(failure.key, 0)) for failure in beyond])
    summary = f"It asks for {asks}; " + (
        f"no group that it can use has any {listed(absent)}."
        if absent
        else f"the largest nodes that it could use, those of {name}, have {offers} allocatable."
    )
    needs = {
        failure.key: (failure.requested or 0) + allocatable.get(failure.key, 0) - (failure.available or 0)
        for failure in short
    }
    larger = trial.in_new_group(trial.template.with_resources(needs))
    sizes = listed([describe_amount(resource, _rounded_up(resource, amount)) for resource, amount in needs.items()])
    add = Proposal(f"Add a group like {name} whose nodes have at least {sizes} allocatable.", larger)
    at_zero = any(
        group.template and group.template.origin == "cloud" for group in failed.context.simulation.groups.values()
    )
    suspects = (Cause.TEMPLATE_MISSING_RESOURCE,) if absent and at_zero else ()
    if absent or not shrink:
        return Obstacle(
            Cause.POD_TOO_LARGE, summary, larger, (add, *shrink), shortfall, suspects=suspects, far_fetched=bool(absent)
        )
    return Obstacle(Cause.POD_TOO_LARGE, summary, smaller, (*shrink, add), shortfall)


def sidecar_refused(failed: FailedTrial) -> Obstacle | None:
    if not failed.of(Constraint.SIDECAR):
        return None
    spec = failed.trial.spec
    plain = failed.trial.with_spec(
        init_containers=tuple(entry for entry in spec.init_containers if not is_sidecar(entry))
    )
    summary = "It has a sidecar init container, and the scheduler code in autoscaler 1.28 refuses every such pod."
    fix = Proposal("Upgrade the autoscaler to 1.29 or later, or start it with --feature-gates=SidecarContainers=true.")
    return Obstacle(Cause.AUTOSCALER_DISAGREES, summary, plain, (fix,))


def _rounded_up(resource: str, amount: int) -> int:
    return amount if parse_amount(resource, format_amount(resource, amount)) == amount else amount + 2**20


def _shrink(failed: FailedTrial, short: list[Failure]) -> tuple[Trial, tuple[Proposal, ...]]:
    trial, snapshot = failed.trial, failed.context.simulation.snapshot
    if any(failure.key == "pods" for failure in short):
        return trial.with_template(replace(trial.template, pods=())), ()
    real = trial.group.real
    real_node = snapshot.new_node_info(real.node, real.pods) if real else None
    most: Resources = {}
    for failure in short:
        free = failure.available or 0
        # A template from zero is roomier than the node that comes.
        free = min(free, real_node.free(failure.key)) if real_node and failure.key in ("cpu", "memory") else free
        most[failure.key] = parse_amount(failure.key, format_amount(failure.key, max(free, 0)))
    spec = trial.spec
    for resource, amount in most.items():
        spec = _capped(spec, resource, amount, snapshot.features)
    smaller = trial.with_spec(
        containers=spec.containers, init_containers=spec.init_containers, resources=spec.resources
    )
    wants = listed([describe_amount(name, amount) if amount else f"no {name}" for name, amount in most.items()])
    fix = f"Request {'at most ' * any(most.values())}{wants}, if the pod can work with that."
    if trial.template.origin == "cloud" and not trial.group.real_size_known:
        return smaller, (Proposal(f"{fix} Real nodes reserve some for the kubelet, so leave a margin."),)
    return smaller, (Proposal(fix, smaller),)


def _capped(spec: PodSpec, resource: str, most: int, features: SchedulerFeatures) -> PodSpec:
    def excess() -> int:
        return pod_requests(spec, features).get(resource, 0) - most

    if spec.resources and resource in spec.resources.requests:
        own = parse_amount(resource, spec.resources.requests[resource])
        spec = replace(spec, resources=_asking(spec.resources, resource, max(own - excess(), 0)))
    containers = sorted(
        spec.containers + spec.init_containers, key=lambda entry: -container_requests(entry).get(resource, 0)
    )
    total, overhead = most + excess(), parse_amount(resource, (spec.overhead or {}).get(resource, 0))
    for container in containers:
        if excess() > 0 and (own := container_requests(container).get(resource, 0)):
            # The largest takes the whole cut, unless that would starve it: then all share it.
            share = own * max(most - overhead, 0) // max(total - overhead, 1)
            amount = own - excess() if 2 * (own - excess()) >= share else share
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
    return ResourceNeeds(
        needs.requests | quantity, needs.limits if resource in _OVERCOMMITTABLE else needs.limits | quantity
    )


def _swapped(containers: tuple[Container, ...], old: Container, new: Container) -> tuple[Container, ...]:
    return tuple(new if container is old else container for container in containers)


def _trim_daemons(failed: FailedTrial, failure: Failure) -> Proposal:
    snapshot, resource = failed.context.simulation.snapshot, failure.key
    if resource == "pods":
        return Proposal(f"Raise the kubelet's maxPods on {failed.trial.group.name}, or run fewer DaemonSets there.")
    sizes = [
        (snapshot.pod_info(pod_template).requests.get(resource, 0), daemon_key(pod_template)[1])
        for pod_template in failed.trial.template.pods
    ]
    largest = listed(
        [f"{name} ({format_amount(resource, size)})" for size, name in sorted(sizes, reverse=True)[:3] if size]
    )
    lacking = _rounded_up(resource, (failure.requested or 0) - (failure.available or 0))
    return Proposal(f"Or take {describe_amount(resource, lacking)} off the DaemonSets. The largest: {largest}.")
