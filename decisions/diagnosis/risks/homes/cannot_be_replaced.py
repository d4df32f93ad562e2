from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from decisions.cluster.names import ZONE_KEYS
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Docs
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Risk
from decisions.diagnosis.risks.survey import Subject, Survey, risk_of, successor
from decisions.diagnosis.risks.volumes import is_local
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.whatif.question import Question
from decisions.diagnosis.words import counted, listed
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.node_info import allocatable_of

CODE = RiskCode.CANNOT_BE_REPLACED
DOCS = Docs(
    meaning="It runs now, but a new pod would get no node, even if its own node's place in the group were free.",
    confirm="Compare the pod with a new node of its group or NodePool, which has changed since its node started.",
    fix="Fix the cause before the node is next replaced.",
)


def find(survey: Survey) -> Iterator[Risk]:
    groups = {group.name: group for group in survey.group_of.values()}
    doubtful = _doubtful(survey, groups)
    for subject in survey.services.values():
        own = {pod.node_name for pod in subject.pods}
        pods = [pod for pod in subject.pods if pod.key in doubtful or _needs_odd_node(pod, own, survey)]
        if pods := [pod for pod in pods if not is_local(pod.pod_template, survey.cluster)]:
            yield from _without_its_nodes(subject, pods, survey)


def _without_its_nodes(subject: Subject, pods: list[Pod], survey: Survey) -> Iterator[Risk]:
    gone = sorted({pod.node_name for pod in pods})
    names = sorted({survey.group_of[name].name for name in gone if name in survey.group_of})
    groups = [_after(gone, survey.simulation.groups[name], survey) for name in names]
    answer = survey.ask(Question(started=[successor(pod) for pod in pods], gone=gone, groups=groups))
    # The pods that it must be beside left with the nodes.
    if verdict := survey.verdict(CODE, (one for one in answer.stuck if one.cause is not Cause.POD_AFFINITY_UNMET)):
        nodes, left = "node was" if len(gone) == 1 else "nodes were", len(answer.left)
        lead = f"{subject.key[2]} runs now, but if its {nodes} replaced, {counted(left, 'pod')} would get no node."
        yield risk_of(CODE, verdict, lead, left, Evidence(source="cluster", text=f"On {listed(gone)}"))


def _doubtful(survey: Survey, groups: Mapping[str, NodeGroup]) -> set[str]:
    """The keys of the pods that a new node of their own group, or of any NodePool, may refuse."""
    by_group: defaultdict[str, defaultdict[PodTemplate, list[Pod]]] = defaultdict(lambda: defaultdict(list))
    for subject in survey.services.values():
        for pod in filter(survey.is_autoscaled, subject.pods):
            group = survey.group_of.get(pod.node_name)
            by_group[group.name if group else ""][pod.pod_template].append(pod)
    doubtful = set()
    for name, pods in by_group.items():
        unsuited = set(pods)
        if group := groups.get(name):
            for node in filter(None, [group.template, *group.variants]):
                unsuited = survey.room.unsuited(_as_launched(node, group, survey), unsuited)
        else:
            unsuited = {one for one in unsuited if not survey.room.suits_a_pool(one)}
        doubtful |= {pod.key for one in unsuited for pod in pods[one]}
    return doubtful


def _needs_odd_node(pod: Pod, own: Collection[str], survey: Survey) -> bool:
    """Whether it selects a label that the group's other nodes lack, as after a `kubectl label`. Zones aside."""
    group = survey.group_of.get(pod.node_name)
    if not (group and group.variants) or (selector := selector_of(pod.pod_template.spec)) is None:
        return False
    zone = {key: value for key, value in survey.cluster.nodes[pod.node_name].labels.items() if key in ZONE_KEYS}
    others = [node for node in group.nodes if node.name not in own]
    return bool(others) and not any(selector.matches(node.name, node.labels | zone) for node in others)


def _after(gone: Collection[str], group: NodeGroup, survey: Survey) -> NodeGroup:
    """The group with the templates of the nodes that are left, or else of the last one, as launched now."""
    left = [node for node in group.nodes if node.name not in gone and node.is_ready]
    if left and group.variants:
        templates = survey.template_source.for_group(group.name, left, left, group.cloud)
        group = replace(group, template=templates.template, variants=templates.variants)
    variants = tuple(_as_launched(one, group, survey) for one in group.variants)
    return replace(group, template=group.template and _as_launched(group.template, group, survey), variants=variants)


def _as_launched(node: NodeTemplate, group: NodeGroup, survey: Survey) -> NodeTemplate:
    """A copy of a running node, with the size and labels that the cloud gives a node now."""
    if (cloud := group.cloud) is None:
        return node
    is_resized = cloud.instance_type and node.node.instance_type not in (None, cloud.instance_type)
    if is_resized and not cloud.mixes_types and (real := survey.from_zero(group).real):
        size = allocatable_of(real.node)
        node = node.with_resources({name: size[name] for name in ("cpu", "memory") if name in size})
    if not (cloud.has_launch_settings and cloud.labels):
        return node
    given = {**cloud.declared.labels, **(cloud.pool.labels if cloud.pool else {}), **cloud.labels}
    # Agents label a node after it starts, and their keys have a prefix.
    return node.with_labels({key: given.get(key) for key in node.labels if "/" not in key})
