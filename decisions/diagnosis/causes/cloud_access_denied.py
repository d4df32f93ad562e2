from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import failures_check
from decisions.diagnosis.causes.shared.group_fault import CloudFailure
from decisions.diagnosis.causes.shared.node_pool import claim_check, pool_check, the_pool
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.providers import missing_role
from decisions.providers.base import refused_action


class CloudAccessDenied(CloudFailure, frozen=True, kw_only=True):
    """The subject is `autoscaler` when the refusal stops every loop."""

    cause = Cause.CLOUD_ACCESS_DENIED
    docs = Docs(
        meaning="The cloud refuses the autoscaler's credentials, or one of its actions.",
        confirm="The log or an event names the role and the action.",
        fix="Allow that action, or fix the role's trust policy.",
    )

    for_template: bool = False
    """The refused call reads the group's node template, and does not resize the group."""

    def summary(self, context: WordingContext) -> str:
        if self.subject == "autoscaler":
            return self.with_error("The cloud denies the autoscaler access, so it cannot read its node groups")
        action = "read the node template of" if self.for_template else "scale up"
        return self.with_error(f"The cloud denies permission to {action} {context.name(self.group)}")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if not self.is_attributed:
            # The error may be another program's, so do not advise granting a permission yet.
            yield failures_check(context, self.group)
            return
        for step in context.provider.restore_access(self.error, context.autoscaler.namespace):
            yield Advice(step.summary, step.when, command=step.command)
        yield from self.end_backoff(context)

    def waiting(self, context: WordingContext) -> Waiting:
        return self.next_try(context, False, "Every attempt is denied until access is restored.")


class LaunchDenied(CloudAccessDenied, frozen=True, kw_only=True):
    """Karpenter's. The subject is the NodePool."""

    claim: str | None = None

    def summary(self, context: WordingContext) -> str:
        return self.with_error(f"The cloud denies Karpenter permission to launch nodes for {the_pool(self.group)}")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if step := missing_role(self.error):
            yield Advice(step.summary, step.when, command=step.command)
            return
        action = refused_action(self.error) or (
            "ec2:CreateFleet" if "fleet" in self.error.lower() else "the refused call"
        )
        role = "the role of Karpenter's controller. Compare its policy with the one for your Karpenter version, and"
        if context.autoscaler.is_hidden:
            role = "the cluster's own role or identity, which launches the nodes. Also"
        yield Advice(
            f"Allow {action} for {role} look for a service control policy or a tag condition that denies it.", "now"
        )
        yield claim_check(self.claim) if self.claim else pool_check(self.group)
