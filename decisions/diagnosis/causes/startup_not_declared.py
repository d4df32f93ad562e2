from collections.abc import Iterator

from decisions.cluster.names import GPU, IGNORE_TAINT_PREFIX
from decisions.diagnosis.causes.shared.node_pool import pool_advice, the_pool
from decisions.diagnosis.changes.actions import PoolAction
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed

_WATCH_TAINTS = "kubectl get nodes --watch -o 'custom-columns=:metadata.name,:spec.taints[*].key'"


class StartupNotDeclared(Detection, frozen=True, kw_only=True):
    cause = Cause.STARTUP_NOT_DECLARED
    docs = Docs(
        meaning="New nodes are Ready before their network or GPU driver is, so the same pods cause a second scale-up.",
        confirm="A pod has two TriggeredScaleUp events. Between them, a node became Ready with a startup taint or "
        "without its GPU.",
        fix="Name the taint in `--startup-taint` (`--ignore-taint` up to 1.28), or give GPU nodes their cloud's "
        "accelerator label. For Karpenter, add the taint to the NodePool's `startupTaints`.",
    )

    nodes: int
    """Those of the second scale-up."""
    taint: str | None = None
    resource: str | None = None
    workloads: tuple[str, ...] = ()

    def summary(self, context: WordingContext) -> str:
        early, assumption = "before the pods could use them", "a taint or a driver kept the pods off the nodes"
        if self.taint or self.resource:
            early = f"while they had the taint {self.taint}" if self.taint else f"before they offered {self.resource}"
            assumption = "no other pods took the first nodes"
        whose = f" of {listed(list(self.workloads), 3)}" if self.workloads else ""
        summary = (
            f"New nodes of {context.name(self.subject)} became Ready {early}. The autoscaler treated them as fully "
            f"started, and asked for {counted(self.nodes, 'more node')} for the same pods{whose}."
        )
        return f"{summary} This assumes that {assumption}." if self.certainty is Certainty.POSSIBLE else summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        group = context.name(self.subject)
        # --ignore-taint is the older name, which every version accepts.
        flag = "startup-taint" if context.has_flag("startup-taint") else "ignore-taint"
        if self.taint:
            yield Advice(
                f"Add --{flag}={self.taint} to the autoscaler, so that it waits until the taint is gone.",
                flags=(flag,),
                without_flags=f"Rename the taint {self.taint} to begin with {IGNORE_TAINT_PREFIX}.",
            )
        elif self.resource == GPU and (label := context.provider.gpu_label):
            yield Advice(f"Give the kubelets of {group} the label {label}, so that the autoscaler waits for the GPU.")
        else:
            start = f"Start the nodes of {group} with a taint that is removed once they can run pods"
            yield Advice(
                f"{start}, and name that taint in --{flag}.",
                flags=(flag,),
                without_flags=f"{start}, and whose key begins with {IGNORE_TAINT_PREFIX}.",
            )
            if self.resource is None and context.provider.gpu_label:
                yield Advice(f"For GPU nodes, the kubelet label {context.provider.gpu_label} is enough.")
            yield check("Watch the taints of the next new node.", _WATCH_TAINTS)

    def waiting(self, context: WordingContext) -> Waiting:
        summary = (
            "The autoscaler removes the extra nodes after the scale-down delay. The next scale-up will do the same."
        )
        return Waiting(helps=True, summary=summary)


class StartupTaintNotInPool(StartupNotDeclared, frozen=True, kw_only=True):
    """Karpenter's. The subject is the NodePool."""

    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        whose = f" of {listed(list(self.workloads), 3)}" if self.workloads else ""
        summary = (
            f"New nodes of {context.name(self.subject)} started with the taint {self.taint}, which the NodePool does "
            f"not declare. Karpenter ruled those nodes out, and created {counted(self.nodes, 'more NodeClaim')} for "
            f"the same pods{whose}."
        )
        assumption = " This assumes that something removes the taint once the node has started."
        return summary + assumption if self.certainty is Certainty.POSSIBLE else summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        general = f"Add {self.taint}, with its value and effect, to the startupTaints of {the_pool(self.subject)}."
        yield from pool_advice(self.changes, f"{general} Karpenter then replaces its nodes, as its budgets allow.")
        if not self.changes:
            yield check("Watch the taints of the next new node.", _WATCH_TAINTS)

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(summary="Consolidation may remove the extra nodes. The next launch will do the same.")


class HadTaint(Observation, frozen=True):
    node: str
    taint: str

    def text(self, context: WordingContext) -> str:
        return f"{self.node} had the taint {self.taint}"
