from collections.abc import Iterator

from msgspec.structs import replace

from decisions.diagnosis.detection import Docs
from decisions.diagnosis.review.gaps import EvidenceGap, GapCode
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Risk
from decisions.diagnosis.risks.scaled import Scaled, at_maximum, scaled_of
from decisions.diagnosis.risks.survey import Survey, name_of, risk_of
from decisions.diagnosis.verdict import Evidence, Fix
from decisions.diagnosis.whatif.changes import MOST_PODS
from decisions.diagnosis.whatif.question import Question
from decisions.diagnosis.words import counted, listed

CODE = RiskCode.HPA_EXCEEDS_CAPACITY
DOCS = Docs(
    meaning="At the maximum of its HorizontalPodAutoscaler or ScaledObject, some pods would get no node.",
    confirm="`whyscale what-if --replicas NAMESPACE/NAME=MAXIMUM`.",
    fix="Fix the cause, which is usually a limit, or lower the maximum to what it can reach.",
)


def find(survey: Survey) -> Iterator[Risk]:
    _note_gaps(survey)
    together = survey.all_at_maximum
    # A workload that gets all its pods while every other grows too also gets them alone.
    short = together and {survey.key_of(pod) for pod in (*together.left, *together.preempting)}
    for scaled in survey.scaled:
        if scaled.more and (short is None or scaled.key in short) and (risk := _alone(scaled, survey)):
            yield risk


def _alone(scaled: Scaled, survey: Survey) -> Risk | None:
    tried = scaled._replace(most=min(scaled.most, scaled.running + MOST_PODS))
    answer = survey.ask(Question(at_maximum([tried])))
    verdict = survey.verdict(CODE, answer.stuck)
    if verdict is None:
        if tried != scaled:
            survey.undecided[CODE, scaled.key] = f"Only {tried.most:,} of its {scaled.most:,} replicas were tried."
        return None
    scaler, reach = scaled.scaler, tried.most - len(answer.left)
    lead = (
        f"{scaled.key[2]} can reach {reach:,} of {counted(scaled.most, 'replica')}, the maximum of its {scaler.kind}."
    )
    said = f"{scaler.kind} {scaler.name}: maximum {scaled.most:,}; {counted(scaled.running, 'pod')} on nodes now"
    risk = risk_of(CODE, verdict, lead, scaled.most - reach, Evidence(source="cluster", text=said))
    fixes = risk.fixes if tried == scaled else ()
    if reach > max(scaled.running, scaler.least):
        field = "maxReplicaCount" if scaler.kind == "ScaledObject" else "maxReplicas"
        summary = f"If {counted(reach, 'replica')} can carry the peak, lower {field} of the {scaler.kind} to {reach}."
        fixes += (Fix(summary=summary),)
    return replace(risk, fixes=fixes)


def _note_gaps(survey: Survey) -> None:
    cluster = survey.cluster
    if "HorizontalPodAutoscaler" not in cluster.listed and not cluster.scalers:
        text = "No HorizontalPodAutoscalers were read, so no workload was tried at its maximum"
        survey.gaps[EvidenceGap(GapCode.SCALERS, text, "kubectl get hpa -A -o json")].add(CODE)
    unread = [key for key, one in cluster.scalers.items() if not scaled_of(one, survey.baseline.workloads)]
    if names := sorted(name_of(key) for key in unread if key not in survey.stuck_now):
        text = f"No pod or pod template was read for the scale target {listed(names)}, so its maximum was not tried"
        survey.gaps[EvidenceGap(GapCode.CONTROLLERS, text)].add(CODE)
