"""The status ConfigMap: text up to 1.29, YAML from 1.30.

Both are read as a stream of known keys, which also reads a fragment, or a paste that has lost its indentation.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.state import ClusterState
from decisions.cluster.times import newest, parse_time

_UPDATED = "cluster-autoscaler.kubernetes.io/last-updated"
_KEY = re.compile(r"^[ \t]*(- +)?([A-Za-z][A-Za-z-]{1,30}):(?=\s|$)", re.MULTILINE)
_HEADING = re.compile(r"Cluster-autoscaler status at ([^\n]*)")
_TEXT_COUNT = re.compile(r"\b([a-zA-Z]{1,30})=(\d{1,9})\b", re.ASCII)
_NUMBER = re.compile(r"\d{1,9}\b", re.ASCII)
_WORD = re.compile(r"[A-Za-z]+")
_CONDITIONS = {"health": "health", "scaleup": "scale_up", "scaledown": "scale_down"}
_STATES = {"Healthy", "Unhealthy", "InProgress", "NoActivity", "Backoff", "Needed", "NotNeeded"}
_STATES |= {"CandidatesPresent", "NoCandidates"}
_COUNTS = {
    "ready": "ready",
    "unready": "unready",
    "resourceunready": "resource_unready",
    "notstarted": "not_started",
    "beingdeleted": "being_deleted",
    "registered": "registered",
    "unregistered": "unregistered",
    "longunregistered": "long_unregistered",
    "cloudprovidertarget": "target",
    "minsize": "min",
    "maxsize": "max",
    "candidates": "candidates",
}
_YAML_COUNTS = ("ready", "unready", "not_started", "registered", "unregistered", "long_unregistered")
_KEYS = frozenset(
    {
        *_CONDITIONS,
        *_COUNTS,
        *("time", "autoscalerstatus", "message", "cluster-wide", "clusterwide", "nodegroups", "name", "status"),
        *("nodecounts", "total", "suspended", "backoffinfo", "errorcode", "errormessage"),
        *("lastprobetime", "lasttransitiontime"),
    }
)


class GroupStatus(Struct, frozen=True, kw_only=True):
    """One group, or with no name the whole cluster. None is what the text does not say."""

    name: str = ""
    health: str | None = None
    """Healthy or Unhealthy."""
    scale_up: str | None = None
    """InProgress, Unhealthy, Backoff or NoActivity: the first that applies, so InProgress can hide a backoff."""
    scale_down: str | None = None
    health_since: datetime | None = None
    scale_up_since: datetime | None = None
    scale_down_since: datetime | None = None
    ready: int | None = None
    unready: int | None = None
    resource_unready: int | None = None
    not_started: int | None = None
    being_deleted: int | None = None
    registered: int | None = None
    unregistered: int | None = None
    long_unregistered: int | None = None
    target: int | None = None
    min: int | None = None
    max: int | None = None
    candidates: int | None = None
    error_code: str | None = None
    error_message: str | None = None


class Status(Struct, frozen=True, kw_only=True):
    at: datetime | None = None
    initializing: bool = False
    message: str | None = None
    cluster: GroupStatus | None = None
    groups: dict[str, GroupStatus] = {}
    unnamed: GroupStatus | None = None
    """A part of one group's section, pasted without the name."""
    whole: bool = False
    """It runs from its heading to the end of a section, so a group that it does not list is not managed."""


def find_status(cluster: ClusterState, namespace: str | None = None) -> Status | None:
    """The newest status, preferring those in the autoscaler's namespace."""
    configs = [config for config in cluster.config_maps if config.data.status]
    found = []
    for config in [config for config in configs if config.namespace == namespace] or configs:
        if status := read_status(config.data.status or ""):
            found.append(replace(status, at=status.at or parse_time(config.metadata.annotations.get(_UPDATED, ""))))
    latest = newest(*(status.at for status in found))
    return next((status for status in found if status.at == latest), None)


def read_status(text: str) -> Status | None:
    """None when the text holds nothing of a status."""
    reader = _Reader()
    for starts_item, key, value in _entries(text):
        reader.take(starts_item, key, value)
    heading = _HEADING.search(text)
    sections = [GroupStatus(**fields) for fields in reader.sections if fields.keys() - {"name"}]
    groups = {section.name: section for section in sections if section.name}
    has_error = "error_code" in reader.cluster or "error_message" in reader.cluster
    is_of_a_group = "target" in reader.cluster or (has_error and "health" not in reader.cluster)
    cluster = GroupStatus(**reader.cluster) if reader.cluster and not is_of_a_group else None
    unnamed = GroupStatus(**reader.cluster) if is_of_a_group else next((one for one in sections if not one.name), None)
    if unnamed and (unnamed.error_code or unnamed.error_message) and not unnamed.scale_up:
        # Only a group in backoff has an error.
        unnamed = replace(unnamed, scale_up="Backoff")
    initializing = reader.top.get("autoscalerstatus") == "Initializing" or bool(heading and "\nInitializing" in text)
    if not (groups or cluster or unnamed or initializing or "autoscalerstatus" in reader.top):
        return None
    written = parse_time(heading[1] if heading else reader.top.get("time", ""))
    last = sections[-1] if sections else cluster
    ends_well = last is not None and bool(last.scale_up and last.scale_down) and bool(groups) == reader.in_groups
    return Status(
        at=written or reader.probed,
        initializing=initializing,
        message=reader.top.get("message") or None,
        cluster=cluster,
        groups=groups,
        unnamed=None if groups else unnamed,
        whole=written is not None and cluster is not None and ends_well and not initializing,
    )


def _entries(text: str) -> Iterator[tuple[bool, str, str]]:
    matches = [match for match in _KEY.finditer(text) if match[2].lower() in _KEYS]
    for match, following in zip(matches, [*matches[1:], None], strict=False):
        value = text[match.end() : following.start() if following else None]
        key = match[2].lower()
        # Long messages are folded over several lines.
        value = " ".join(value.split()) if key == "errormessage" else value.partition("\n")[0].strip()
        yield bool(match[1]), key, _unquoted(value)


def _unquoted(value: str) -> str:
    if value.startswith("'"):
        return value[1:].removesuffix("'").replace("''", "'")
    if value.startswith('"'):
        return value[1:].removesuffix('"').replace("\\ ", "").replace('\\"', '"').replace("\\n", " ").replace("\\t", "")
    return value.removeprefix("|-").removeprefix("|").lstrip()


class _Reader:
    def __init__(self) -> None:
        self.top: dict[str, str] = {}
        self.cluster: dict[str, Any] = {}
        self.sections: list[dict[str, Any]] = []
        self.probed: datetime | None = None
        self.in_groups = False
        self._fields = self.cluster
        self._condition = "health"
        self._total = "registered"

    def take(self, starts_item: bool, key: str, value: str) -> None:
        if starts_item or (key == "name" and ("name" in self._fields or self._fields is self.cluster)):
            self._fields = {}
            self.sections.append(self._fields)
        if key in ("time", "autoscalerstatus", "message"):
            self.top[key] = value
        elif key in ("cluster-wide", "clusterwide"):
            self._fields = self.cluster
        elif key == "nodegroups":
            self.in_groups = value not in ("[]", "null")
        elif key == "name":
            self._fields["name"] = value
        elif key in _CONDITIONS or key == "status":
            self._take_condition(key, value)
        else:
            self._take_detail(key, value)

    def _take_condition(self, key: str, value: str) -> None:
        self._condition = _CONDITIONS.get(key, self._condition)
        if (word := _WORD.match(value)) and word[0] in _STATES:
            self._fields[self._condition] = word[0]
        for name, count in _TEXT_COUNT.findall(value):
            if name.lower() in _COUNTS:
                self._fields[_COUNTS[name.lower()]] = int(count)

    def _take_detail(self, key: str, value: str) -> None:
        if key == "nodecounts":
            # YAML leaves out some counts that are zero.
            self._fields.update(dict.fromkeys(_YAML_COUNTS, 0))
        elif key == "lastprobetime":
            self.probed = newest(self.probed, parse_time(value))
        elif key == "lasttransitiontime":
            self._fields[f"{self._condition}_since"] = parse_time(value)
        elif key in ("errorcode", "errormessage"):
            self._fields[key.replace("error", "error_")] = value or None
        elif key in ("registered", "unready") and not value:
            self._total = key
        elif (number := _NUMBER.match(value)) and (key == "total" or key in _COUNTS):
            self._fields[_COUNTS.get(key, self._total)] = int(number[0])
