from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import add_node, groups_check
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.changes.actions import AddGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, Observation
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class MultiZoneGroup(NoFit, frozen=True, kw_only=True):
    cause = Cause.MULTI_ZONE_GROUP
    docs = Docs(
        meaning="A node group spans zones but is simulated in one, which the pod's rules or its volume rule out.",
        confirm="The group lists several zones.",
        fix="Use one node group for each zone, with `--balance-similar-node-groups`.",
    )

    zones: tuple[str, ...] = ()
    simulated_in: str | None = None
    would_fit_in: str | None = None

    def summary(self, context: WordingContext) -> str:
        summary = (
            f"The autoscaler simulates a new node of {context.name(self.subject)} only in "
            f"{self.simulated_in or 'one zone'}, where the pod cannot run. The group spans "
            f"{listed(list(self.zones)) or 'several zones'}, and the pod could run in {self.would_fit_in or 'another'}."
        )
        return summary + self.assuming("this is one of the group's zones")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        name, split = context.name(self.subject), AddGroup(zones=self.zones) if self.zones else None
        yield Advice(
            f"Replace {name} with one group in each zone, and set --balance-similar-node-groups.",
            action=split,
            without_flags=f"Replace {name} with one group in each zone.",
            flags=("balance-similar-node-groups",),
        )
        yield add_node(
            context, self.subject, "The cloud puts it in the group's emptiest zone, which may be the right one."
        )
        if not (self.zones and self.is_simulated):
            yield groups_check(context, self.subject)


class DeclaredZones(Observation, frozen=True):
    group: str
    zones: tuple[str, ...]

    def text(self, context: WordingContext) -> str:
        return f"{self.group or 'The group'} has the zones {', '.join(self.zones)}"
