"""Facts that may stand anywhere in a line: flags, versions, the region, tags and the cloud's own messages."""

import re

from decisions.cluster.cloud import CloudGroup
from decisions.cluster_autoscaler.flags import Flags
from decisions.providers.aws.replies import Activity
from decisions.sources.files.partial_objects import PartialObjects
from decisions.sources.files.paste.draft import Draft
from decisions.sources.files.paste.lines import is_prose
from decisions.sources.files.paste.records import whole_message

_FLAG = re.compile(r"""(?<![\w-])--([a-z][a-z-]{0,60})(?:=(["']?)([^\s"'`]*))?""")
_SETTING = re.compile(r"""[\s"'-]*([a-z][A-Za-z_-]{5,60})["']?\s*[:=]\s*["']?([\w.:,-]+)["',]*""")
_FLAGS_WITHOUT_DEFAULT = frozenset(
    {
        *("cloud-provider", "nodes", "node-group-auto-discovery", "balancing-ignore-label", "balancing-label"),
        *("gpu-total", "ignore-taint", "startup-taint", "status-taint", "bypassed-scheduler-names"),
    }
)
_OF_ANY_PROGRAM = ("namespace", "address", "leader-elect")
_VERSION = r"v?(1\.\d{1,2}(?:\.\d{1,2})?)(?![\d.]*\d)"
_AUTOSCALER_VERSION = re.compile(
    rf"(?:autoscaler|\bCA|component version)(?:[\s:(]{{1,4}}(?:version|image|is)){{0,2}}[\s:(]{{1,4}}{_VERSION}", re.I
)
_SERVER_VERSION = re.compile(rf"(?:Server Version:.{{0,80}}?|\b(?:EKS|AKS|GKE|Kubernetes|k8s)[ :]{{1,2}}){_VERSION}")
_REGION = re.compile(
    r"""(?:AWS_(?:DEFAULT_)?REGION|awsRegion)["']?(?:\s*[:=]\s*|\s+value:\s*)["']?([a-z]{2}-[a-z-]+-\d)"""
)
_TAG_ROW = re.compile(r"""(?<![\w/=,])(k8s\.io/cluster-autoscaler/[\w./-]+)["']?[\s:=|]*["']?([\w.:-]*)""")
_OTHER_TAG_ROW = re.compile(r"[\w.:/-]+\t[^\t]*|[\w.-]+/[\w./-]+\s+\S+")
_LAUNCH_FAILED = re.compile(r"Status Reason: |Launching EC2 instance failed|Could not launch [\w-]+ Instances")
_TERMINATED = re.compile(r"(?:an instance was|instances were) (?:taken out of service|launched to balance)")
_METRIC = re.compile(r"(?:# (?:HELP|TYPE) )?(?:cluster_autoscaler|go|process)_\w+[{ ]")
_LONGEST = 5000


def note_settings(draft: Draft, place: int) -> bool:
    """Whether the line holds nothing else."""
    line, partial_objects = draft.lines[place][:_LONGEST], draft.collector.partial_objects
    following = draft.lines[place + 1][:200] if place + 1 < len(draft.lines) else ""
    region = _REGION.search(f"{line} {following}") if "REGION" in line.upper() else None
    if region:
        partial_objects.region = region[1]
    own, server = _AUTOSCALER_VERSION.findall(line), _SERVER_VERSION.findall(line)
    partial_objects.versions.update(own)
    partial_objects.server_versions.update(server)
    return (_note_flags(line, partial_objects) or bool(region or own or server)) and not is_prose(line)


def _note_flags(line: str, partial_objects: PartialObjects) -> bool:
    flags = [(name, value.rstrip(".,)]") or "true") for name, _, value in _FLAG.findall(line) if _is_flag(name)]
    # Helm's values and AKS's profile name the same flags, in their own letter case.
    if not flags and (setting := _SETTING.fullmatch(line[:200])):
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|_", "-", setting[1]).lower()
        flags = [(name, setting[2].rstrip(","))] if _is_flag(name) else []
    partial_objects.flags += [f"--{name}={value}" for name, value in flags]
    return bool(flags)


def _is_flag(name: str) -> bool:
    return name not in _OF_ANY_PROGRAM and (name in _FLAGS_WITHOUT_DEFAULT or bool(Flags().default(name)))


def read_tag_row(draft: Draft, start: int) -> int:
    line = draft.lines[start][:_LONGEST]
    tag = None if start < draft.understood_until or "asg:tag" in line or is_prose(line) else _TAG_ROW.search(line)
    if tag is None:
        return 1 if draft.context.group and _OTHER_TAG_ROW.fullmatch(line) else 0
    groups = draft.collector.partial_objects.groups
    if not groups or groups[-1].name != draft.context.group:
        groups.append(CloudGroup(draft.context.group))
    groups[-1].tags[tag[1]] = tag[2]
    return 1


def read_activity(draft: Draft, start: int) -> int:
    """A scaling activity, from the console or from cut output."""
    failed = _LAUNCH_FAILED.search(draft.lines[start])
    if not (failed or _TERMINATED.search(draft.lines[start])):
        return 0
    text, end = (draft.lines[start], start + 1) if start < draft.tried_until else whole_message(draft, start)
    text, group = " ".join(text.split()), draft.context.group
    if failed:
        activity = Activity(group=group, status_code="Failed", status_message=text.rpartition("Status Reason: ")[2])
    else:
        activity = Activity(group=group, status_code="Successful", description="Terminating EC2 instance", cause=text)
    draft.collector.partial_objects.activities.append(activity)
    return end - start


def read_metric(draft: Draft, start: int) -> int:
    line = draft.lines[start].lstrip()
    if not _METRIC.match(line):
        return 0
    draft.metrics.append(line)
    return 1
