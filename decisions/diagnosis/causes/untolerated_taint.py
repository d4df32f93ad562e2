from collections.abc import Iterator

from decisions.cluster.names import SYSTEM_TAINTS
from decisions.cluster.nodes import Taint
from decisions.cluster.podspec import Toleration
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.changes.actions import PatchPod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import named


class UntoleratedTaint(NoFit, frozen=True, kw_only=True):
    cause = Cause.UNTOLERATED_TAINT
    docs = Docs(
        meaning="The node groups that otherwise fit carry a taint that the pod does not tolerate.",
        confirm="Compare the taint with the pod's tolerations.",
        fix="Add the toleration, if the pod belongs there.",
    )

    taints: tuple[Taint, ...] = ()
    """A message gives no effect."""

    @property
    def tolerated(self) -> PatchPod | None:
        added = (Toleration(one.key, "Equal" if one.value else "Exists", one.value, one.effect) for one in self.taints)
        return self.patch(tolerations=(*self.on.spec.tolerations, *added)) if self.on.spec else None

    @property
    def _which(self) -> str:
        return named("taint", [str(taint).rstrip(":") for taint in self.taints]) if self.taints else "a taint"

    def summary(self, context: WordingContext) -> str:
        summary = f"The pod does not tolerate {self._which} that {self.new_node(context)} would have."
        return summary if self.caveats else summary + self.assuming("the pod is meant to run there")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        where = context.name(self.group) if self.group else "those nodes"
        which = self._which if self.taints else "that taint"
        yield Advice(f"Add a toleration for {which}, if the pod is meant to run on {where}.", action=self.tolerated)
        if any(taint.key in SYSTEM_TAINTS for taint in self.taints):
            yield Advice("Add a node group without that taint for ordinary workloads.")
        if not self.is_simulated:
            yield check("See the pod's nodeSelector and tolerations.", context.pod.show())
