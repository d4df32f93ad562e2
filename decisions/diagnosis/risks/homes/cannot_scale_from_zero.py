from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Docs
from decisions.diagnosis.review.gaps import EvidenceGap, GapCode
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Risk
from decisions.diagnosis.risks.survey import Survey, risk_of, successor
from decisions.diagnosis.risks.volumes import is_local
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.whatif.new_objects import pending
from decisions.diagnosis.whatif.question import Question
from decisions.diagnosis.whatif.workloads import WorkloadKey

CODE = RiskCode.CANNOT_SCALE_FROM_ZERO
DOCS = Docs(
    meaning="It depends on a node group that may shrink to zero, and would not fit the template that Cluster "
    "Autoscaler builds for that group after a restart.",
    confirm="The group's minimum is 0, and its tags lack a label or resource that the pod needs.",
    fix="Declare the label or resource in the template.",
)


def find(survey: Survey) -> Iterator[Risk]:
    at_zero = _groups_at_zero(survey)
    gone = [node.name for name in at_zero for node in survey.simulation.groups[name].nodes]
    for key, (pod, group) in _doubtful(survey, at_zero).items() if at_zero else ():
        answer = survey.ask(Question(started=[successor(pod)], gone=gone, groups=list(at_zero.values())))
        # The pods that it must be beside left with the nodes.
        own = [one for one in answer.stuck if one.cause is not Cause.POD_AFFINITY_UNMET]
        if verdict := survey.verdict(CODE, own):
            name = survey.context.wording.name(group.name)
            lead = (
                f"{key[2]} depends on {name}, which may shrink to zero. If the autoscaler restarts while that group "
                "has no node, it would add none for this pod."
            )
            said = Evidence(source="cloud", text=f"{name}: minimum 0, target {group.size}")
            yield risk_of(CODE, verdict, lead, max(survey.subject(key).replicas, 1), said)


def _groups_at_zero(survey: Survey) -> dict[str, NodeGroup]:
    """Those that may reach zero, as they would be then. The autoscaler's own node outlasts its restart."""
    own = {pod.node_name for pod in survey.cluster.autoscaler_pods}
    found, unknown = {}, []
    for group in survey.simulation.groups.values() if survey.context.has_cluster_autoscaler else ():
        if group.min != 0 or group.max == 0 or group.managed is False or any(one.name in own for one in group.nodes):
            continue
        templates = survey.from_zero(group)
        if templates.template is None:
            unknown.append(group.name)
            continue
        is_seen = group.template is not None and group.template.origin in ("node", "cached")
        found[group.name] = replace(
            group,
            template=templates.template,
            real=group.template if is_seen else group.real or templates.real,
            real_size_known=is_seen or group.real_size_known,
            variants=(),
            nodes=(),
            target=0,
            ready=0,
            upcoming=0,
        )
    if unknown:
        wording = survey.context.wording
        text = (
            f"{wording.names(unknown)} may shrink to zero, and the template that the autoscaler would then build is "
            f"unknown. {wording.provider.template_source}"
        )
        survey.gaps[EvidenceGap(GapCode.TEMPLATES, text)].add(CODE)
    return found


def _doubtful(survey: Survey, at_zero: Mapping[str, NodeGroup]) -> dict[WorkloadKey, tuple[Pod, NodeGroup]]:
    """For each workload, a pod that suits a group's real nodes and not its template from zero."""
    users: defaultdict[str, dict[PodTemplate, tuple[WorkloadKey, Pod]]] = defaultdict(dict)
    for key, pods in survey.baseline.workloads.pods.items():
        for pod in pods if key in survey.services or key[1] == "CronJob" else ():
            if (group := survey.group_of.get(pod.node_name)) and not is_local(pod.pod_template, survey.cluster):
                users[group.name][pod.pod_template] = key, pod
    idle = {one.template: (one.key, pending(one.key[2], one.template)) for one in survey.scaled if not one.running}
    found = {}
    for name, group in at_zero.items():
        assert group.template
        candidates = users[name] | idle
        unsuited = survey.room.unsuited(group.template, set(candidates))
        unsuited -= survey.room.unsuited(group.real, unsuited) if group.real else unsuited
        for template, (key, pod) in candidates.items():
            if template in unsuited:
                found[key] = pod, survey.simulation.groups[name]
    return found
