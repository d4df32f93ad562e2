"""What a paste tells in part. None of it is whole enough for a re-run, so the detectors only infer from it."""

from datetime import timedelta
from typing import NamedTuple

from msgspec import Struct

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.controllers import PodDisruptionBudget
from decisions.cluster.karpenter import NodePool
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.wire import Condition

UNNAMED_NODE = "(unnamed)"
"""Binds pasted pods to a node whose name the paste leaves out. No real node has this name."""


def node_name(name: str) -> str | None:
    """The name as a fact."""
    return None if name in ("", UNNAMED_NODE) else name


class ShownCondition(NamedTuple):
    """A condition of one of Karpenter's objects, whose name may be empty."""

    kind: str
    name: str
    condition: Condition
    age: timedelta | None = None
    """Of the object."""
    row: str = ""
    """The row of a table, when the condition is inferred from one."""


class Fragments(Struct, frozen=True):
    pods: tuple[Pod, ...] = ()
    """Rows of tables and cut descriptions. One pod may come several times, and its name or namespace may be empty."""
    specs: tuple[Pod, ...] = ()
    """Pod templates and parts of them, under their workload's name if that is known."""
    nodes: tuple[Node, ...] = ()
    daemonsets: tuple[str, ...] = ()
    budgets: tuple[PodDisruptionBudget, ...] = ()
    groups: tuple[CloudGroup, ...] = ()
    conditions: tuple[ShownCondition, ...] = ()
    pools: tuple[NodePool, ...] = ()
    """Only their limits and usage."""
