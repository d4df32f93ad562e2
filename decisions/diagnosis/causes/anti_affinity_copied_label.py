import re
from collections.abc import Iterator
from shlex import join
from typing import TypeVar

from msgspec.structs import replace

from decisions.cluster.names import HOSTNAME
from decisions.cluster.podspec import PodAffinityTerm, SpreadConstraint
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed

_Rule = TypeVar("_Rule", PodAffinityTerm, SpreadConstraint)
_NAMES_A_NODE = re.compile(r"(?:^|[-_./])(?:host|node|instance|machine|server|vm)[-_.]?(?:name|u?u?id)?$", re.I)


def names_a_node(key: str) -> bool:
    return _NAMES_A_NODE.search(key) is not None


class AntiAffinityCopiedLabel(NoFit, frozen=True, kw_only=True):
    cause = Cause.ANTI_AFFINITY_COPIED_LABEL
    docs = Docs(
        meaning="The topologyKey is a label with one value for each node, and the template copied it from one node.",
        confirm="Each node has its own value of that label.",
        fix="Use `kubernetes.io/hostname` as the topologyKey.",
    )

    key: str
    node: str | None = None
    other_workloads: tuple[str, ...] = ()
    """Those whose running pods have the same rule."""

    def summary(self, context: WordingContext) -> str:
        return (
            f"The pod's topologyKey is {self.key}, of which each node has its own value. The template of "
            f"{context.name(self.group)} keeps the value of {self.node or 'the node that it copied'}, so the "
            "autoscaler counts that node's pods on every new node."
        ) + self.assuming("no two real nodes share a value")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        summary = f"Use {HOSTNAME} as the topologyKey in place of {self.key}: each simulated node gets its own."
        if self.other_workloads:
            summary += f" Do the same in {listed(list(self.other_workloads))}, whose running pods have that rule too."
        if spec := self.on.spec:
            anti = replace(
                spec.affinity.pod_anti_affinity, required=self._rekeyed(spec.affinity.pod_anti_affinity.required)
            )
            spreads = self._rekeyed(spec.topology_spread_constraints)
            affinity = replace(spec.affinity, pod_anti_affinity=anti)
            yield Advice(summary, action=self.patch(affinity=affinity, topology_spread_constraints=spreads))
        else:
            yield from (
                Advice(summary),
                check("See the label's values.", join(("kubectl", "get", "nodes", "-L", self.key))),
            )

    def _rekeyed(self, rules: tuple[_Rule, ...]) -> tuple[_Rule, ...]:
        return tuple(replace(rule, topology_key=HOSTNAME) if rule.topology_key == self.key else rule for rule in rules)
