import json
from collections.abc import Iterator
from shlex import join

from decisions.diagnosis.causes.shared.group_fault import GroupFault
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed


class ProviderIdMismatch(GroupFault, frozen=True, kw_only=True):
    cause = Cause.PROVIDER_ID_MISMATCH
    docs = Docs(
        meaning="Nodes join with a missing or wrong providerID, so the autoscaler deletes them as unregistered.",
        confirm="Compare the node's `spec.providerID` with the instance's ID.",
        fix="Fix the kubelet's `--provider-id`, or the cloud controller manager.",
    )

    count: int | None = None
    node: str | None = None
    """One of the nodes. `actual` and `expected` are its providerID."""
    actual: str = ""
    expected: str | None = None

    def summary(self, context: WordingContext) -> str:
        nodes = counted(self.count, "Ready node") if self.count else "the new nodes"
        if self.group:
            nodes += f" of {context.name(self.group)}"
        problem = "their providerID is missing or wrong"
        if self.node:
            problem = f"{self.node} has {f'the providerID {self.actual}' if self.actual else 'no providerID'}"
        summary = (
            f"The autoscaler cannot match {nodes} to instances: {problem}. "
            "The autoscaler deletes such instances as unregistered after --max-node-provision-time."
        )
        if self.certainty is Certainty.POSSIBLE:
            summary += " This assumes that the nodes and the unregistered instances are the same machines."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.actual:
            yield Advice("A providerID cannot be changed, so replace the node once the cause is fixed.", "now")
        elif self.node:
            patch = json.dumps({"spec": {"providerID": self.expected or "PROVIDER_ID"}})
            command = join(("kubectl", "patch", "node", self.node, "-p", patch))
            yield Advice("Set the node's providerID before the autoscaler deletes the node.", "now", command=command)
        yield Advice("Run the cloud controller manager, or start the kubelet with the right --provider-id.")
        if self.expected is None:
            command = "kubectl get nodes -o custom-columns=NAME:.metadata.name,ID:.spec.providerID"
            yield check("Compare each node's providerID with the unregistered instances.", command)

    def waiting(self, context: WordingContext) -> Waiting:
        return self.next_try(context, False, "Each new node is deleted in the same way.")


class ProviderId(Observation, frozen=True):
    node: str | None
    actual: str
    is_ready: bool = False

    def text(self, context: WordingContext) -> str:
        has = ": Ready, providerID" if self.is_ready else " has the providerID"
        return f"{self.node or 'The node'}{has} {self.actual or '(none)'}"


class ReadyNodes(Observation, frozen=True):
    nodes: tuple[str, ...]

    def text(self, context: WordingContext) -> str:
        return f"Ready: {listed(list(self.nodes))}"
