from collections.abc import Iterator

from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class GroupsNotSimilar(Detection, frozen=True, kw_only=True):
    cause = Cause.GROUPS_NOT_SIMILAR
    docs = Docs(
        meaning="Balancing is on, but the node groups of one pool differ in a label or resource, so each scale-up "
        "goes to only one of them.",
        confirm='Compare a node of each node group with `kubectl get nodes --show-labels`. Some versions also log "are '
        'not similar".',
        fix="Add `--balancing-ignore-label=KEY`, make the node groups alike, or from 1.25 compare by "
        "`--balancing-label` alone.",
    )

    groups: tuple[str, ...]
    labels: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    """Such as `allocatable memory`."""
    logged_reason: str | None = None
    at_zero: tuple[str, ...] = ()
    """The groups whose template comes from the cloud."""
    has_balancing_label_flag: bool = False
    scale_up: tuple[str, int] | None = None
    """A group that got a whole scale-up, and how many nodes that was."""

    def difference(self, context: WordingContext) -> str:
        """How the groups differ, as a clause."""
        groups = context.names(self.groups)
        if parts := [*(f"the label {key}" for key in self.labels), *self.resources]:
            why = (
                f" (the template of {context.names(self.at_zero)} is from the cloud, not a node)"
                if self.at_zero
                else ""
            )
            return f"{groups} differ in {listed(parts, 3)}{why}"
        why = f" ({self.logged_reason})" if self.logged_reason else ""
        return f"the autoscaler does not count {groups} as similar{why}"

    def summary(self, context: WordingContext) -> str:
        result = "Each scale-up goes to only one of them."
        if self.scale_up:
            result = f"All {self.scale_up[1]} new nodes went to {context.name(self.scale_up[0])}."
        if self.certainty is Certainty.POSSIBLE:
            result += " This assumes that the pods fit all these node groups."
        return f"Balancing is on, but {self.difference(context)}. {result}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if not (self.labels or self.resources):
            yield Advice(
                "Make the node groups alike, or name each label that differs in --balancing-ignore-label.",
                without_flags="Make the node groups alike.",
                flags=("balancing-ignore-label",),
            )
            yield check("Compare a node of each node group.", "kubectl get nodes --show-labels")
        elif context.flags.values("balancing-label"):
            labels = listed(list(self.labels))
            yield Advice(
                f"Give all these node groups the same {labels}, which --balancing-label compares.",
                flags=("balancing-label",),
            )
        elif self.at_zero or self.resources:
            yield self._same_templates()
            if self.has_balancing_label_flag:
                yield Advice(
                    "Give these node groups a shared label and name it in --balancing-label. The autoscaler then "
                    "compares nothing else. Remove any --balancing-ignore-label, since the two cannot be combined.",
                    flags=("balancing-label", "balancing-ignore-label"),
                )
        else:
            flags = " ".join(f"--balancing-ignore-label={key}" for key in self.labels)
            which = "these labels" if len(self.labels) > 1 else "this label"
            yield Advice(
                f"Add {flags} to the autoscaler. No running pod selects {which}.",
                without_flags=f"Give all these node groups the same {listed(list(self.labels))}.",
                flags=("balancing-ignore-label",),
            )

    def _same_templates(self) -> Advice:
        if self.at_zero:
            return Advice("Keep at least one node in each node group, so that every template is from a real node.")
        return Advice(
            f"Give the node groups the same {listed(list(self.resources))}: use one instance type, disk size, kubelet "
            "reservation and set of DaemonSets."
        )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="Each scale-up goes to one zone until the node groups are similar.")


class TemplatesDiffer(Observation, frozen=True):
    groups: tuple[str, ...]
    differences: tuple[object, ...]

    def text(self, context: WordingContext) -> str:
        return f"{' and '.join(self.groups)}: {'; '.join(map(str, self.differences))}"


class LoggedDifference(Observation, frozen=True):
    reason: str

    def text(self, context: WordingContext) -> str:
        return f"The nodes are not similar, {self.reason}"
