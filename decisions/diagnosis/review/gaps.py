"""What the evidence lacks, and how to get it."""

from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from decisions.cluster_autoscaler.simulator.membership import special_kind
from decisions.diagnosis.analysis import GapDetail
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.unlisted_pods import MOST_WORKLOADS
from decisions.diagnosis.frame import Frame, Gap, Options
from decisions.diagnosis.wording.kubectl import in_context
from decisions.diagnosis.words import counted
from decisions.scheduler.filters.claims import claim_names, claims_were_read

_MOST_ERRORS = 5


class GapCode(StrEnum):
    PARTIAL = auto()
    OTHER_ERROR = auto()
    TOO_MANY_WORKLOADS = auto()
    SKIPPED_NODES = auto()
    KARPENTER = auto()
    LOG = auto()
    STATUS = auto()
    FLAGS = auto()
    VERSION = auto()
    TEMPLATES = auto()
    GROUP_LABEL = auto()
    VOLUMES = auto()
    RUNNING_PODS = auto()
    INSTANCE_TYPES = auto()
    PRICES = auto()
    SCALERS = auto()
    BUDGETS = auto()
    CONTROLLERS = auto()
    MAXIMA = auto()
    UNDECIDED = auto()


class EvidenceGap(NamedTuple):
    code: GapCode
    text: str
    command: str | None = None

    def detail(self, kube_context: str = "") -> GapDetail:
        if self.command:
            return GapDetail(code=self.code, text=self.text, command=in_context(self.command, kube_context))
        return GapDetail(code=self.code, text=f"{self.text}.")


def source_gap(gap: Gap, kube_context: str) -> GapDetail:
    return GapDetail(code=gap.source, text=gap.text, command=gap.command and in_context(gap.command, kube_context))


def unused_label(frame: Frame, options: Options) -> EvidenceGap | None:
    label, nodes = options.group_label, frame.cluster.nodes.values()
    if not label or not nodes or any(label in node.labels for node in nodes):
        return None
    text = f"No node has the label {label} that --group-label names"
    return EvidenceGap(GapCode.GROUP_LABEL, text, "kubectl get nodes --show-labels")


def error_gaps(texts: Sequence[str], log_name: str) -> Iterator[EvidenceGap]:
    """A gap for each of the last few texts, and one that counts the rest."""
    for text in texts[-_MOST_ERRORS:]:
        yield EvidenceGap(GapCode.OTHER_ERROR, text)
    if len(texts) > _MOST_ERRORS:
        yield EvidenceGap(GapCode.OTHER_ERROR, f"{log_name} has {counted(len(texts) - _MOST_ERRORS, 'more error')}")


def too_many_workloads(count: int) -> Iterator[EvidenceGap]:
    if count > MOST_WORKLOADS:
        text = f"Only the last {MOST_WORKLOADS} workloads were judged; {count - MOST_WORKLOADS:,} were left out"
        yield EvidenceGap(GapCode.TOO_MANY_WORKLOADS, text)


def rerun_gaps(context: AnalysisContext) -> Iterator[EvidenceGap]:
    """What the re-run lacked."""
    simulation, cluster, names = context.simulation, context.cluster, context.wording.names
    if not cluster.nodes:
        return
    groups = simulation.groups.values() if context.has_cluster_autoscaler else ()
    if unseen := [group.name for group in groups if group.template is None and group.managed]:
        how = f"{context.wording.provider.template_source}, or let Whyscale watch until the group has had a node"
        yield EvidenceGap(GapCode.TEMPLATES, f"No template for {names(unseen)}, with no node to copy. {how}")
    if unmatched := [group.name for group in groups if len(group.nodes) < group.ready]:
        text = f"The nodes of {names(unmatched)} could not be told from the others. Name their label with --group-label"
        yield EvidenceGap(GapCode.GROUP_LABEL, text)
    elif (
        context.has_cluster_autoscaler
        and not groups
        and not all(node.is_karpenter or special_kind(node) for node in simulation.ungrouped)
    ):
        text = "No node has a label that names its group. Name the label that does with --group-label"
        yield EvidenceGap(GapCode.GROUP_LABEL, text)
    if context.karpenter is None and any(node.is_karpenter for node in simulation.ungrouped):
        text = "Karpenter provides some nodes, but its NodePools were not read"
        yield EvidenceGap(GapCode.KARPENTER, text, "kubectl get nodepools,nodeclaims,ec2nodeclasses -o json")
    if not claims_were_read(cluster) and any(claim_names(pod.pod_template) for pod in cluster.unbound_pods):
        text = "No volume claims were read, so volumes are left out of the re-run"
        yield EvidenceGap(GapCode.VOLUMES, text, "kubectl get pvc,pv,sc -A -o json")
    if cluster.unbound_pods and not context.sees_all_pods:
        text = "The running pods were not read, so DaemonSets and room on nodes are unknown"
        yield EvidenceGap(GapCode.RUNNING_PODS, text, "kubectl get pods -A -o json")
