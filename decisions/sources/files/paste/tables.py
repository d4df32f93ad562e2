"""Rows of `kubectl get` and `kubectl top`. Each is known by its own form, since headers are often cut off."""

import re
from collections.abc import Callable

from decisions.cluster import names
from decisions.cluster.controllers import BudgetStatus, PodDisruptionBudget
from decisions.cluster.events import Event, Subject
from decisions.cluster.nodes import Node, NodeSpec, NodeStatus, NodeSystem
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.process import ContainerState, ContainerStatus, Process, StateDetail
from decisions.cluster.storage import PersistentVolumeClaim, Phase
from decisions.cluster.wire import Condition, Metadata
from decisions.providers.instance_names import INSTANCE_TYPE, ZONE
from decisions.sources.files.partial_objects import AgedEvent
from decisions.sources.files.paste.draft import Draft

Row = re.Match[str]

_NAME = r"(?:[a-z.]+/)?(?P<name>[a-z0-9][\w.*-]{0,252})"
_NAMED = rf"\s*(?:(?P<namespace>[a-z0-9-]{{1,63}})\s+)?{_NAME}\s+"
_HEADER = re.compile(r"\s*(?:NAMESPACE|NAME|LAST ?SEEN)(?:\s+[A-Z][\w()%/.-]*){1,30}|[\s|+=:-]{3,300}")
_NODE_AND_IP = re.compile(r"\s(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]*:[0-9a-f:]+|<none>)\s+(\S+)(?:\s+(\S+))?")
_LABEL = re.compile(r"(?<![^\s,])([\w./-]+)=([\w.-]*)")
_PHASES = {
    **dict.fromkeys(("Pending", "SchedulingGated"), "Pending"),
    **dict.fromkeys(("Completed", "Succeeded"), "Succeeded"),
    **dict.fromkeys(("Evicted", "Failed"), "Failed"),
}
_NO_IMAGE = ("ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName")
_NOT_THE_AUTOSCALER = re.compile(r"operator|vertical|proportional|dns|konnectivity|overprovision|calico")
_LONGEST_ROW = 5000


def read_table_row(draft: Draft, start: int) -> int:
    line = draft.lines[start][:_LONGEST_ROW]
    if _HEADER.fullmatch(line):
        return 1
    for form, add in _ROWS:
        if row := form.match(line):
            add(draft, row)
            return 1
    return 0


def is_autoscaler(pod_name: str) -> bool:
    return "cluster-autoscaler" in pod_name and not _NOT_THE_AUTOSCALER.search(pod_name)


def _namespace(draft: Draft, row: Row) -> str:
    return row["namespace"] or draft.context.namespace


def _pod(draft: Draft, row: Row) -> None:
    status, name = row["status"], row["name"]
    wide = _NODE_AND_IP.search(row.string, row.end())
    node, nominated = ((word or "").replace("<none>", "") for word in (wide.groups() if wide else ("", "")))
    gated = Condition("PodScheduled", "False", status) if status == "SchedulingGated" else None
    process = None
    if is_autoscaler(name):
        state = (
            ContainerState(running=StateDetail()) if status == "Running" else ContainerState(None, StateDetail(status))
        )
        process = Process(status=ContainerStatus("", row["ready"] != "0", int(row["restarts"]), state))
    pod_template, phase = PodTemplate(_namespace(draft, row)), _PHASES.get(status, "Running")
    pod = Pod(
        name, pod_template, node_name=node, phase=phase, scheduled=gated, nominated_node=nominated, process=process
    )
    draft.collector.partial_objects.pods.append(pod)
    if status.endswith(_NO_IMAGE):
        # The status stands for the kubelet's event.
        event = Event(
            involved_object=Subject("Pod", pod_template.namespace, name),
            reason="Failed",
            message=" ".join(row.string.split()),
        )
        draft.collector.partial_objects.events.append(AgedEvent(event, None, None))


def _node(draft: Draft, row: Row) -> None:
    fields, rest = row.groupdict(), row.string[row.end("name") :]
    labels = dict(_LABEL.findall(rest))
    for key, form in ((names.ZONE, ZONE), (names.INSTANCE_TYPE, INSTANCE_TYPE)):
        if value := next((word for word in rest.split() if form.fullmatch(word)), None):
            labels.setdefault(key, value)
    status = fields.get("status") or ""
    ready = (Condition("Ready", str(status.startswith("Ready"))),) if status else ()
    spec = NodeSpec(unschedulable="SchedulingDisabled" in status)
    system = NodeSystem(fields.get("version") or "")
    draft.collector.partial_objects.nodes.append(
        Node(Metadata(row["name"], labels=labels), spec, NodeStatus(conditions=ready, node_info=system))
    )


def _deployment(draft: Draft, row: Row) -> None:
    if is_autoscaler(row["name"]) and row["wanted"] == "0":
        draft.collector.partial_objects.is_scaled_to_zero = True


def _daemonset(draft: Draft, row: Row) -> None:
    draft.collector.partial_objects.daemonsets.append(row["name"])


def _budget(draft: Draft, row: Row) -> None:
    budget = PodDisruptionBudget(
        Metadata(row["name"], _namespace(draft, row)), status=BudgetStatus(int(row["allowed"]))
    )
    draft.collector.partial_objects.budgets.append(budget)


def _claim(draft: Draft, row: Row) -> None:
    if row["phase"] != "Bound":
        claim = PersistentVolumeClaim(Metadata(row["name"], _namespace(draft, row)), status=Phase(row["phase"]))
        draft.collector.partial_objects.objects.append(claim)


_ROWS: tuple[tuple[re.Pattern[str], Callable[[Draft, Row], None]], ...] = (
    (re.compile(_NAMED + r"(?P<ready>\d{1,3})/\d{1,3}\s+(?P<status>[A-Z][\w:/]+)\s+(?P<restarts>\d{1,9})\b"), _pod),
    (
        re.compile(rf"\s*{_NAME}\s+(?P<status>(?:Not)?Ready\S*|Unknown)\s+(?:\S+\s+)?\d\w+\s+(?P<version>v\d\S+)"),
        _node,
    ),
    (re.compile(rf"\s*{_NAME}\s+\d+m\s+\d+%\s+\d+[KMG]i\s+\d+%$"), _node),
    (re.compile(rf"\s*{_NAME}\s+(?:[\w.-]+\s+){{0,2}}(?:{ZONE.pattern})(?:\s+[\w.-]+){{0,2}}$(?<=.{{22}})"), _node),
    (re.compile(_NAMED + r"\d{1,6}/(?P<wanted>\d{1,6})\s+\d+\s+\d+\s+\d\w+"), _deployment),
    (re.compile(_NAMED + r"(?:\d{1,6}\s+){5}(?:<none>|\S+=\S*)\s"), _daemonset),
    (re.compile(_NAMED + r"(?:N/A\s+\d+%?|\d+%?\s+N/A)\s+(?P<allowed>\d{1,6})\s"), _budget),
    (re.compile(_NAMED + r"(?P<phase>Bound(?=\s+\S+\s+\d+[MGT]i)|Pending|Lost)\s+(?:\S+\s+){1,6}\d\w+$"), _claim),
)
