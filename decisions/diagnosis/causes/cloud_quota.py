from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import failures_check
from decisions.diagnosis.causes.shared.group_fault import CloudFailure
from decisions.diagnosis.causes.shared.node_pool import claim_check
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.providers.base import ErrorClass


class CloudQuota(CloudFailure, frozen=True, kw_only=True):
    cause = Cause.CLOUD_QUOTA
    docs = Docs(
        meaning="A quota of the cloud account is used up, or a subnet has no free IP addresses.",
        confirm="The failed launch names the quota or the subnet.",
        fix="Request a higher quota or add a subnet, or free some of what is in use.",
    )

    def summary(self, context: WordingContext) -> str:
        if self.error_class is ErrorClass.ADDRESSES:
            return self.with_error(f"The subnet of {context.name(self.group)} has no free IP addresses")
        return self.with_error(f"A quota of the cloud account stops {context.name(self.group)} from scaling up")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.error_class is ErrorClass.ADDRESSES:
            what, command = "subnets", context.provider.subnets()
            yield Advice(
                "Release IP addresses in the subnet, or add a subnet in the same zone to the node group.", "now"
            )
        else:
            what, command = "quotas", context.provider.quotas(self.error)
            yield Advice("Request a higher quota. Until then, free some of it or use another instance family.", "now")
        yield from self.end_backoff(context)
        yield Advice(f"Size the {what} for every node group at its maximum size.")
        yield check(f"Check the {what}.", command) if command else failures_check(context, self.group)

    def waiting(self, context: WordingContext) -> Waiting:
        return self.next_try(context, False, "Every scale-up fails until the limit is raised or usage falls.")


class LaunchOverQuota(CloudQuota, frozen=True, kw_only=True):
    """Karpenter's. The subject is the NodePool."""

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.error_class is ErrorClass.ADDRESSES:
            what, command = "subnets", context.provider.subnets()
            yield Advice("Release IP addresses, or let the node class select another subnet.", "now")
        else:
            what, command = "quotas", context.provider.quotas(self.error)
            yield Advice("Request a higher quota. Until then, allow another instance family or capacity type.", "now")
        yield check(f"Check the {what}.", command) if command else claim_check(None)
