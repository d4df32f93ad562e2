from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from decisions.cluster.names import ZONE_KEYS
from decisions.cluster.podspec import SpreadConstraint
from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.causes.shared.no_fit import NoFit, domain_noun
from decisions.diagnosis.causes.shared.node_pool import pool_advice, the_pool
from decisions.diagnosis.changes.actions import AddGroup, ChangeNodes, PatchPod, PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed


class TopologySpreadUnmet(NoFit, frozen=True, kw_only=True):
    cause = Cause.TOPOLOGY_SPREAD_UNMET
    docs = Docs(
        meaning="The domain that the pod's topologySpreadConstraints need has no node group, or a template lacks "
        "the topologyKey.",
        confirm="Count its pods by domain, tainted nodes included.",
        fix="Add a node group there, set `nodeTaintsPolicy: Honor`, or use `ScheduleAnyway`.",
    )

    constraints: tuple[SpreadConstraint, ...] = ()
    """Those that fail. The other facts are about the first."""
    lacks_key: bool = False
    emptiest: tuple[str, ...] = ()
    fewest: int = 0
    """How many of its pods the emptiest domains have."""
    domains: int | None = None
    honouring_taints_helps: bool = False

    def changed(self, which: Sequence[SpreadConstraint], **fields: str) -> PatchPod | None:
        rules = self.on.spec.topology_spread_constraints if self.on.spec else ()
        return self.patch(topology_spread_constraints=tuple(replace(r, **fields) if r in which else r for r in rules))

    @property
    def softened(self) -> PatchPod | None:
        return self.changed(self.constraints, when_unsatisfiable="ScheduleAnyway")

    def summary(self, context: WordingContext) -> str:
        rule = self.constraints[0] if self.constraints else None
        spread = "The pod's topologySpreadConstraints" + (f" on {rule.topology_key}" if rule else "")
        if self.lacks_key:
            return f"{spread} need a label for the topologyKey, which {self.new_node(context)} would not have."
        if rule and self.emptiest:
            tainted = " That domain counts although the pod tolerates none of its nodes."
            return (
                f"{spread}, with maxSkew {rule.max_skew}, send the next pod to {listed(list(self.emptiest))}, with "
                f"{counted(self.fewest, 'such pod')} now. No node group that the pod can use adds nodes there."
            ) + (tainted if self.honouring_taints_helps else "")
        if rule and self.domains is not None:
            return (
                f"{spread} have minDomains {rule.min_domains}, and the cluster has {counted(self.domains, 'domain')}."
            )
        return f"{spread} need a node in a domain that no node group reaches.{self.assuming('no group spans zones')}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.honouring_taints_helps:
            honour = self.changed(self.constraints[:1], node_taints_policy="Honor")
            yield Advice("Set nodeTaintsPolicy to Honor, so that tainted nodes do not count.", action=honour)
        key = self.constraints[0].topology_key if self.constraints else ""
        if not self.is_simulated:
            yield Advice("Give every domain a node group whose nodes and template have the topologyKey's label.")
        elif self.lacks_key:
            summary = f"Give the nodes of {context.name(self.group)} a {key} label."
            yield Advice(summary, action=ChangeNodes(labels={key: "new-domain"}))
        else:
            domain = min(self.emptiest, key=lambda one: one in context.lost_zones, default="new-domain")
            where = domain if self.emptiest else f"a {domain_noun(key)} that is not in use yet"
            group = AddGroup(zones=(domain,)) if key in ZONE_KEYS else AddGroup(labels={key: domain})
            yield self.add_group(context, group, where)
        yield Advice("Set whenUnsatisfiable to ScheduleAnyway, if an uneven spread will do.", action=self.softened)
        if not self.is_simulated:
            yield rerun_check("A re-run tells which domain the pod needs.")


class SpreadUnmetInPool(TopologySpreadUnmet, frozen=True, kw_only=True):
    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        rule = self.constraints[0] if self.constraints else None
        spread = "The pod's topologySpreadConstraints" + (f" on {rule.topology_key}" if rule else "")
        if self.lacks_key:
            return f"{spread} need a label that {the_pool(self.group)} does not declare."
        if self.domains is not None:
            return super().summary(context)
        where = listed(list(self.emptiest)) or "a domain"
        return f"{spread} send the next pod to {where}, where {the_pool(self.group)} cannot launch a node for it."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from pool_advice(self.changes, "" if self.is_simulated else "Let the NodePool launch in every domain.")
        yield Advice("Set whenUnsatisfiable to ScheduleAnyway, if an uneven spread will do.", action=self.softened)
