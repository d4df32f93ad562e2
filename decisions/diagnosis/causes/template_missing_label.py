from collections.abc import Iterator, Mapping

from decisions.cluster.cloud import Declaration
from decisions.diagnosis.causes.shared.advice import add_node, groups_check
from decisions.diagnosis.causes.shared.no_fit import NoFit, declare, format_labels
from decisions.diagnosis.causes.shared.node_pool import pool_advice, the_pool
from decisions.diagnosis.changes.actions import PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import named


class TemplateMissingLabel(NoFit, frozen=True, kw_only=True):
    cause = Cause.TEMPLATE_MISSING_LABEL
    docs = Docs(
        meaning="The template of a node group at zero lacks a label that its real nodes have.",
        confirm="The label is in the group's user data, but in no `node-template/label/` tag.",
        fix="Declare the label in the template.",
    )

    labels: Mapping[str, str] = {}
    wrong: Mapping[str, str] = {}
    """What the template has in their place."""

    def summary(self, context: WordingContext) -> str:
        wanted = (
            named("label", [f"{key}={value}" for key, value in sorted(self.labels.items())])
            if self.labels
            else "a label"
        )
        which = "those labels" if len(self.labels) > 1 else "that label"
        has = f"has {format_labels(self.wrong)} instead" if self.wrong else f"lacks {which}"
        return (
            f"The pod needs {wanted} that the real nodes of {context.name(self.subject)} have. The autoscaler has no "
            f"node of that group to copy, and the template that it builds {has}."
        ) + self.assuming("the group is at zero and that its nodes have the label")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield declare(context, self.subject, Declaration(labels=self.labels or {"KEY": "VALUE"}))
        yield add_node(context, self.subject, "That node is then the template until the autoscaler restarts.")
        if not self.is_simulated:
            yield groups_check(context)


class LabelNotDeclared(TemplateMissingLabel, frozen=True, kw_only=True):
    """Karpenter's. The subject is the NodePool."""

    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        return (
            f"The pod needs {format_labels(self.labels)}. The nodes of {the_pool(self.subject)} get that label after "
            "they start, but Karpenter launches a node only for labels that the NodePool declares."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        return pool_advice(self.changes, "Declare the label in the NodePool's template.")
