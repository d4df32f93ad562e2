"""Dynamic resource allocation: the objects of resource.k8s.io, at v1, v1beta2 and v1beta1."""

import re

from decisions.cluster.podspec import Present, Reference
from decisions.cluster.selectors import NodeSelector
from decisions.cluster.wire import Int64, Resource, Wire

_DRIVER_TEST = re.compile(r"""device\.driver==["']([\w.-]+)["']|["']([\w.-]+)["']==device\.driver""")


class Cel(Wire, frozen=True):
    expression: str = ""

    @property
    def driver(self) -> str | None:
        """The driver that every matching device has, where the expression plainly requires one."""
        text = "".join(self.expression.split())
        if "||" in text or "?" in text:
            return None
        # A test inside brackets may be negated, so only a bracket that holds the test alone is opened.
        depth = 0
        for part in text.split("&&"):
            bare = part[1:-1] if part.startswith("(") and part.endswith(")") else part
            if depth == 0 and (match := _DRIVER_TEST.fullmatch(bare)):
                return match[1] or match[2]
            depth += part.count("(") - part.count(")")
        return None

    @property
    def tests_only_driver(self) -> bool:
        return self.driver is not None and "&&" not in self.expression


class DeviceSelector(Wire, frozen=True):
    cel: Cel = Cel()


class DeviceClassSpec(Wire, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()


class DeviceClass(Resource, frozen=True):
    spec: DeviceClassSpec = DeviceClassSpec()


class ExactRequest(Wire, frozen=True):
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: Int64 = 1
    admin_access: bool = False


class DeviceRequest(ExactRequest, frozen=True):
    """v1beta1 has the fields of `exactly` on the request itself."""

    name: str = ""
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()


class DeviceClaim(Wire, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[Present, ...] = ()


class ResourceClaimSpec(Wire, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class AllocatedDevice(Wire, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False


class AllocatedDevices(Wire, frozen=True):
    results: tuple[AllocatedDevice, ...] = ()


class Allocation(Wire, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector | None = None


class ResourceClaimStatus(Wire, frozen=True):
    allocation: Allocation | None = None


class ResourceClaim(Resource, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()
    status: ResourceClaimStatus = ResourceClaimStatus()


class ClaimTemplateSpec(Wire, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplate(Resource, frozen=True):
    spec: ClaimTemplateSpec = ClaimTemplateSpec()


class DeviceTraits(Wire, frozen=True):
    allow_multiple_allocations: bool = False
    consumes_counters: tuple[Present, ...] = ()
    taints: tuple[Present, ...] = ()


class Device(DeviceTraits, frozen=True):
    name: str = ""
    basic: DeviceTraits | None = None
    """Where v1beta1 has the traits."""


class Pool(Reference, frozen=True):
    generation: Int64 = 0


class ResourceSliceSpec(Wire, frozen=True):
    driver: str = ""
    node_name: str = ""
    pool: Pool = Pool()
    devices: tuple[Device, ...] = ()


class ResourceSlice(Resource, frozen=True):
    spec: ResourceSliceSpec = ResourceSliceSpec()


DEVICE_TYPES = (DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice)
