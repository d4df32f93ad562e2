from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Docs
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Risk
from decisions.diagnosis.risks.survey import Survey, risk_of, successor
from decisions.diagnosis.risks.volumes import is_local
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.whatif.resting import Question
from decisions.diagnosis.words import counted, listed
from decisions.scheduler.node_info import allocatable_of

CODE = RiskCode.CANNOT_BE_REPLACED
DOCS = Docs(
    meaning="It runs now, but a new pod would get no node, even if its own node's place in the group were free.",
    confirm="Compare the pod with a new node of its group or NodePool, which has changed since its node started.",
    fix="Fix the cause before the node is next replaced.",
)


def find(survey: Survey) -> Iterator[Risk]:
    groups = {group.name: group for group in survey.group_of.values()}
    resized = {name: found for name, group in groups.items() if (found := _resized(group, survey))}
    doubtful = _doubtful(survey, resized)
    for key, subject in survey.services.items():
        if not (pods := [pod for pod in subject.pods if pod.key in doubtful]):
            continue
        gone = sorted({pod.node_name for pod in pods})
        answer = survey.ask(
            Question(started=[successor(pod) for pod in pods], gone=gone, groups=list(resized.values()))
        )
        # The pods that it must be beside left with the nodes.
        if verdict := survey.verdict(CODE, (one for one in answer.stuck if one.cause is not Cause.POD_AFFINITY_UNMET)):
            lead = (
                f"{key[2]} runs now, but if its {'node was' if len(gone) == 1 else 'nodes were'} replaced, "
                f"{counted(len(answer.left), 'pod')} would get no node."
            )
            yield risk_of(CODE, verdict, lead, len(answer.left), Evidence(source="cluster", text=f"On {listed(gone)}"))


def _doubtful(survey: Survey, resized: dict[str, NodeGroup]) -> set[str]:
    """The keys of the pods that a new node of their own group, or of any NodePool, may refuse."""
    by_group: defaultdict[str, defaultdict[PodTemplate, list[Pod]]] = defaultdict(lambda: defaultdict(list))
    for subject in survey.services.values():
        for pod in filter(survey.is_autoscaled, subject.pods):
            group = survey.group_of.get(pod.node_name)
            by_group[group.name if group else ""][pod.pod_template].append(pod)
    doubtful = set()
    for name, pods in by_group.items():
        unsuited = set(pods)
        if group := resized.get(name) or survey.simulation.groups.get(name):
            for node in filter(None, [group.real] if name in resized else [group.template, *group.variants]):
                unsuited = survey.room.unsuited(node, unsuited)
        else:
            unsuited = {one for one in unsuited if not survey.room.suits_a_pool(one)}
        doubtful |= {pod.key for one in unsuited if not is_local(one, survey.cluster) for pod in pods[one]}
    return doubtful


def _resized(group: NodeGroup, survey: Survey) -> NodeGroup | None:
    """The group with the real size of its next node, if the cloud now launches another instance type."""
    cloud, template = group.cloud, group.template
    if not (cloud and cloud.instance_type and template) or cloud.mixes_types:
        return None
    if template.node.instance_type in (None, cloud.instance_type) or not (real := survey.from_zero(group).real):
        return None
    size = {name: amount for name, amount in allocatable_of(real.node).items() if name in ("cpu", "memory")}
    return replace(group, real=template.with_resources(size))
