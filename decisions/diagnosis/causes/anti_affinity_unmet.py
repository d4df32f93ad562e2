from collections.abc import Iterator

from msgspec.structs import replace

from decisions.diagnosis.causes.shared.no_fit import NoFit, as_preferred, domain_noun
from decisions.diagnosis.causes.shared.node_pool import pool_advice
from decisions.diagnosis.changes.actions import AddGroup, PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.scheduler.terms import Term


class AntiAffinityUnmet(NoFit, frozen=True, kw_only=True):
    cause = Cause.ANTI_AFFINITY_UNMET
    docs = Docs(
        meaning="A required podAntiAffinity rules out every topology domain that a node group can reach.",
        confirm="There are more replicas than values of the topologyKey.",
        fix="Add a domain, make the rule preferred, or run fewer replicas.",
    )

    term: Term | None = None
    is_own: bool = True
    """False when the term is that of running pods."""
    owners: tuple[str, ...] = ()
    taken: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    """The topology keys of all the terms that fail."""
    is_rolling_out: bool = False

    @property
    def new_domain(self) -> AddGroup:
        return AddGroup(labels=dict.fromkeys(self.keys, "new-domain"))

    def summary(self, context: WordingContext) -> str:
        owner = listed(list(self.owners)) or "a running pod"
        rule = "The pod's podAntiAffinity" if self.is_own else f"The podAntiAffinity of {owner}"
        if self.term is None:
            summary = f"{rule} rules out {self.new_node(context)}: every domain with a node group is taken."
            return summary + self.assuming("no group spans several zones, and that the term matches no DaemonSet pod")
        noun = domain_noun(self.term.key)
        return (
            f"{rule} forbids sharing a {noun} with {self.term.selection}. Every {noun} where "
            f"the pod could get a new node is taken: {listed(list(self.taken))}."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.term is None or self.on.spec is None:
            yield Advice("Add a node group in another domain, run fewer replicas, or make the term preferred.")
            yield check("See the pod's podAntiAffinity terms.", context.pod.show())
            return
        noun, affinity = domain_noun(self.term.key), self.on.spec.affinity
        yield self.add_group(context, self.new_domain, f"a {noun} that is not in use yet")
        if any(term.topology_key == self.term.key for term in affinity.pod_anti_affinity.required):
            relaxed = replace(affinity, pod_anti_affinity=as_preferred(affinity.pod_anti_affinity, self.term.key))
            summary = f"Make that podAntiAffinity preferred, if two pods may share a {noun}."
            yield Advice(summary, action=self.patch(affinity=relaxed))
            if self.is_rolling_out:
                yield Advice("If a rollout is stuck on its own old pods, set maxSurge: 0 and maxUnavailable: 1.", "now")
            else:
                yield Advice("Run fewer replicas, if the workload can spare them.", "now")


class AntiAffinityInPool(AntiAffinityUnmet, frozen=True, kw_only=True):
    changes: tuple[PoolAction, ...] = ()

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from pool_advice(self.changes)
        if self.term and self.on.spec and self.is_own:
            affinity, noun = self.on.spec.affinity, domain_noun(self.term.key)
            relaxed = replace(affinity, pod_anti_affinity=as_preferred(affinity.pod_anti_affinity, self.term.key))
            summary = f"Make that podAntiAffinity preferred, if two pods may share a {noun}."
            yield Advice(summary, action=self.patch(affinity=relaxed))
        else:
            yield Advice("Let the NodePool launch in another domain, or make that podAntiAffinity preferred.")
        yield Advice(
            "Run fewer replicas, if the workload can spare them. If a Deployment's rollout is stuck on its own old "
            "pods, set maxSurge: 0 and maxUnavailable: 1.",
            "now",
        )
