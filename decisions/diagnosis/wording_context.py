"""What a cause's home may use beside its own facts: names, times, flags and commands."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from shlex import join
from typing import Literal

from msgspec import Struct, field

from decisions.cluster.definitions import Definition
from decisions.cluster.managers import Manager
from decisions.cluster_autoscaler.flag_versions import has_flag
from decisions.cluster_autoscaler.flags import Flags
from decisions.cluster_autoscaler.versions import Version
from decisions.diagnosis.words import clock_time, listed
from decisions.providers.base import GroupRef, Provider
from decisions.providers.names import display_name


class PodRef(Struct, frozen=True):
    """One of the pods that a verdict is about, and their workload. Empty is unknown."""

    namespace: str = ""
    name: str = ""
    kind: str = "Pod"
    workload: str = ""
    definition: Definition = field(default_factory=Definition)

    def kubectl(self, *words: str) -> str:
        return join(("kubectl", "-n", self.namespace or "NAMESPACE", *words))

    def show(self, verb: Literal["get", "describe"] = "get") -> str:
        """Shows the pod's whole spec, or with `describe` its events."""
        return self.kubectl(verb, "pod", self.name or "POD", *(("-o", "yaml") if verb == "get" else ()))


class AutoscalerCommands(Struct, frozen=True):
    """kubectl commands for the autoscaler itself."""

    namespace: str
    target: str
    """Its controller, such as `deployment/cluster-autoscaler`."""
    pod: str | None
    status_name: str
    hidden_log: str | None
    """Set when the platform runs the autoscaler in its own control plane."""
    manager: Manager | None = None
    resource: str = ""
    """Set when an operator writes its Deployment from this object, and undoes any other change."""
    is_karpenter: bool = False

    @property
    def title(self) -> str:
        """For the start of a sentence."""
        return "Karpenter" if self.is_karpenter else "The autoscaler"

    @property
    def name(self) -> str:
        return "Karpenter" if self.is_karpenter else "the autoscaler"

    @property
    def is_hidden(self) -> bool:
        return self.hidden_log is not None

    @property
    def can_change(self) -> bool:
        """False where it is hidden, or is a bare pod, which nothing would bring back."""
        return not (self.is_hidden or self.target.startswith("pod/"))

    def kubectl(self, *words: str) -> str:
        return join(("kubectl", "-n", self.namespace, *words))

    def log(self, *options: str) -> str:
        return self.hidden_log or self.kubectl("logs", self.pod or self.target, *(options or ("--since=1h",)))

    def status(self) -> str:
        return self.kubectl("get", "configmap", self.status_name, "-o", "yaml")

    def restart(self) -> str | None:
        return self.kubectl("rollout", "restart", self.target) if self.can_change else None

    def edit(self) -> str | None:
        return self.kubectl("edit", self.resource or self.target) if self.can_change else None


class WordingContext(Struct, frozen=True):
    provider: Provider
    flags: Flags
    autoscaler: AutoscalerCommands
    group: Callable[[str], GroupRef]
    is_dated: bool = True
    is_partial: bool = False
    kube_context: str = ""
    pod: PodRef = PodRef()
    version: Version | None = None
    """The autoscaler's, unless it is only assumed."""
    lost_zones: frozenset[str] = frozenset()
    currency: str = "USD"
    """Of the prices that Karpenter compares."""
    now: datetime | None = None

    def has_flag(self, name: str) -> bool | None:
        """Whether this autoscaler would start with the flag. None when its version is not known."""
        return name in self.flags.given or has_flag(name, self.version)

    display_names: Mapping[str, str] = {}

    def name(self, group: str | None) -> str:
        """A node group's name, for a sentence."""
        if not group:
            return "a NodePool" if self.autoscaler.is_karpenter else "a node group"
        return self.display_names.get(group) or display_name(group)

    def name_in_fix(self, group: str | None) -> str:
        """Without a name, it refers to the group that the summary has mentioned."""
        return self.name(group) if group else "that node group"

    def names(self, groups: Iterable[str]) -> str:
        return listed([self.name(group) for group in groups]) or self.name(None)

    def time(self, moment: datetime | None) -> datetime | None:
        """The time for a record. In text without a date, times give only order and duration."""
        return moment if self.is_dated else None

    def time_ahead(self, moment: datetime | None) -> datetime | None:
        """The same, unless it has passed."""
        return None if moment and self.now and moment < self.now else self.time(moment)

    def clock(self, moment: datetime | None) -> str | None:
        """The time for a sentence, if there is one."""
        return clock_time(moment) if moment and self.is_dated else None
