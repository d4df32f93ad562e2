"""Which devices each node has, and which a pod's resource claims ask for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct, field

from decisions.cluster.devices import (
    DeviceClaim,
    DeviceClass,
    ExactRequest,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
    ResourceSliceSpec,
)
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import PodClaim
from decisions.cluster.selectors import NodeSelector
from decisions.cluster.wire import Resource

POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"


class DeviceNeeds(Struct):
    """What one pod's claims ask of a node. A node with less never fits."""

    counts: Counter[str] = field(default_factory=Counter)
    """By driver."""
    whole: set[str] = field(default_factory=set)
    """The drivers of which the pod takes every device on its node."""
    allocated: dict[str, NodeSelector] = {}
    """The nodes that can use each named claim that has its devices already."""
    missing: list[str] = []
    """Objects that do not exist, as `Kind name`."""
    is_exact: bool = True
    """False when a node with enough devices may still not fit."""


class DeviceIndex:
    def __init__(self, objects: Sequence[Resource], pods: Iterable[Pod], listed: Collection[str]) -> None:
        self._listed = listed
        self._classes = {item.name: item for item in objects if isinstance(item, DeviceClass)}
        self._claims = {(item.namespace, item.name): item for item in objects if isinstance(item, ResourceClaim)}
        self._templates = {
            (item.namespace, item.name): item.spec.spec.devices
            for item in objects
            if isinstance(item, ResourceClaimTemplate)
        }
        self._users: Counter[tuple[str, str]] = Counter()
        if self._claims:
            self._note_users(pods)
        self._allocated = {
            (result.driver, result.pool, result.device)
            for claim in self._claims.values()
            if claim.status.allocation
            for result in claim.status.allocation.devices.results
            if not result.admin_access
        }
        self._slices: defaultdict[str, list[ResourceSliceSpec]] = defaultdict(list)
        self._uncountable: set[str] = set()
        self._inexact: set[str] = set()
        for spec in _newest([item.spec for item in objects if isinstance(item, ResourceSlice)]):
            self._slices[spec.node_name].append(spec)
            traits = [device.basic or device for device in spec.devices]
            if not spec.node_name or any(one.allow_multiple_allocations for one in traits):
                self._uncountable.add(spec.driver)
            if any(one.consumes_counters or one.taints for one in traits):
                self._inexact.add(spec.driver)

    def on_node(self, node: str) -> dict[str, int]:
        """How many devices of each driver the node has, in use or not."""
        counts: dict[str, int] = {}
        for spec in self._slices.get(node, ()) if node else ():
            counts[spec.driver] = counts.get(spec.driver, 0) + len(spec.devices)
        return counts

    def busiest_pool(self, node: str) -> tuple[float, str] | None:
        """The largest allocated share of a pool of the node's devices, and its driver."""
        if "ResourceClaim" not in self._listed and "ResourceClaimTemplate" not in self._listed:
            return None
        pools: defaultdict[tuple[str, str], list[bool]] = defaultdict(list)
        for spec in self._slices.get(node, ()):
            for device in spec.devices:
                pools[spec.driver, spec.pool.name].append((spec.driver, spec.pool.name, device.name) in self._allocated)
        return max(((sum(used) / len(used), driver) for (driver, _), used in pools.items()), default=None)

    def needs(self, pod_template: PodTemplate) -> DeviceNeeds:
        needs = DeviceNeeds()
        for entry in pod_template.spec.resource_claims:
            claim = self._claim(entry, pod_template.namespace, needs)
            if claim is None:
                continue
            needs.is_exact &= not claim.constraints
            for request in claim.requests:
                if request.first_available:
                    needs.is_exact = False
                else:
                    self._add(request.exactly or request, needs)
        return needs

    def _note_users(self, pods: Iterable[Pod]) -> None:
        """Counts the pods of each named claim. A claim made for a pod stands in for a template that was not read."""
        generated = {
            (claim.namespace, owner.name, claim.metadata.annotations.get(POD_CLAIM_NAME)): claim.spec.devices
            for claim in self._claims.values()
            for owner in claim.metadata.owner_references
        }
        for pod in pods:
            for entry in () if pod.is_finished else pod.pod_template.spec.resource_claims:
                if entry.resource_claim_name:
                    self._users[pod.namespace, entry.resource_claim_name] += 1
                elif made := generated.get((pod.namespace, pod.name, entry.name)):
                    self._templates.setdefault((pod.namespace, entry.resource_claim_template_name), made)

    def _claim(self, entry: PodClaim, namespace: str, needs: DeviceNeeds) -> DeviceClaim | None:
        """None when the pod takes no devices of its own that can be counted."""
        if name := entry.resource_claim_template_name:
            if (namespace, name) not in self._templates:
                self._note_absent("ResourceClaimTemplate", name, needs)
            return self._templates.get((namespace, name))
        claim = self._claims.get((namespace, entry.resource_claim_name))
        if claim is None:
            self._note_absent("ResourceClaim", entry.resource_claim_name, needs)
            return None
        allocation = claim.status.allocation
        if allocation and allocation.node_selector:
            needs.allocated[claim.name] = allocation.node_selector
        # Every pod that names the claim shares its devices, and so does each new replica.
        needs.is_exact = False
        return claim.spec.devices if self._users[namespace, claim.name] <= 1 or not allocation else None

    def _note_absent(self, kind: str, name: str, needs: DeviceNeeds) -> None:
        if name and kind in self._listed:
            needs.missing.append(f"{kind} {name}")
        else:
            needs.is_exact = False

    def _add(self, request: ExactRequest, needs: DeviceNeeds) -> None:
        device_class = self._classes.get(request.device_class_name)
        if device_class is None:
            self._note_absent("DeviceClass", request.device_class_name, needs)
            return
        tests = [selector.cel for selector in (*device_class.spec.selectors, *request.selectors)]
        driver = next((test.driver for test in tests if test.driver), None)
        if driver is None or driver in self._uncountable or request.admin_access or "ResourceSlice" not in self._listed:
            needs.is_exact = False
            return
        is_exact = driver not in self._inexact and all(one.tests_only_driver and one.driver == driver for one in tests)
        needs.is_exact &= is_exact
        takes_all = request.allocation_mode == "All"
        needs.counts[driver] += 1 if takes_all else max(request.count, 1)
        if takes_all and is_exact:
            needs.whole.add(driver)


def _newest(slices: list[ResourceSliceSpec]) -> list[ResourceSliceSpec]:
    """Only the highest generation of a pool counts."""
    newest: dict[tuple[str, str], int] = {}
    for spec in slices:
        key = spec.driver, spec.pool.name
        newest[key] = max(newest.get(key, spec.pool.generation), spec.pool.generation)
    return [spec for spec in slices if spec.pool.generation == newest[spec.driver, spec.pool.name]]
