"""ProvisioningRequests, which ask the autoscaler for the nodes of many pods at once."""

from decisions.cluster.wire import Condition, Count, Resource, Wire


class PodSet(Wire, frozen=True):
    count: Count = 0


class RequestSpec(Wire, frozen=True):
    provisioning_class_name: str = ""
    pod_sets: tuple[PodSet, ...] = ()


class RequestStatus(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()


class ProvisioningRequest(Resource, frozen=True):
    spec: RequestSpec = RequestSpec()
    status: RequestStatus = RequestStatus()

    def condition(self, kind: str, status: str = "True") -> Condition | None:
        return next((one for one in self.status.conditions if (one.type, one.status) == (kind, status)), None)
