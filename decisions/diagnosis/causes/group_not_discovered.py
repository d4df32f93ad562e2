from collections.abc import Iterator, Mapping

from decisions.cluster.selectors import Requirements, describe
from decisions.diagnosis.causes.shared.advice import add_node
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.changes.actions import ManageGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class GroupNotDiscovered(NoFit, frozen=True, kw_only=True):
    cause = Cause.GROUP_NOT_DISCOVERED
    docs = Docs(
        meaning="Nodes of the kind that the pod needs exist, but the autoscaler does not manage their group.",
        confirm="The group is missing from the status ConfigMap.",
        fix="Give the group the discovery tags, or switch on its autoscaling.",
    )

    needs: Requirements = ()
    missing_tags: Mapping[str, str] | None = None
    """None where groups are not discovered by tags."""

    def summary(self, context: WordingContext) -> str:
        labels = f" ({describe(self.needs)})" if self.needs else ""
        nodes = f"those of {context.name(self.subject)}" if self.subject else "some existing nodes"
        summary = f"The pod needs a node like {nodes}{labels}, but the autoscaler does not manage their group."
        if self.missing_tags and context.group(self.subject).tags:
            summary += f" The group lacks the discovery tags {listed(list(self.missing_tags))}."
        return summary + self.assuming("the labels were not put on those nodes by hand")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        group, name = context.group(self.subject), context.name(self.subject) if self.subject else "that group"
        manage = ManageGroup(self.subject, self.missing_tags or {})
        if not self.is_simulated:
            yield Advice(f"Give {name} the discovery tags, or switch on autoscaling for it.", "now")
            yield check("See which node groups the autoscaler manages.", context.autoscaler.status())
            return
        if context.flags.values("nodes") and not context.flags.discovery_tags:
            flag = f"--nodes={context.provider.nodes_flag(group)}"
            yield Advice(
                f"Start the autoscaler with {flag} as well.", action=ManageGroup(self.subject), flags=("nodes",)
            )
        elif self.missing_tags is None:
            yield Advice(f"Switch on autoscaling for {name}.", action=manage)
        elif self.missing_tags:
            yield Advice(f"Tag {name} with {listed(list(self.missing_tags))}.", action=manage)
        else:
            yield Advice(f"{name} has the discovery tags, so check that the autoscaler's role may describe it.")
        yield add_node(context, self.subject)
