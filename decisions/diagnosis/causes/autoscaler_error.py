from collections.abc import Iterator
from datetime import timedelta
from shlex import join

from decisions.diagnosis.causes.shared.advice import FEWER_CALLS
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist, listed, span


class AutoscalerError(Detection, frozen=True, kw_only=True):
    cause = Cause.AUTOSCALER_ERROR
    docs = Docs(
        meaning="An error stops the autoscaler's loops, or keeps it from building a node group's template.",
        confirm="The log repeats an error, such as a missing RBAC permission, an unknown instance type or a bad flag.",
        fix="Fix the error that the log names.",
    )

    subject: str = "autoscaler"

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="No node is added or removed until the error is fixed.")


class BadFlag(AutoscalerError, frozen=True, kw_only=True):
    error: str

    def summary(self, context: WordingContext) -> str:
        return f"The autoscaler does not start, because of a flag: {gist(self.error)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Remove or correct that flag.", "now", command=context.autoscaler.edit(), edits_autoscaler=True)
        yield Advice("Take the flags from the chart or manifest of the autoscaler version that you run.")
        yield check("Read the whole error.", context.autoscaler.log("--previous"))


class LoopsFail(AutoscalerError, frozen=True, kw_only=True):
    error: str
    is_throttled: bool = False

    def summary(self, context: WordingContext) -> str:
        return f"The autoscaler's loops fail before they look at any pod: {gist(self.error)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.is_throttled:
            yield FEWER_CALLS
        else:
            yield Advice("Fix that error, or undo the last change to the autoscaler.", "now")
        yield _whole_error(context)

    def waiting(self, context: WordingContext) -> Waiting:
        if self.is_throttled:
            return Waiting(helps=True, summary="Throttling usually ends by itself, and every loop tries again.")
        return Waiting(summary="Every loop tries again, which helps only if the error is temporary.")


class TemplateFails(AutoscalerError, frozen=True, kw_only=True):
    """The subject is the node group, or `autoscaler` when the error stops every loop."""

    error: str

    def summary(self, context: WordingContext) -> str:
        if self.subject == "autoscaler":
            return f"The autoscaler's loops fail, because it cannot build a node template: {gist(self.error)}"
        group = context.name("" if self.subject == "cluster" else self.subject)
        return f"The autoscaler cannot build the node template of {group}: {gist(self.error)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if "instance type" in self.error:
            yield Advice("Start one node in the node group by hand. The autoscaler then copies that node.", "now")
            yield Advice(context.provider.instance_type_advice)
        else:
            yield Advice("Repair the node group's machine template, or remove the group from the autoscaler.", "now")
        yield _whole_error(context)

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="Every loop fails in the same way.")


class Forbidden(AutoscalerError, frozen=True, kw_only=True):
    resources: tuple[str, ...]
    user: str

    def summary(self, context: WordingContext) -> str:
        resources, who = listed(list(self.resources)), context.autoscaler.name
        return f"Kubernetes RBAC denies {who} access to {resources}, and nothing shows a finished loop."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        role = "karpenter-missing" if context.autoscaler.is_karpenter else "cluster-autoscaler-missing"
        verbs = "get,create,update" if all(name.startswith("leases") for name in self.resources) else "get,list,watch"
        create = ("kubectl", "create", "clusterrole", role, f"--verb={verbs}", f"--resource={','.join(self.resources)}")
        bind = ("kubectl", "create", "clusterrolebinding", role, f"--clusterrole={role}", f"--user={self.user}")
        yield Advice(f"Grant that access to {self.user}.", "now", command=f"{join(create)} && {join(bind)}")
        yield Advice("Update the ClusterRole from the chart or manifest of the autoscaler version that you run.")


class ApiNotServed(AutoscalerError, frozen=True, kw_only=True):
    kinds: tuple[str, ...]

    def summary(self, context: WordingContext) -> str:
        kinds = listed(list(self.kinds))
        return f"The autoscaler starts no loop until it can list {kinds}, which this cluster does not serve."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Run the autoscaler release that has the same minor version as the cluster.", "now")
        yield check("See the cluster's version.", "kubectl version")


class LoopsStall(AutoscalerError, frozen=True, kw_only=True):
    duration: timedelta

    def summary(self, context: WordingContext) -> str:
        summary = f"The autoscaler renews its Lease, but has finished no loop for {span(self.duration)}."
        if self.certainty is Certainty.POSSIBLE:
            summary += " This assumes that the autoscaler is able to write its status ConfigMap."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("See where the loops stop.", context.autoscaler.log("--tail=100"))
        yield Advice("If the log shows no error, restart the autoscaler.", "now", command=context.autoscaler.restart())


class DefinitionsMissing(AutoscalerError, frozen=True, kw_only=True):
    """Karpenter's CRDs are absent, or of another version than its controller."""

    error: str

    def summary(self, context: WordingContext) -> str:
        return f"Karpenter needs a kind that the cluster does not serve: {gist(self.error)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Install the CRDs of the Karpenter version that you run. `helm upgrade` leaves old ones.", "now")
        yield check("See which versions the cluster serves.", "kubectl api-resources --api-group=karpenter.sh")


class ProvisioningFails(AutoscalerError, frozen=True, kw_only=True):
    error: str

    def summary(self, context: WordingContext) -> str:
        return f"Karpenter's provisioning runs fail, and create no NodeClaim: {gist(self.error)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Fix that error, or undo the last change to Karpenter, its CRDs or the admission policies.", "now")
        yield _whole_error(context)

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(summary="Every run tries again, which helps only if the error is temporary.")


def _whole_error(context: WordingContext) -> Advice:
    return check("Read the whole error.", context.autoscaler.log("--tail=100"))
