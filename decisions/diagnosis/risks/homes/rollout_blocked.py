from collections.abc import Iterator

from msgspec.structs import replace

from decisions.cluster.controllers import Controller, pods_meant
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.wire import Owner
from decisions.diagnosis.detection import Docs
from decisions.diagnosis.review.gaps import EvidenceGap, GapCode
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Risk
from decisions.diagnosis.risks.spec_fix import spec_fix
from decisions.diagnosis.risks.survey import Subject, Survey, risk_of, successor
from decisions.diagnosis.verdict import Evidence, Fix
from decisions.diagnosis.whatif.question import Question
from decisions.diagnosis.words import counted
from decisions.scheduler.fit import fit_of

CODE = RiskCode.ROLLOUT_BLOCKED
DOCS = Docs(
    meaning="Its rolling update needs a surge pod that would get no node, and may take no old pod down.",
    confirm="`maxUnavailable` is 0, or a percentage that rounds down to 0, as the default does up to 3 replicas.",
    fix="Make room for one more pod, or set `maxUnavailable: 1`.",
)


def find(survey: Survey) -> Iterator[Risk]:
    if "Deployment" not in survey.cluster.listed and any(key[1] == "Deployment" for key in survey.services):
        text = "No Deployments were read, so rolling updates were not tried"
        survey.gaps[EvidenceGap(GapCode.CONTROLLERS, text, "kubectl get deployments -A -o json")].add(CODE)
    for key, subject in survey.services.items():
        deployment = subject.controller
        if key[1] != "Deployment" or deployment is None or not _must_surge(subject, deployment, survey):
            continue
        old = subject.pods[-1]
        surge = _next_revision(old.pod_template, deployment)
        if survey.room.on_a_node(surge) or survey.room.on_a_new_node(surge):
            continue
        if verdict := survey.verdict(CODE, survey.ask(Question(started=[successor(old, surge)])).stuck):
            setting = deployment.spec.strategy.rolling_update.max_unavailable
            said = f"{counted(subject.replicas, 'replica')} with maxUnavailable {setting}"
            lead = (
                f"A rolling update of {key[2]} may take no old pod down ({said}), and its surge pod would get no node."
            )
            risk = risk_of(CODE, verdict, lead, 1, Evidence(source="cluster", text=f"Deployment {key[2]}: {said}"))
            own = _one_down(subject, deployment, 0 if _fits_in_its_place(surge, old, survey) else None, survey)
            # A change to the pod's own rules costs more than one to the rollout, unless that stops its only pod.
            is_best = own.verified and subject.replicas > 1 and not (risk.root and risk.fixes[:1])
            yield replace(risk, fixes=(own, *risk.fixes) if is_best else (*risk.fixes, own))


def _must_surge(subject: Subject, deployment: Controller, survey: Survey) -> bool:
    """One that has more or fewer pods than it wants is rolling out or stuck already."""
    strategy, replicas = deployment.spec.strategy, subject.replicas
    if strategy.type != "RollingUpdate" or subject.key in survey.stuck_now or len(subject.pods) > replicas:
        return False
    surge = pods_meant(strategy.rolling_update.max_surge, replicas, rounds_up=True)
    # With both at 0, the controller takes one pod down.
    return bool(surge) and pods_meant(strategy.rolling_update.max_unavailable, replicas, rounds_up=False) == 0


def _next_revision(template: PodTemplate, deployment: Controller) -> PodTemplate:
    """The API server writes a pod's own revision into the selectors that have matchLabelKeys."""
    spec, written = template.spec, deployment.spec.template.spec
    if written.topology_spread_constraints:
        spec = replace(spec, topology_spread_constraints=written.topology_spread_constraints)
    if written.affinity.pod_anti_affinity.required:
        spec = replace(spec, affinity=replace(spec.affinity, pod_anti_affinity=written.affinity.pod_anti_affinity))
    owner = Owner("ReplicaSet", f"{deployment.name}-next", controller=True)
    return replace(template, labels=template.labels | {"pod-template-hash": "next"}, spec=spec, owner=owner)


def _fits_in_its_place(surge: PodTemplate, old: Pod, survey: Survey) -> bool:
    snapshot = survey.simulation.snapshot
    node_info, pod_info = snapshot.node_infos.get(old.node_name), snapshot.pod_info(old.pod_template)
    if node_info is None or pod_info not in node_info.residents:
        return False
    with snapshot.fork():
        snapshot.place(pod_info, node_info, -1)
        return fit_of(surge, snapshot).passes(node_info)


def _one_down(subject: Subject, deployment: Controller, nodes: int | None, survey: Survey) -> Fix:
    cost = "Its only pod is then down" if subject.replicas == 1 else "It then runs one pod short"
    summary = f"Set maxUnavailable to 1, so that an old pod makes room. {cost} during a rollout."
    spec = {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}
    return spec_fix(summary, "deployment", deployment, spec, nodes, survey.context.wording)
