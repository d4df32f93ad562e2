"""What a paste tells in part. None of it is whole enough for a re-run, so only `hearsay` reads it."""

from dataclasses import dataclass, field

from decisions.cluster.controllers import PodDisruptionBudget
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod


@dataclass(slots=True)
class PartialNodeGroup:
    """A node group as eksctl, kOps, Terraform or a cloud's command line shows it. Empty is unknown."""

    name: str = ""
    min: int | None = None
    max: int | None = None
    size: int | None = None
    zones: list[str] = field(default_factory=list)
    instance_types: list[str] = field(default_factory=list)
    weights: list[int] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    """Those that its nodes get."""
    tags: dict[str, str] = field(default_factory=dict)
    autoscaled: bool | None = None


@dataclass(frozen=True, slots=True)
class Fragments:
    pods: tuple[Pod, ...] = ()
    """Rows of tables and cut descriptions. One pod may come several times, and its name or namespace may be empty."""
    specs: tuple[Pod, ...] = ()
    """Pod templates and parts of them, under their workload's name if that is known."""
    nodes: tuple[Node, ...] = ()
    daemonsets: tuple[str, ...] = ()
    budgets: tuple[PodDisruptionBudget, ...] = ()
    groups: tuple[PartialNodeGroup, ...] = ()
