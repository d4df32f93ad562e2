from collections.abc import Iterator

from decisions.cluster.podspec import PodSpec
from decisions.cluster.selectors import Requirements, describe
from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.changes.actions import PatchPod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class AntiAffinityDaemonSet(NoFit, frozen=True, kw_only=True):
    cause = Cause.ANTI_AFFINITY_DAEMONSET
    docs = Docs(
        meaning="A podAntiAffinity term matches a DaemonSet pod, which every new node carries. `NotIn` also matches"
        " pods without the label.",
        confirm="Run the term's selector in `kubectl get pods -A -l`.",
        fix="Narrow the term, usually with `Exists`.",
    )

    avoids: Requirements | None = None
    """The selector of the pod's own term. None when the term is the DaemonSet's."""
    daemonsets: tuple[str, ...] = ()
    narrowed: PodSpec | None = None
    added: Requirements = ()
    """What `narrowed` adds to the selector. With none, it keeps the term to the pod's namespace."""

    def summary(self, context: WordingContext) -> str:
        which = listed(list(self.daemonsets)) or "a DaemonSet"
        if self.avoids is None:
            return f"Every new node carries a DaemonSet pod ({which}) whose podAntiAffinity matches this pod."
        names = f" ({which})" if self.daemonsets else ""
        avoided = f"pods with {describe(self.avoids)}" if self.avoids else "every pod"
        summary = f"The pod's podAntiAffinity avoids {avoided}. That matches a DaemonSet pod on every new node{names}."
        if any(requirement.operator == "NotIn" for requirement in self.avoids):
            summary += " NotIn also matches pods that lack the label."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        daemonsets = listed(list(self.daemonsets)) or "DaemonSet pods"
        if self.avoids is None:
            yield Advice(f"Narrow the podAntiAffinity of {daemonsets}, or keep it off {context.name(self.group)}.")
        elif self.on.spec and self.narrowed:
            how = f"add {describe(self.added)} to its selector" if self.added else "keep it to the pod's own namespace"
            yield Advice(f"Narrow the term: {how}.", action=PatchPod(self.on.spec, self.narrowed))
        else:
            yield Advice(
                f"Narrow the term so that it does not match {daemonsets}, such as with Exists for the same key."
            )
        if not self.is_simulated:
            yield rerun_check("A re-run names the DaemonSet.")
