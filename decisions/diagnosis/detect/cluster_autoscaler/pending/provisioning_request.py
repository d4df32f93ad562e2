"""Pods that the autoscaler leaves to a ProvisioningRequest, and what stops that request."""

from msgspec.structs import replace

from decisions.cluster.provisioning import ProvisioningRequest
from decisions.cluster.wire import Condition
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.binpacking import Batch, estimate
from decisions.diagnosis.causes.provisioning_request_unmet import ProvisioningRequestUnmet, RequestState, TooFewNodes
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.pending.upcoming import GRACE_PERIOD
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

# The first of these conditions that the request has decides.
_STATES = (
    ("Failed", "True", RequestState.FAILED),
    ("CapacityRevoked", "True", RequestState.EXPIRED),
    ("BookingExpired", "True", RequestState.EXPIRED),
    ("Provisioned", "True", RequestState.PROVISIONED),
    ("Provisioned", "False", RequestState.NOT_PROVISIONED),
    ("Accepted", "True", RequestState.NOT_PROVISIONED),
)
_OBSTACLES = (Section.AUTOSCALER, Section.CANNOT_GROW, Section.NODE_NEVER_COMES, Section.NO_TEMPLATE)
# The API allows no larger pod set.
_MOST_PODS = 16384


def request_unmet(pod_group: PodGroup, ordinary: Detection) -> Detection:
    """`ordinary` is the cause that the pods would have without their request."""
    context, name = pod_group.context, pod_group.provisioning_request
    said = pod_group.recent.latest(Kind.CONSUMES_REQUEST)
    request = context.cluster.provisioning_requests.get((pod_group.namespace, name))
    is_obstacle = ordinary.cause.section in _OBSTACLES and ordinary.certainty is not Certainty.POSSIBLE
    found = ProvisioningRequestUnmet(
        certainty=Certainty.CONFIRMED if said else Certainty.LIKELY,
        evidence=evidence_of(said),
        request=name,
        then=(replace(ordinary, then=(), elsewhere=()),) if is_obstacle else (),
    )
    if request is None:
        is_listed = "ProvisioningRequest" in context.cluster.listed
        return replace(found, state=RequestState.MISSING if is_listed else RequestState.UNREAD)
    state, condition = _state(request)
    if condition:
        text = f"ProvisioningRequest {name}: {condition.type}={condition.status} {condition.reason} {condition.message}"
        found = found.with_evidence(Evidence(source="cluster", text=text.strip(), at=condition.last_transition_time))
    if request.spec.provisioning_class_name.startswith("check-capacity"):
        return replace(found, state=state, only_checks=True, then=())
    too_few = None if state is RequestState.PROVISIONED else _too_few_nodes(pod_group, request)
    if too_few:
        return replace(found, state=state, too_few=too_few, then=())
    is_unanswered = condition is None or condition.type == "Accepted"
    is_new = not context.is_older(request.metadata.creation_timestamp, GRACE_PERIOD)
    if is_unanswered and is_new and ordinary.cause is Cause.SCALE_UP_IN_PROGRESS:
        return replace(ordinary, certainty=Certainty.POSSIBLE)
    return replace(found, state=state)


def _state(request: ProvisioningRequest) -> tuple[RequestState, Condition | None]:
    for kind, status, state in _STATES:
        if condition := request.condition(kind, status):
            return state, condition
    return RequestState.NOT_ACCEPTED, None


def _too_few_nodes(pod_group: PodGroup, request: ProvisioningRequest) -> TooFewNodes | None:
    """All the nodes must come in one scale-up. None when some group has the headroom, or may have."""
    sets = request.spec.pod_sets
    pods = min(sets[0].count, _MOST_PODS) if len(sets) == 1 else len(pod_group.pods)
    simulation, shortfalls = pod_group.context.simulation, []
    groups = [group for group in pod_group.fitting if group.managed is not False]
    shares = simulation.flags.enabled("balance-similar-node-groups")
    for group in groups:
        if group.template is None or group.max is None:
            return None
        nodes = estimate(simulation.snapshot, group.template, [Batch(pod_group.pod_template, pods)]).nodes
        if nodes <= sum(other.headroom or 0 for other in (groups if shares else [group])):
            return None
        shortfalls.append(TooFewNodes(group.name, pods, nodes, group.size, group.max))
    return min(shortfalls, key=lambda short: short.size + short.nodes - short.maximum, default=None)
