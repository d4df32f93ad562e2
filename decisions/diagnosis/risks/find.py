"""The one entry to the risks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Protocol, cast

from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.diagnosis.analysis import GapDetail
from decisions.diagnosis.detection import Docs
from decisions.diagnosis.frame import Frame, Options, Source
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.review.gaps import EvidenceGap, GapCode, rerun_gaps, source_gap
from decisions.diagnosis.review.karpenter.gaps import karpenter_gaps
from decisions.diagnosis.risks.acceptance import Acceptance, acceptance_of, annotated
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.headroom import all_at_maximum, headroom_of
from decisions.diagnosis.risks.homes.zone_loss import zonal_pods
from decisions.diagnosis.risks.report import Risk, RiskReport
from decisions.diagnosis.risks.survey import Survey, name_of
from decisions.diagnosis.words import counted, listed

_NEED_MAXIMA = (RiskCode.HPA_EXCEEDS_CAPACITY, RiskCode.ROLLOUT_BLOCKED, RiskCode.ZONE_LOSS)
_EVERYTHING = "kubectl get nodes,pods,daemonsets,deployments,statefulsets,hpa,pdb,pvc,pv,sc -A -o json"


class Home(Protocol):
    DOCS: Docs

    def find(self, survey: Survey) -> Iterator[Risk]: ...


def home_of(code: RiskCode) -> Home:
    return cast("Home", import_module(f"decisions.diagnosis.risks.homes.{code.replace('-', '_')}"))


def find_risks(frame: Frame, memory: Memory, options: Options, accepted: Sequence[Acceptance] = ()) -> RiskReport:
    """`accepted` are those of the configuration file and the page. Annotations are read from the frame.

    Raises InputError when the frame lacks the cluster's nodes and pods.
    """
    cluster = frame.cluster
    if frame.is_partial or not cluster.nodes or not any(pod.node_name for pod in cluster.pods.values()):
        raise InputError(
            "check needs the cluster's nodes and running pods: give it a kube context, a `whyscale capture`, "
            f"or the output of `{_EVERYTHING}`"
        )
    survey = Survey(frame, memory, options)
    found = [risk for code in RiskCode for risk in home_of(code).find(survey)]
    risks = _worst_first(_with_acceptances(found, accepted, survey))
    unbounded = sorted({group.name for group in survey.group_of.values() if group.max is None})
    _add_gaps(survey, unbounded, found)
    gaps = tuple(dict.fromkeys((*(gap.detail(options.kube_context) for gap in survey.gaps), *_source_gaps(survey))))
    unchecked = tuple(code for code in RiskCode if any(code in codes for codes in survey.gaps.values()))
    return RiskReport(
        at=survey.context.wording.time(frame.at),
        summary=_summary(risks, unchecked),
        risks=tuple(risks),
        headroom=tuple(headroom_of(survey)),
        all_at_maximum=all_at_maximum(survey, has_limits=not unbounded),
        zonal=tuple(zonal_pods(survey)),
        notes=(*survey.notes, *_notes(survey)),
        gaps=tuple(gap.sentence for gap in gaps),
        gap_details=gaps,
        unchecked=unchecked,
    )


def _with_acceptances(risks: Sequence[Risk], accepted: Sequence[Acceptance], survey: Survey) -> list[Risk]:
    own: defaultdict[str, list[Acceptance]] = defaultdict(list)
    for controller in survey.cluster.controllers.values():
        # A Deployment copies its annotations to its ReplicaSets, and old ones keep them.
        if controller.kind != "ReplicaSet" or not controller.metadata.owner_references:
            own[controller.kind] += annotated(controller, survey.notes)
    return [replace(risk, accepted=acceptance_of(risk, (*own[risk.kind], *accepted))) for risk in risks]


def _worst_first(risks: Sequence[Risk]) -> list[Risk]:
    """By code, then by the pods behind each root cause."""
    behind: Counter[object] = Counter()
    for risk in risks:
        behind[risk.root_cause] += risk.pods
    order = list(RiskCode)
    return sorted(
        risks,
        key=lambda one: (
            *(one.accepted is not None, order.index(one.risk), -behind[one.root_cause], one.root_cause),
            *(-one.pods, one.subject, one.kind),
        ),
    )


def _add_gaps(survey: Survey, unbounded: Sequence[str], found: Sequence[Risk]) -> None:
    wording = survey.context.wording
    if unbounded:
        text = f"The minimum and maximum of {wording.names(unbounded)} are unknown, so no limit was applied"
        gap = EvidenceGap(GapCode.MAXIMA, text, wording.autoscaler.status())
        survey.gaps[gap].update(_NEED_MAXIMA, [RiskCode.CANNOT_SCALE_FROM_ZERO])
    if survey.lacks_pools and survey.baseline.karpenter:
        text = "Karpenter runs here, but its NodePools were not read"
        gap = EvidenceGap(GapCode.KARPENTER, text, "kubectl get nodepools,nodeclaims,ec2nodeclasses -o json")
        survey.gaps[gap].update(set(RiskCode) - {RiskCode.DRAIN_BLOCKED})
    for gap in rerun_gaps(survey.context):
        survey.gaps[gap].update(set(RiskCode) - {RiskCode.DRAIN_BLOCKED} if gap.code is not GapCode.TEMPLATES else ())
    raised = {(risk.risk, risk.subject) for risk in found}
    for code in RiskCode:
        doubts = {name_of(key): why for (one, key), why in survey.undecided.items() if one is code}
        if names := sorted(name for name in doubts if (code, name) not in raised):
            text = f"Cannot tell whether {code} holds for {listed(names)}. For {names[0]}: {doubts[names[0]]}"
            survey.gaps[EvidenceGap(GapCode.UNDECIDED, text.removesuffix("."))].add(code)


def _source_gaps(survey: Survey) -> Iterator[GapDetail]:
    """The log, events and prices play no part in a risk."""
    context, karpenter = survey.context, survey.baseline.karpenter
    for gap in context.frame.gaps:
        if gap.source in (Source.CLUSTER, Source.CLOUD, Source.STATUS):
            yield source_gap(gap, context.options.kube_context)
    if karpenter and not survey.lacks_pools:
        yield from (gap for gap in karpenter_gaps(karpenter) if gap.code in (GapCode.KARPENTER, GapCode.INSTANCE_TYPES))


def _notes(survey: Survey) -> Iterator[str]:
    if survey.waiting:
        yield f"Left out: {counted(len(survey.waiting), 'pod')} with no node now. `whyscale explain` says why."
    if paused := survey.baseline.paused:
        yield f"{survey.context.wording.names(paused)} cannot grow now, which is taken to pass."
    if names := sorted(map(name_of, survey.preempting)):
        yield f"Some pods of {listed(names)} would get a node only by preempting pods of lower priority."
    if names := sorted(one.name for one in survey.services.values() if not any(map(survey.is_autoscaled, one.pods))):
        yield f"No autoscaler manages the nodes of {listed(names)}, so the loss of those nodes was not tried."


def _summary(risks: Sequence[Risk], unchecked: Sequence[RiskCode]) -> str:
    open_risks = [risk for risk in risks if risk.accepted is None]
    roots, accepted = len({risk.root_cause for risk in open_risks}), len(risks) - len(open_risks)
    summary = counted(len(open_risks), "risk") if open_risks else "No open risk" if accepted else "No risk found"
    summary += f" with {counted(roots, 'root cause')}" if roots < len(open_risks) else ""
    summary += f", and {accepted:,} accepted." if accepted else "."
    return summary + (f" Not checked in full: {listed(list(unchecked), 6)}." if unchecked else "")
