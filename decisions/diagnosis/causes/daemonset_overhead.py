from collections.abc import Iterator

from decisions.cluster.quantity import describe_amount
from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.causes.shared.node_pool import pool_advice, the_pool
from decisions.diagnosis.causes.shared.room import LargestNode, TooLittleRoom, rounded_up
from decisions.diagnosis.changes.actions import PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Caveat, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed


class DaemonSetOverhead(TooLittleRoom, frozen=True, kw_only=True):
    cause = Cause.DAEMONSET_OVERHEAD
    docs = Docs(
        meaning="The pod fits a node's allocatable resources, but not after its DaemonSet pods.",
        confirm="Subtract their requests in `kubectl describe node`.",
        fix="Request at most the amount given, lower the DaemonSets' requests, or use larger nodes.",
    )

    daemonsets: tuple[tuple[str, int], ...] = ()
    """Each with what it requests of the first resource that is short."""
    sample: LargestNode | None = None
    """The node of a paste that stands in for the template."""

    def summary(self, context: WordingContext) -> str:
        node, first = self.new_node(context), self.shortages[0]
        daemons = counted(len(self.daemonsets), "DaemonSet pod")
        if first.resource == "pods":
            return f"No pod slot is left on {node} after {daemons}."
        if first.free is None:
            room = f"{first.amount(first.allocatable)} allocatable, and its DaemonSet pods must leave less than that"
        else:
            room = f"{listed([shortage.amount(shortage.free) for shortage in self.shortages])} left after {daemons}"
        like = f" This assumes that a new node is like {self.sample.node or 'the one shown'}." if self.sample else ""
        return f"The pod requests {self.requests}; {node} has {room}.{self.injected_share(context)}{like}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from self.lower_requests()
        first = self.shortages[0]
        if first.resource == "pods":
            yield Advice(f"Raise the kubelet's maxPods on {context.name(self.group)}, or run fewer DaemonSets there.")
        elif first.requested and first.free is not None:
            sizes = sorted(self.daemonsets, key=lambda pair: -pair[1])[:3]
            largest = listed([f"{name} ({first.amount(size)})" for name, size in sizes if size])
            lacking = describe_amount(first.resource, rounded_up(first.resource, first.requested - first.free))
            yield Advice(f"Lower the DaemonSets' requests by {lacking}. The largest: {largest}.")
        yield self.larger_nodes(context)
        if not self.is_simulated:
            yield rerun_check("A re-run gives the largest request that fits.")


class AssumedDaemonSets(Caveat, frozen=True):
    names: tuple[str, ...]

    def sentence(self, context: WordingContext) -> str:
        return f"It also counts {listed(list(self.names))} among the DaemonSets, though the text shows only pod names."


class OverheadInPool(DaemonSetOverhead, frozen=True, kw_only=True):
    instance_type: str | None = None
    """The allowed type that comes nearest. The shortages are on it."""
    changes: tuple[PoolAction, ...] = ()

    def new_node(self, context: WordingContext) -> str:
        named = f", {self.instance_type}," if self.instance_type else ""
        return f"the roomiest instance type that {the_pool(self.group)} allows{named}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from pool_advice(self.changes, "Allow larger instance types in the NodePool, or run fewer DaemonSets.")
        yield from self.lower_requests()
