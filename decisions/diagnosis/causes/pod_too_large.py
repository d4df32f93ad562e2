from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import groups_check, rerun_check
from decisions.diagnosis.causes.shared.node_pool import pool_advice, pool_check, the_pool
from decisions.diagnosis.causes.shared.room import TooLittleRoom
from decisions.diagnosis.changes.actions import PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class PodTooLarge(TooLittleRoom, frozen=True, kw_only=True):
    cause = Cause.POD_TOO_LARGE
    docs = Docs(
        meaning="The pod's requests exceed every node that it may use.",
        confirm="Compare its requests with the nodes' allocatable resources.",
        fix="Request less, or add a node group with larger nodes.",
    )

    @property
    def absent(self) -> list[str]:
        return [shortage.resource for shortage in self.shortages if shortage.allocatable == 0]

    def summary(self, context: WordingContext) -> str:
        first, node = self.shortages[0], self.new_node(context)
        assumption = self.assuming("the pod is not meant for another node group")
        if self.absent:
            return f"The pod requests {self.requests}, and no node group that it can use has {listed(self.absent)}."
        if first.allocatable is not None:
            sizes = listed([shortage.amount(shortage.allocatable) for shortage in self.shortages])
            whose = f" that it can use, those of {context.name(self.group)}," if self.is_simulated else " in the text"
            summary = f"The pod requests {self.requests}; the largest nodes{whose} have at most {sizes} allocatable."
            return summary + self.injected_share(context)
        if first.resource == "pods":
            return f"No pod slot is free on {node}. DaemonSet pods may take them all.{assumption}"
        asked = f"{first.request}, which is more" if first.requested else f"more {first.resource}"
        why = "DaemonSet pods may take part of the node."
        if "/" in first.resource:
            why = "Either no node group has such nodes, or that group is at zero and its template lacks the resource."
        return f"The pod requests {asked} than {node} has free. {why}{assumption}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        resource = self.shortages[0].resource
        if not self.is_simulated and "/" in resource:
            yield Advice(f"If a node group with {resource} is at zero, declare the resource in its template.", "now")
            yield Advice(f"If there is none, add a node group whose nodes have enough {resource}.")
            yield groups_check(context)
            return
        if not self.absent:
            yield from self.lower_requests()
        yield self.larger_nodes(context)
        if not self.needed:
            yield rerun_check("A re-run gives the largest request that fits.")


class TooLargeForPool(PodTooLarge, frozen=True, kw_only=True):
    instance_type: str | None = None
    """The allowed type that comes nearest. The shortages are on it."""
    narrowed_by: tuple[str, ...] = ()
    """The NodePool's requirements that rule out the types that would do."""
    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        pool, requests = the_pool(self.group), self.requests or "more"
        if self.instance_type is None:
            asked = f" ({self.requests})" if self.requests else ""
            summary = f"No instance type that {pool} allows has room for the pod{asked} and the DaemonSet pods."
            return summary + self.assuming(
                "the larger types are neither out of capacity nor over the NodePool's limits"
            )
        sizes = listed([shortage.amount(shortage.allocatable) for shortage in self.shortages])
        has = f"The nearest instance type that {pool} allows, {self.instance_type}, has {sizes} allocatable."
        if self.absent:
            has = f"No instance type that {pool} allows has {listed(self.absent)}."
        elif [shortage.resource for shortage in self.shortages] == ["ephemeral-storage"]:
            has = f"The disk that the node class of {pool} gives to a node has {sizes} allocatable."
        why = f" The NodePool's requirement on {listed(list(self.narrowed_by))} rules out the types that would fit."
        return f"The pod requests {requests}. {has}{why if self.narrowed_by else ''}{self.injected_share(context)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        general = "Allow instance types that have room for the pod, if the cloud has any."
        if any(shortage.resource == "ephemeral-storage" for shortage in self.shortages):
            general = (
                "Give the NodePool a node class with a larger disk: blockDeviceMappings in an EC2NodeClass, "
                "osDiskSizeGB on AKS, or ephemeralStorage.size in a NodeClass of your own in EKS Auto Mode."
            )
        yield from pool_advice(self.changes, general)
        if self.shortages and not self.absent:
            yield from self.lower_requests()
        if not self.is_simulated:
            yield pool_check(self.group)
