from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import failures_check
from decisions.diagnosis.causes.shared.group_fault import CloudFailure
from decisions.diagnosis.causes.shared.node_pool import pool_advice, the_pool
from decisions.diagnosis.changes.actions import PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class CloudCapacity(CloudFailure, frozen=True, kw_only=True):
    cause = Cause.CLOUD_CAPACITY
    docs = Docs(
        meaning="The cloud has no capacity for the node group's instance type in its zone.",
        confirm="The node group's failed launches report a lack of capacity.",
        fix="Add other instance types or zones, or reserve capacity.",
    )

    def summary(self, context: WordingContext) -> str:
        return self.with_error(f"The cloud has no capacity for new instances in {context.name(self.group)}")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        other = "on-demand instances" if "spot" in self.error.lower() else "another instance type or zone"
        yield Advice(f"Add a node group for these pods with {other}. The autoscaler falls back to it.", "now")
        yield Advice(context.provider.capacity_advice, flags=context.provider.capacity_flags)
        yield failures_check(context, self.group)

    def waiting(self, context: WordingContext) -> Waiting:
        return self.next_try(context, None, "Capacity often returns within minutes or hours, at no known time.")


class OfferingsSoldOut(CloudCapacity, frozen=True, kw_only=True):
    """Karpenter's. The subject is the NodePool."""

    types: tuple[str, ...] = ()
    """Those that could run the pod."""
    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        types = f" ({listed(list(self.types))})" if self.types else ""
        if self.error:
            return self.with_error(f"The cloud has no capacity for what {the_pool(self.group)} may launch{types}")
        return (
            f"Karpenter finds no available offering of what {the_pool(self.group)} may launch{types}. Those types "
            "are out of capacity, or are not offered in that zone with that capacity type."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        spot = ", or on-demand beside spot" if "spot" in self.error.lower() else ""
        yield from pool_advice(self.changes, f"Allow more instance types or zones in the NodePool{spot}.", "now")
        yield Advice("Reserve capacity for instance types that the pods cannot do without.")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(summary="Karpenter tries again after 3 minutes on AWS. Capacity returns at no known time.")
