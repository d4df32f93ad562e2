from collections.abc import Callable, Iterator

from msgspec.structs import replace

from decisions.cluster.names import HOSTNAME, ZONE
from decisions.cluster.podspec import PodAffinity
from decisions.diagnosis.causes.shared.advice import SAME_EVERY_LOOP
from decisions.diagnosis.causes.shared.no_fit import NoFit, as_preferred, domain_noun
from decisions.diagnosis.causes.shared.node_pool import pool_advice
from decisions.diagnosis.changes.actions import AddGroup, PatchPod, PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.scheduler.terms import Term


class PodAffinityUnmet(NoFit, frozen=True, kw_only=True):
    cause = Cause.POD_AFFINITY_UNMET
    docs = Docs(
        meaning="No new node would be beside the pods that a required podAffinity names.",
        confirm="The podAffinity is by hostname, or names pods that do not run.",
        fix="Widen the topologyKey to the zone, or make the rule preferred.",
    )

    term: Term | None = None
    domains: tuple[str, ...] = ()
    """Where the pods that it names run."""
    nodes: tuple[str, ...] = ()
    """Those of `domains` that are nodes which exist already."""
    lacks_key: bool = False
    """New nodes have no label for the topology key."""
    others_pending: bool = False

    def with_affinity(self, change: Callable[[PodAffinity], PodAffinity]) -> PatchPod | None:
        if self.on.spec is None:
            return None
        affinity = self.on.spec.affinity
        return self.patch(affinity=replace(affinity, pod_affinity=change(affinity.pod_affinity)))

    def summary(self, context: WordingContext) -> str:
        if self.term is None:
            return f"The pods that this pod's podAffinity names would not be on or near {self.new_node(context)}."
        if self.term.key == HOSTNAME and self.domains:
            why = "Their nodes have no room for it, and a new node has none of them."
        elif self.domains:
            why = f"They run in {listed(list(self.domains))}, where no node group that it can use adds nodes."
        elif self.lacks_key:
            why = f"New nodes have no {self.term.key} label."
        else:
            why = "Those pods have no node yet." if self.others_pending else "No such pod runs."
        return f"The pod must share a {domain_noun(self.term.key)} with {self.term.selection}. {why}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        pods = self.term.selection if self.term else "pods that it names"
        if self.term is None:
            yield Advice("Make room where those pods run, or start them if they are missing.", "now")
        elif not self.domains:
            start = f"Start the {pods}, or correct the term's selector."
            yield Advice(f"See why the {pods} are pending." if self.others_pending else start, "now")
        elif self.term.key != HOSTNAME:
            beside = AddGroup(labels={self.term.key: self.domains[0]})
            yield self.add_group(context, beside, self.domains[0])
        yield Advice(
            "Make that podAffinity preferred, if the pods can work apart.", action=self.with_affinity(as_preferred)
        )
        if self.term is None:
            yield check("See the pod's podAffinity terms.", context.pod.show())
        elif self.domains and self.term.key == HOSTNAME:
            yield Advice("Ask for the same zone instead of the same node.", action=self.with_affinity(_zonal))
            if self.nodes:
                yield Advice(f"Move other pods off {listed(list(self.nodes))} to make room.", "now")

    def waiting(self, context: WordingContext) -> Waiting:
        return (
            Waiting(summary="The pod can follow once those pods have a node.")
            if self.others_pending
            else SAME_EVERY_LOOP
        )


def _zonal(affinity: PodAffinity) -> PodAffinity:
    terms = (replace(term, topology_key=ZONE) if term.topology_key == HOSTNAME else term for term in affinity.required)
    return replace(affinity, required=tuple(terms))


class PodAffinityInPool(PodAffinityUnmet, frozen=True, kw_only=True):
    changes: tuple[PoolAction, ...] = ()

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from pool_advice(self.changes)
        yield from (advice for advice in super().fixes(context) if not isinstance(advice.action, AddGroup))
