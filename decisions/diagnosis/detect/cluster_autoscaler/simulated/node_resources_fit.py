"""The pod's requests do not fit a new node: before its DaemonSets, or only after them."""

from msgspec.structs import replace

from decisions.cluster.definitions import definition_of
from decisions.cluster.quantity import Resources, format_amount, parse_amount
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.diagnosis.causes.autoscaler_disagrees import SidecarRefused
from decisions.diagnosis.causes.daemonset_overhead import DaemonSetOverhead
from decisions.diagnosis.causes.pod_too_large import PodTooLarge
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.changes.actions import AddGroup, PatchPod
from decisions.diagnosis.changes.lower_requests import lowered_requests
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle
from decisions.scheduler.filters.failure import Constraint, Failure
from decisions.scheduler.node_info import allocatable_of
from decisions.scheduler.requests import is_sidecar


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
    most = _largest_requests(failed, short)
    injected = definition_of(failed.context.cluster, trial.pod_template).injected
    spec, fits = lowered_requests(trial.spec, most, snapshot.features, injected)
    if not fits:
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
        return Obstacle(
            found, trial.after(AddGroup(resources=needed)), shortfall, is_unrelated_group=bool(found.absent)
        )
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
