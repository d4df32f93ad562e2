from collections.abc import Iterator

from decisions.diagnosis.causes.shared.no_fit import NoFit, domain_noun
from decisions.diagnosis.causes.shared.node_pool import pool_advice, the_pool
from decisions.diagnosis.changes.actions import PatchPod, PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed, named


class SpreadForeignDomain(NoFit, frozen=True, kw_only=True):
    cause = Cause.SPREAD_FOREIGN_DOMAIN
    docs = Docs(
        meaning="The pod's spread counts a domain that only another NodePool offers, or that one lists in error.",
        confirm="In Karpenter's event, `counts` has a domain at 0 that `nodeDomains` lacks.",
        fix="Give the NodePools the same zones, or give the pod a node affinity for the zones that it can reach.",
    )

    key: str = ""
    domains: tuple[str, ...] = ()
    offered_by: tuple[str, ...] = ()
    reachable: tuple[str, ...] = ()
    confined: PatchPod | None = None
    """Requires the reachable domains."""
    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        noun, domains = domain_noun(self.key), listed(list(self.domains))
        pool = the_pool(self.group) if self.group else "the pod's NodePool"
        source = named("NodePool", self.offered_by) if self.offered_by else "another NodePool"
        return (
            f"The pod's topologySpreadConstraints send the next pod to {domains or f'an empty {noun}'}, where "
            f"{pool} cannot launch a node. Karpenter counts every {noun} of {source}."
        ) + self.assuming(f"the {noun} is not just left over from existing nodes")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from pool_advice(self.changes)
        where = listed(list(self.reachable), 9) or f"the {domain_noun(self.key)}s that its NodePool has"
        yield Advice(
            f"Give the pod a required node affinity for {where}, so that no other {domain_noun(self.key)} counts.",
            action=self.confined,
        )
