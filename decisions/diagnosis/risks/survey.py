"""What every risk's home starts from: the resting cluster, its workloads, and a place for notes and gaps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.controllers import Controller
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template_source import GroupTemplates, TemplateSource
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause, Certainty, Section
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.urgency import is_placeholder
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.review.gaps import EvidenceGap
from decisions.diagnosis.risks.codes import RiskCode
from decisions.diagnosis.risks.report import Risk
from decisions.diagnosis.risks.room import Room
from decisions.diagnosis.risks.scaled import Scaled, at_maximum, scaled_of
from decisions.diagnosis.verdict import Evidence, Fix
from decisions.diagnosis.whatif.changes import MOST_PODS
from decisions.diagnosis.whatif.new_objects import pending
from decisions.diagnosis.whatif.question import Question
from decisions.diagnosis.whatif.resting import Answer, RestingBaseline
from decisions.diagnosis.whatif.workloads import WorkloadKey

_SERVICES = ("Deployment", "StatefulSet", "Rollout", "ReplicaSet", "ReplicationController", "StrimziPodSet", "CloneSet")
LIMITS = (Cause.MAX_SIZE_REACHED, Cause.CLUSTER_LIMIT_REACHED)


class Subject(Struct, frozen=True):
    """A workload, with the pods of it that have a node."""

    key: WorkloadKey
    pods: Sequence[Pod]
    controller: Controller | None

    @property
    def name(self) -> str:
        return name_of(self.key)

    @property
    def replicas(self) -> int:
        wanted = self.controller.spec.replicas if self.controller else None
        return len(self.pods) if wanted is None else wanted


class Survey:
    def __init__(self, frame: Frame, memory: Memory, options: Options) -> None:
        self.baseline = RestingBaseline(frame, memory, options)
        self.context = self.baseline.now
        self.cluster, self.simulation = self.context.cluster, self.context.simulation
        self.room = Room(self.context, self.baseline.karpenter)
        self.waiting = [pod for pod in frame.cluster.unbound_pods if pod.is_unschedulable]
        self.stuck_now = {self.key_of(pod) for pod in self.waiting}
        has_karpenter = self.baseline.karpenter or any(node.is_karpenter for node in self.cluster.nodes.values())
        self.lacks_pools = bool(has_karpenter) and "NodePool" not in self.cluster.listed
        """Karpenter may then have a node for any pod."""
        self.notes: list[str] = []
        self.gaps: dict[EvidenceGap, set[RiskCode]] = defaultdict(set)
        """Each with the codes that it keeps from being checked in full."""
        self.undecided: dict[tuple[RiskCode, WorkloadKey], str] = {}
        """Where pods may get no node and the re-run cannot tell, with its reason."""
        self.preempting: set[WorkloadKey] = set()

    def subject(self, key: WorkloadKey) -> Subject:
        workloads = self.baseline.workloads
        return Subject(key, workloads.pods.get(key, ()), workloads.controllers.get(key))

    def is_placeholder(self, subject: Subject) -> bool:
        return bool(subject.pods) and is_placeholder(PodGroup.of(self.context, [subject.pods[0]]))

    @cached_property
    def services(self) -> dict[WorkloadKey, Subject]:
        """The workloads that run now and are meant to keep running."""
        keys = (key for key in self.baseline.workloads.pods if key[1] in _SERVICES or key in self.cluster.scalers)
        return {one.key: one for one in map(self.subject, keys) if one.replicas and not self.is_placeholder(one)}

    @cached_property
    def scaled(self) -> list[Scaled]:
        """A workload whose every pod is stuck already is an incident, and no risk."""
        found = (scaled_of(scaler, self.baseline.workloads) for _, scaler in sorted(self.cluster.scalers.items()))
        return [
            one
            for one in filter(None, found)
            if one.most
            and (one.running or one.key not in self.stuck_now)
            and not self.is_placeholder(self.subject(one.key))
        ]

    @cached_property
    def all_at_maximum(self) -> Answer | None:
        """None when that is more pods than a forecast places."""
        if sum(one.more for one in self.scaled) > MOST_PODS:
            return None
        return self.baseline.ask(Question(at_maximum(self.scaled), explains=lambda _: False))

    def key_of(self, pod: Pod) -> WorkloadKey:
        return pod.namespace, *self.cluster.workload_of(pod.pod_template, pod.name)

    @cached_property
    def group_of(self) -> dict[str, NodeGroup]:
        """By node, for the groups that Cluster Autoscaler may manage."""
        groups = self.simulation.groups.values() if self.context.has_cluster_autoscaler else ()
        return {node.name: group for group in groups if group.managed is not False for node in group.nodes}

    def is_autoscaled(self, pod: Pod) -> bool:
        """Otherwise something that is not modelled, such as a managed node group, replaces its node."""
        node = self.cluster.nodes.get(pod.node_name)
        return pod.node_name in self.group_of or bool(node and node.is_karpenter and self.baseline.karpenter)

    def from_zero(self, group: NodeGroup) -> GroupTemplates:
        """The group's templates once it has no node and the autoscaler has restarted."""
        return self.template_source.for_group(group.name, (), (), group.cloud)

    @cached_property
    def template_source(self) -> TemplateSource:
        return TemplateSource(self.cluster, self.context.autoscaler, None, {})

    def ask(self, question: Question) -> Answer:
        answer = self.baseline.ask(question)
        self.preempting.update(map(self.key_of, answer.preempting))
        return answer

    def verdict(self, code: RiskCode, stuck: Iterable[Workload]) -> Workload | None:
        """Of one workload's verdicts, the sure one on most pods. A doubtful one is remembered for a gap."""
        unwanted = [one for one in stuck if one.cause is Cause.SCALE_UP_IN_PROGRESS or one.cause not in EXPECTED_WAITS]
        if self.lacks_pools:
            return None
        sure = max(filter(_is_sure, unwanted), key=lambda one: len(one.pods), default=None)
        if unwanted and sure is None:
            first = unwanted[0]
            unmodelled = f"The re-run does not model {', '.join(first.not_modelled)}."
            reason = unmodelled if first.not_modelled else first.summary
            self.undecided.setdefault((code, (first.namespace, first.kind, first.name)), reason)
        return sure


def name_of(key: WorkloadKey) -> str:
    return f"{key[0]}/{key[2]}"


def successor(pod: Pod, template: PodTemplate | None = None) -> Pod:
    """A pending pod like this one."""
    return replace(pending(f"{pod.name}-new", template or pod.pod_template), identity=pod.identity)


def risk_of(code: RiskCode, verdict: Workload, lead: str, pods: int, *evidence: Evidence) -> Risk:
    """`lead` says what would happen. The cause's own words follow it."""
    rerun = [Evidence(source="re-run", text=verdict.rerun)] if verdict.rerun else []
    return Risk(
        risk=code,
        subject=f"{verdict.namespace}/{verdict.name}",
        kind=verdict.kind,
        cause=verdict.cause,
        certainty=verdict.certainty.at_most(Certainty.LIKELY),
        summary=f"{lead} At that point: {verdict.summary}",
        pods=pods,
        root=verdict.display_subject,
        autoscaler=verdict.autoscaler,
        evidence=(*evidence, *rerun),
        fixes=_lasting_fixes(verdict),
    )


def _is_sure(verdict: Workload) -> bool:
    is_open = verdict.cause.section is Section.OTHERWISE or verdict.certainty is Certainty.POSSIBLE
    return not (is_open or verdict.not_modelled)


def _lasting_fixes(verdict: Workload) -> tuple[Fix, ...]:
    """First aid, such as setting a group's size by hand, assumes a state that the cluster is not in."""
    verified = [fix for fix in verdict.fixes if fix.verified]
    others = [fix for fix in verdict.fixes if fix.when == "lasting" or (fix.when == "now" and verdict.cause in LIMITS)]
    return tuple(replace(fix, when="lasting") for fix in verified or others)
