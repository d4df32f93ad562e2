"""How a paste's answer is told: no line that matters vanishes, and there is one command to run next."""

from typing import TypeVar

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.parse import from_events
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.detect.health import autoscaler_gaps
from decisions.diagnosis.detect.inferred.other_components import with_karpenter
from decisions.diagnosis.detect.inferred.partial_cluster import PartialCluster
from decisions.diagnosis.detect.inferred.pod_groups import PartialPodGroup
from decisions.diagnosis.detect.inferred.pods import not_enough
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Evidence, Verdict
from decisions.diagnosis.words import evidence_of

_V = TypeVar("_V", bound=Verdict)


def told_whole(verdict: Verdict | None, pod_group: PartialPodGroup, partial: PartialCluster) -> Verdict:
    """With what the verdict did not go by, so that the reader does not wonder whether it was seen."""
    is_alone = verdict is None and all(said.kind is Kind.FAILED_SCHEDULING for said in pod_group.said)
    verdict = verdict or not_enough(pod_group, partial)
    if passed_over := _passed_over(pod_group, partial):
        verdict = replace(
            verdict,
            summary=f"{verdict.summary} An older or undated event gives other reasons; this goes by the latest.",
            evidence=(*verdict.evidence[:2], passed_over, *verdict.evidence[2:]),
        )
    return with_karpenter(verdict, pod_group, partial, is_alone)


def _passed_over(pod_group: PartialPodGroup, partial: PartialCluster) -> Evidence | None:
    """An earlier refusal with a reason that the last one lacks. The witness keeps only the last."""
    last = pod_group.latest(Kind.NOT_TRIGGERED, Kind.TRIGGERED)
    if last is None or last.kind is Kind.TRIGGERED:
        return None
    reasons = {reason.text for reason in last.reasons}
    refusals = (said for said in from_events(partial.events_about(pod_group.pods)) if said.kind is Kind.NOT_TRIGGERED)
    others = [said for said in refusals if {reason.text for reason in said.reasons} - reasons]
    # A quote is given a time only to put it in order.
    return replace(evidence_of(others[-1])[0], at=None) if others else None


def with_one_check(verdict: _V) -> _V:
    first = next((fix for fix in verdict.fixes if fix.when == "check" and fix.command), None)
    fixes = (fix for fix in verdict.fixes if fix is first or fix.when != "check" or not fix.command)
    return replace(verdict, fixes=tuple(fixes))


def gaps_again(
    gaps: tuple[str, ...],
    frame: Frame,
    autoscaler: ObservedAutoscaler,
    partial: PartialCluster,
    verdicts: tuple[Verdict, ...],
) -> list[str]:
    """By now the platform may be known. And once a verdict has a command to run, more would only distract."""
    before, again = autoscaler_gaps(frame, autoscaler), autoscaler_gaps(partial.frame, partial.autoscaler)
    if any(fix.when == "check" and fix.command for verdict in verdicts for fix in verdict.fixes):
        again = [f"{gap.partition(': run `')[0].removesuffix('.')}." if ": run `" in gap else gap for gap in again]
    return [*(gap for gap in gaps if gap not in before), *again]
