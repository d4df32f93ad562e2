"""Narrows an Analysis to one namespace, pod or workload. The re-run still uses the whole cluster."""

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.cluster.state import ClusterState
from decisions.diagnosis.analysis import Analysis, Finding, Workload
from decisions.diagnosis.codes import Section
from decisions.diagnosis.cost_figures import Cost
from decisions.diagnosis.summary import incidents_of

_SHORT_NAMES = {"sts": "statefulset", "ds": "daemonset", "rs": "replicaset", "cj": "cronjob"}


class Selection(Struct, frozen=True):
    """An empty part selects everything."""

    namespace: str = ""
    pod: str = ""
    workload: str = ""
    """Each as `name`, as kubectl's `kind/name`, or as `namespace/name`, which is how the answer shows it."""

    def __str__(self) -> str:
        named = [f"{noun} {name}" for noun, name in (("pod", self.pod), ("workload", self.workload)) if name]
        return " in ".join([*named, f"namespace {self.namespace}"] if self.namespace else named)

    def holds(self, namespace: str, kind: str, workload: str, pod: str) -> bool:
        return (
            self.namespace in ("", namespace)
            and _names(self.pod, namespace, "Pod", pod)
            and _names(self.workload, namespace, kind, workload)
        )


def _names(text: str, namespace: str, kind: str, name: str) -> bool:
    before, _, wanted = text.rpartition("/")
    resource = before.lower().partition(".")[0]
    is_kind = f"{kind.lower()}s".startswith(_SHORT_NAMES.get(resource, resource))
    return wanted in ("", name) and (is_kind or before == namespace)


def narrow(analysis: Analysis, cluster: ClusterState, selection: Selection) -> Analysis:
    """Raises InputError for a name that the evidence lacks, so that a misspelling does not read as healthy."""
    workloads = tuple(filter(None, (_selected_part(workload, selection) for workload in analysis.workloads)))
    names = {f"{workload.namespace}/{workload.name}" for workload in workloads}
    pods = set()
    for pod in cluster.pods.values():
        kind, name = cluster.workload_of(pod.pod_template, pod.name)
        if selection.holds(pod.namespace, kind, name, pod.name):
            names.add(f"{pod.namespace}/{name}")
            pods.add(pod.key)
    if not names:
        raise InputError(f"the evidence has no pod that matches: {selection}")
    groups = {workload.nearest_group or "" for workload in workloads}
    subjects = names | groups | {workload.subject for workload in workloads}
    return replace(
        analysis,
        workloads=workloads,
        incidents=incidents_of(workloads),
        findings=tuple(finding for finding in analysis.findings if _concerns(finding, subjects)),
        scale_ups=tuple(scale_up for scale_up in analysis.scale_ups if names.intersection(scale_up.workloads)),
        scale_downs=(),
        nodes=tuple(node for node in analysis.nodes if node.pod in pods),
        blockers=(),
        cost=Cost(),
        workload_zones=tuple(one for one in analysis.workload_zones if f"{one.namespace}/{one.name}" in names),
    )


def _selected_part(workload: Workload, selection: Selection) -> Workload | None:
    identity = workload.namespace, workload.kind, workload.name
    if not any(selection.holds(*identity, pod) for pod in workload.pods or ("",)):
        return None
    name = selection.pod.rpartition("/")[2]
    if not name:
        return workload
    part = workload.with_pods({name})
    return replace(part, since=part.pending[0].since if part.pending else None)


def _concerns(finding: Finding, subjects: set[str]) -> bool:
    """A fault of the autoscaler or of a node group can strike any pod."""
    return finding.cause.section is not Section.FINDING or finding.subject in subjects
