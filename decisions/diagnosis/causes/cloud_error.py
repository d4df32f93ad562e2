from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import FEWER_CALLS, failures_check
from decisions.diagnosis.causes.shared.group_fault import CloudFailure
from decisions.diagnosis.causes.shared.node_pool import claim_check
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, Observation
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.providers.base import ErrorClass


class CloudError(CloudFailure, frozen=True, kw_only=True):
    cause = Cause.CLOUD_ERROR
    docs = Docs(
        meaning="The cloud fails for another reason: API throttling, a broken launch template, suspended launches.",
        confirm="Read the node group's failed launches.",
        fix="Fix what the error names.",
    )

    launches_suspended: bool = False

    def summary(self, context: WordingContext) -> str:
        group = context.name(self.group)
        if self.launches_suspended:
            return f"Launches are suspended for {group}, so raising its target size starts no instance."
        if self.error_class is ErrorClass.THROTTLED:
            return self.with_error(f"The cloud throttles the API calls that scale up {group}")
        return self.with_error(f"The cloud failed to scale up {group}")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.launches_suspended:
            yield Advice("Resume launches.", "now", command=context.provider.resume_launches(context.group(self.group)))
            yield from self.end_backoff(context)
            yield Advice("Find who suspended launches: a deployment tool, a person, or the cloud after many failures.")
        elif self.error_class is ErrorClass.THROTTLED:
            yield FEWER_CALLS
        else:
            settings = context.provider.launch_settings
            yield Advice(f"Fix what the error names. Most often that is in the node group's {settings}.", "now")
            yield from self.end_backoff(context)
            yield failures_check(context, self.group)

    def waiting(self, context: WordingContext) -> Waiting:
        if self.launches_suspended:
            return Waiting(helps=False, summary="No instance starts until launches are resumed.")
        if self.error_class is ErrorClass.THROTTLED:
            return self.next_try(context, True, "Throttling is usually temporary.")
        return self.next_try(context, None, "Waiting helps only if the error was temporary.")


class LaunchFailed(CloudError, frozen=True, kw_only=True):
    """Karpenter's. The subject is the NodePool."""

    claim: str | None = None

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.error_class is ErrorClass.THROTTLED:
            yield Advice("Find what else calls the cloud's API in this account, or ask for a higher rate.", "now")
        else:
            yield Advice("Fix what the error names. Most often that is in the NodePool's node class.", "now")
        yield claim_check(self.claim)


class LaunchesSuspended(Observation, frozen=True):
    group: str

    def text(self, context: WordingContext) -> str:
        return f"{self.group}: launches are suspended"
