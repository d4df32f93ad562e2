"""What the findings about scale-ups share."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from decisions.cluster.managers import Manager
from decisions.cluster.names import ZONE_KEYS
from decisions.diagnosis.detection import Advice
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted


class PlacementRule(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A workload's rule that the estimator handles badly. Stored in the Memory, so a new field needs a default."""

    kind: Literal["spread", "anti-affinity"]
    key: str
    workload: str
    max_skew: int | None = None
    relaxed: Fix | None = None
    """The patch that makes the rule a preference, and how many nodes the re-run then takes. Its summary is unused."""
    relaxed_loops: int | None = None
    manager: Manager | None = None

    def sentence(self) -> str:
        if self.kind == "spread":
            return (
                f"{self.workload} has topologySpreadConstraints on {self.key} (DoNotSchedule, maxSkew {self.max_skew})."
            )
        return f"{self.workload} has a required podAntiAffinity on {self.key}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.relaxed:
            yield self._relax(self.relaxed)
        if self.key in ZONE_KEYS:
            if context.flags.known and not context.flags.enabled("balance-similar-node-groups"):
                yield Advice(
                    "Set --balance-similar-node-groups, so that new nodes start in every zone.",
                    flags=("balance-similar-node-groups",),
                )
            yield Advice(f"To keep a strict spread, split {self.workload} into one workload for each zone.")

    def _relax(self, fix: Fix) -> Advice:
        change = f"make the podAntiAffinity of {self.workload} on {self.key} preferred instead of required"
        if self.kind == "spread":
            change = f"set whenUnsatisfiable to ScheduleAnyway on the {self.key} constraint of {self.workload}"
        summary = f"If a less even spread is acceptable, {change}."
        if fix.nodes is not None and self.relaxed_loops is not None:
            summary += f" The re-run then takes {counted(fix.nodes, 'node')} in {counted(self.relaxed_loops, 'loop')}."
        return Advice(summary, command=fix.command, patch=fix.patch, nodes=fix.nodes, manager=self.manager)


def add_nodes_command(context: WordingContext, nodes: Mapping[str, int]) -> str | None:
    """Adds so many nodes to each group. None unless every target is known and stays within its maximum."""
    commands = []
    for name, count in nodes.items():
        group = context.group(name)
        if group.target is None or (group.max is not None and group.target + count > group.max):
            return None
        commands.append(context.provider.raise_target(group, group.target + count))
    return " && ".join(filter(None, commands)) if all(commands) else None
