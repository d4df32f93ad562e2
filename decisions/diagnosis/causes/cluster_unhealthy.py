from collections.abc import Iterator
from datetime import timedelta

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext

EVENT_HOLDS = timedelta(minutes=6)
"""The event is sent again every five minutes for as long as it is true."""


class ClusterUnhealthy(Detection, frozen=True, kw_only=True):
    cause = Cause.CLUSTER_UNHEALTHY
    docs = Docs(
        meaning="Too many nodes are unready, so the autoscaler has stopped all scaling.",
        confirm="The status ConfigMap says `Unhealthy` for the cluster.",
        fix="Repair or remove the unready nodes, or raise `--max-total-unready-percentage`.",
    )

    subject: str = "cluster"
    unready: int | None = None
    registered: int | None = None
    is_empty: bool = False
    after_zone_loss: bool = False
    """True in a what-if."""

    def summary(self, context: WordingContext) -> str:
        if self.is_empty:
            return "The cluster has no ready node, and with --scale-up-from-zero=false the autoscaler adds none."
        flags = context.flags
        nodes = f"{self.unready} of {self.registered}" if self.unready and self.registered else "too many"
        stops, are = ("would stop", "would be") if self.after_zone_loss else ("has stopped", "are")
        return (
            f"The autoscaler {stops} all scaling, because {nodes} nodes {are} unready. "
            f"{'Scaling' if flags.known else 'By default, scaling'} stops when more than "
            f"{flags.integer('ok-total-unready-count')} nodes and more than "
            f"{flags.number('max-total-unready-percentage'):g}% of all nodes are unready."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.after_zone_loss:
            yield Advice(
                "Spread the nodes over more zones, or raise --max-total-unready-percentage.",
                without_flags="Spread the nodes over more zones.",
                flags=("max-total-unready-percentage",),
            )
            return
        if self.is_empty:
            yield Advice(
                "Start one node by hand, or remove --scale-up-from-zero=false.",
                "now",
                without_flags="Start one node by hand.",
                flags=("scale-up-from-zero",),
            )
        else:
            yield Advice("Repair the unready nodes, or delete those whose instances are gone.", "now")
            yield Advice(
                "If it is normal for many nodes to be unready, raise --ok-total-unready-count.",
                flags=("ok-total-unready-count",),
            )
        yield check("List the nodes.", "kubectl get nodes -o wide")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(summary="Scaling resumes by itself once enough nodes are ready.")


class UnhealthyStatus(Observation, frozen=True):
    ready: int | None
    unready: int | None

    def text(self, context: WordingContext) -> str:
        counts = {"ready": self.ready, "unready": self.unready}
        return ", ".join(("Cluster-wide: Unhealthy", *(f"{key} {n}" for key, n in counts.items() if n is not None)))
