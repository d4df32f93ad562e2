"""The objects of Cluster API and of OpenShift's Machine API, which share their kinds' names and most fields."""

from decisions.cluster.nodes import Taint
from decisions.cluster.wire import Count, Resource, Wire


class Reference(Wire, frozen=True):
    kind: str = ""
    name: str = ""


class Labelled(Wire, frozen=True):
    labels: dict[str, str] = {}


class MachineSpec(Wire, frozen=True):
    failure_domain: str = ""
    metadata: Labelled = Labelled()
    """What OpenShift puts on the node. Likewise `taints`."""
    taints: tuple[Taint, ...] = ()


class MachineTemplate(Wire, frozen=True):
    metadata: Labelled = Labelled()
    spec: MachineSpec = MachineSpec()


class MachineGroupSpec(Wire, frozen=True):
    cluster_name: str = ""
    replicas: Count | None = None
    template: MachineTemplate = MachineTemplate()


class MachineGroup(Resource, frozen=True):
    spec: MachineGroupSpec = MachineGroupSpec()
    api_version: str = ""

    @property
    def is_openshift(self) -> bool:
        return self.api_version.startswith("machine.openshift.io/")


class MachineDeployment(MachineGroup, frozen=True):
    pass


class MachineSet(MachineGroup, frozen=True):
    pass


class MachinePool(MachineGroup, frozen=True):
    pass


class MachineFailure(Wire, frozen=True):
    failure_message: str = ""


class DeprecatedStatus(Wire, frozen=True):
    v1beta1: MachineFailure = MachineFailure()


class MachineStatus(MachineFailure, frozen=True):
    node_ref: Reference = Reference()
    error_message: str = ""
    """OpenShift's name for `failure_message`."""
    deprecated: DeprecatedStatus = DeprecatedStatus()


class Machine(Resource, frozen=True):
    status: MachineStatus = MachineStatus()
    api_version: str = ""

    @property
    def launch_error(self) -> str:
        """Empty for a Machine that became a node, whatever went wrong later."""
        status = self.status
        if status.node_ref.name:
            return ""
        return status.failure_message or status.error_message or status.deprecated.v1beta1.failure_message


class MachineAutoscalerSpec(Wire, frozen=True):
    min_replicas: Count | None = None
    max_replicas: Count | None = None
    scale_target_ref: Reference = Reference()


class MachineAutoscaler(Resource, frozen=True):
    spec: MachineAutoscalerSpec = MachineAutoscalerSpec()
    api_version: str = ""


MACHINE_TYPES = (MachineDeployment, MachineSet, MachinePool, Machine, MachineAutoscaler)
