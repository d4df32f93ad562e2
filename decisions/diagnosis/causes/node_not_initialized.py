from collections.abc import Iterator
from datetime import timedelta
from shlex import join

from decisions.diagnosis.causes.shared.node_pool import claim_check, the_pool
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import span


class NodeNotInitialized(Detection, frozen=True, kw_only=True):
    """The subject is the NodePool."""

    cause = Cause.NODE_NOT_INITIALIZED
    docs = Docs(
        meaning="Karpenter's node has joined, but is not Ready, keeps a startup taint or lacks a requested resource. "
        "Karpenter keeps pods waiting for it, and never consolidates it.",
        confirm="The NodeClaim's `Initialized` condition stays Unknown, and names the taint or the resource.",
        fix="Run the network agent or device plugin on that node, with tolerations for the node's taints.",
    )

    node: str | None = None
    claim: str | None = None
    waited: timedelta | None = None
    taint: str | None = None
    resource: str | None = None
    is_unready: bool = False

    def summary(self, context: WordingContext) -> str:
        problem = "is not Ready" if self.is_unready else "has not finished starting"
        if self.taint or self.resource:
            problem = f"still has the taint {self.taint}" if self.taint else f"still offers no {self.resource}"
        node = f"The node {self.node}" if self.node else "A node"
        joined = f"joined {span(self.waited)} ago" if self.waited else "has joined"
        assumed = " This assumes that the node is not still starting." if self.certainty is Certainty.POSSIBLE else ""
        return (
            f"{node} of {the_pool(self.subject)} {joined}, but {problem}. Karpenter waits for that node with no "
            f"time limit, so it launches no other in its place.{assumed}"
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        agent = "the network agent"
        if self.taint or self.resource:
            agent = (
                f"the DaemonSet that removes {self.taint}" if self.taint else f"the device plugin for {self.resource}"
            )
        yield Advice(f"Get {agent} running on that node. It must select the node and tolerate its taints.", "now")
        if self.taint:
            yield Advice("If nothing is meant to remove that taint, take it out of the NodePool's startupTaints.")
        if self.node:
            pods = ("kubectl", "get", "pods", "-A", "-o", "wide", f"--field-selector=spec.nodeName={self.node}")
            yield check("See which DaemonSet pods run there.", join(pods))
        else:
            yield claim_check(self.claim)

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="Karpenter has no time-out for this step.")
