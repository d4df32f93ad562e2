"""The replicas of an autoscaler, and the one that leads."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from decisions.cluster.controllers import Controller
from decisions.cluster.pods import Pod
from decisions.cluster.process import Process
from decisions.cluster.settings import Lease
from decisions.cluster.state import ClusterState
from decisions.cluster.times import BEGINNING


class Replicas(Struct, frozen=True):
    pods: tuple[Pod, ...] = ()
    """Those that have not finished, the likeliest leader first."""
    leader: Pod | None = None
    """The holder of the lease, or the only replica. None when that cannot be told."""
    lease: Lease | None = None
    controller: Controller | None = None
    process: Process | None = None
    """Of the first pod, or else of the controller."""
    namespace: str | None = None

    @property
    def container(self) -> str | None:
        return self.process.name if self.process else None


def find_replicas(
    cluster: ClusterState, candidates: Iterable[Pod], lease_names: Collection[str], controllers: Iterable[Controller]
) -> Replicas:
    """`controllers` count only when there is no pod."""
    pods = sorted((pod for pod in candidates if not pod.is_finished), key=_liveliness, reverse=True)
    lease = max(
        (lease for lease in cluster.leases if lease.name in lease_names),
        key=lambda lease: (any(holds(pod, lease) for pod in pods), lease.spec.renew_time or BEGINNING),
        default=None,
    )
    if not pods:
        controller = max(controllers, key=lambda one: (one.kind != "ReplicaSet", one.spec.replicas != 0), default=None)
        owner = controller or lease
        return Replicas(
            (), None, lease, controller, controller.process if controller else None, owner.namespace if owner else None
        )
    holder = next((pod for pod in pods if lease and holds(pod, lease)), None)
    first = holder or pods[0]
    pods = [first, *(pod for pod in pods if pod is not first and pod.namespace == first.namespace)]
    kind, name = cluster.workload_of(first.pod_template, first.name)
    controller = cluster.controllers.get((kind, first.namespace, name))
    leader = holder or (first if len(pods) == 1 else None)
    return Replicas(tuple(pods), leader, lease, controller, first.process, first.namespace)


def holds(pod: Pod, lease: Lease) -> bool:
    # The identity is the host name, which on the host's network is the node's.
    holder = lease.spec.holder_identity.partition("_")[0]
    on_host = pod.pod_template.spec.host_network and holder.partition(".")[0] == pod.node_name.partition(".")[0]
    return bool(holder) and (holder == pod.name or on_host)


def _liveliness(pod: Pod) -> tuple[object, ...]:
    status = pod.process.status if pod.process else None
    return pod.deleted is None, bool(status and status.state.running), pod.phase == "Running", pod.created or BEGINNING
