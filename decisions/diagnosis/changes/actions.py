"""The changes that a fix can make. A provider turns one into a command, and a re-run verifies it."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import asdict, replace

from decisions.cluster.cloud import Declaration
from decisions.cluster.karpenter import NodeClass, NodePool
from decisions.cluster.nodes import Taint
from decisions.cluster.podspec import PodSpec
from decisions.cluster.quantity import Resources


class PatchPod(Struct, frozen=True):
    """Changes the workload's pod template."""

    before: PodSpec
    after: PodSpec

    def applied_to(self, spec: PodSpec) -> PodSpec | None:
        """The same change, made to another spec. None when that differs in a field that the change touches."""
        changed = {name: value for name, value in asdict(self.after).items() if value != getattr(self.before, name)}
        if any(getattr(spec, name) != getattr(self.before, name) for name in changed):
            return None
        return replace(spec, **changed)


class LowerRequests(Struct, frozen=True):
    """Lowers the pod's total requests, where too little is known to patch or re-run it."""

    before: Resources
    after: Resources


class AddGroup(Struct, frozen=True, kw_only=True):
    """Adds a node group like the nearest one, or one for each of `zones`. A label of None is left out."""

    labels: Mapping[str, str | None] = {}
    resources: Resources = {}
    zones: tuple[str, ...] = ()
    like: str = ""
    """The nearest group's name, where the fix names it."""


class ChangeNodes(Struct, frozen=True, kw_only=True):
    """Changes what the nearest group's nodes carry."""

    labels: Mapping[str, str] = {}
    without_taints: tuple[Taint, ...] = ()
    uncordon: bool = False
    without_daemonsets: tuple[str, ...] = ()
    """As `namespace/name`."""


class Declare(Struct, frozen=True):
    """Tells the autoscaler what the nodes of a group at zero are like."""

    group: str
    declaration: Declaration


class RaiseMaximum(Struct, frozen=True):
    maxima: Mapping[str, int]


class RaiseTarget(Struct, frozen=True):
    """Adds nodes by hand: up to `target`, or else one more if the group's maximum allows."""

    group: str
    target: int | None = None


class ManageGroup(Struct, frozen=True):
    """Puts a group under the autoscaler."""

    group: str
    discovery_tags: Mapping[str, str] = {}


class PatchPool(Struct, frozen=True):
    """Changes a NodePool's spec. With another name in `after`, it adds a NodePool like `before`."""

    before: NodePool
    after: NodePool
    pod_patch: PatchPod | None = None
    """The toleration for the taint that keeps other pods off a new NodePool."""

    @property
    def is_new(self) -> bool:
        return self.before.name != self.after.name


class ResizeDisk(Struct, frozen=True):
    """Changes the disk that a node class gives to pods."""

    node_class: NodeClass
    gibibytes: int


PoolAction = PatchPool | ResizeDisk
GroupAction = AddGroup | ChangeNodes | Declare | RaiseMaximum | RaiseTarget | ManageGroup
Action = PatchPod | LowerRequests | GroupAction | PoolAction
