from collections.abc import Iterator

from decisions.cluster_autoscaler.versions import Version
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext

KUBELETS_MAY_LAG = 3
"""Minor versions behind the API server."""


class VersionSkew(Detection, frozen=True, kw_only=True):
    cause = Cause.VERSION_SKEW
    docs = Docs(
        meaning="The autoscaler's minor version differs from the cluster's, so its scheduling rules may differ too.",
        confirm="Compare the autoscaler's image tag with `kubectl version`.",
        fix="Run the autoscaler's latest patch release for the cluster's minor version.",
    )

    subject: str = "autoscaler"
    autoscaler: Version
    cluster: Version
    is_from_kubelet: bool = False

    def summary(self, context: WordingContext) -> str:
        own, what = self.autoscaler, "the newest kubelet" if self.is_from_kubelet else "the cluster"
        return (
            f"The autoscaler is {own} but {what} is {self.cluster.major}.{self.cluster.minor}. The autoscaler "
            f"simulates the scheduler of {own.major}.{own.minor}, so it may place pods differently from the real one."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        minor = f"{self.cluster.major}.{self.cluster.minor}"
        if self.is_from_kubelet:
            minor = "the server's minor version in `kubectl version`"
        yield Advice(f"Run the autoscaler's latest patch release for {minor}, with that release's RBAC rules.")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The versions differ until you change one.")


class Versions(Observation, frozen=True):
    autoscaler: Version
    cluster: Version
    is_from_kubelet: bool

    def text(self, context: WordingContext) -> str:
        return f"autoscaler {self.autoscaler}; {'kubelet' if self.is_from_kubelet else 'server'} {self.cluster}"
