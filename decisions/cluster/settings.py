"""Small objects that configure a cluster."""

from decisions.cluster.quantity import Quantity
from decisions.cluster.wire import Int32, Resource, Time, Wire


class Namespace(Resource, frozen=True):
    pass


class PriorityClass(Resource, frozen=True):
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = ""


class LimitRangeItem(Wire, frozen=True):
    type: str = ""
    default: dict[str, Quantity] = {}
    default_request: dict[str, Quantity] = {}
    max: dict[str, Quantity] = {}
    min: dict[str, Quantity] = {}


class LimitRangeSpec(Wire, frozen=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Resource, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class AutoscalerData(Wire, frozen=True):
    status: str | None = None
    priorities: str | None = None


class ConfigMap(Resource, frozen=True):
    """The autoscaler's status, or its priority expander's list. Other ConfigMaps are dropped."""

    data: AutoscalerData = AutoscalerData()


class LeaseSpec(Wire, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: Int32 | None = None
    lease_transitions: Int32 = 0
    acquire_time: Time | None = None
    renew_time: Time | None = None


class Lease(Resource, frozen=True):
    spec: LeaseSpec = LeaseSpec()
