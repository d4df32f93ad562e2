"""Node groups from fragments of eksctl, kOps, Terraform, Cluster API and the clouds' command lines."""

import re
from collections.abc import Sequence

from decisions.cluster.cloud import CloudGroup
from decisions.providers.instance_names import INSTANCE_TYPE, ZONE
from decisions.sources.files.partial_objects import PartialObjects
from decisions.sources.files.paste.entries import Entry

_SIZES = {
    **dict.fromkeys(("minsize", "mincount", "minnodecount", "mincapacity", "asgminsize", "minnodes"), "min"),
    **dict.fromkeys(("maxsize", "maxcount", "maxnodecount", "maxcapacity", "asgmaxsize", "maxnodes"), "max"),
    **dict.fromkeys(("desiredcapacity", "desiredsize", "nodecount", "asgdesiredcapacity"), "target"),
    "clusterapiautoscalernodegroupminsize": "min",
    "clusterapiautoscalernodegroupmaxsize": "max",
}
_NAMES = ("name", "autoscalinggroupname", "nodegroupname", "resource", "resourceid")
_TYPES = ("instancetype", "instancetypes", "machinetype", "vmsize", "overrideinstancetypes")
_ZONES = ("availabilityzones", "zones", "subnets", "locations", "nodelocations")
_LABELS = ("labels", "nodelabels", "k8slabels")
_SWITCHES = ("enableautoscaling", "autoscalingenabled")
_LISTS_OF_GROUPS = ("nodegroups", "managednodegroups", "eksmanagednodegroups", "selfmanagednodegroups")
_TELLING = frozenset({*_SIZES, *_TYPES, *_SWITCHES, "availabilityzones", "weightedcapacity", "nodelabels"})
_SECTIONS = frozenset({*_TYPES, *_ZONES, *_LABELS, "tags", "taints", "subnetids"})
_TAG = re.compile(r"k8s\.io[/_]cluster-autoscaler[/_]|capacity\.cluster-autoscaler\.kubernetes\.io/")
_KUBELET_LABELS = re.compile(r"--node-labels[= ]['\"]?([\w./=,-]+)")
_NUMBER = re.compile(r"\d{1,9}", re.ASCII)
_NOT_A_LABEL = re.compile(r"[a-z]+[A-Z_]\w*|tags|taints|iam|ssh")


class _Builder:
    def __init__(self, name: str) -> None:
        self.groups = [CloudGroup(name)]
        self._section, self._indent = "", 0
        self._name_indent: int | None = None
        self._tag = ""
        self._is_keyed = False
        """Whether the groups are the keys of a map, as in Terraform's EKS module."""

    def take(self, entry: Entry) -> None:
        key = _plain_key(entry.key)
        if not entry.key:
            self._take_value(self._section, entry.value)
        elif self._is_label(entry):
            self.groups[-1].labels[entry.key] = entry.value
        elif _TAG.match(entry.key):
            self.groups[-1].tags[entry.key] = entry.value
        elif entry.value:
            self._section = ""
            self._take_field(key, entry)
        else:
            is_sibling = self._is_keyed and entry.indent == self._name_indent and (entry.indent or key not in _SECTIONS)
            if self._section in _LISTS_OF_GROUPS or is_sibling:
                self._take_name(entry.key, entry.indent, keyed=True)
            self._section, self._indent = key, entry.indent

    def _is_label(self, entry: Entry) -> bool:
        if self._section not in _LABELS or not entry.value or (entry.starts_item and entry.key == "name"):
            return False
        return entry.indent > self._indent or not (entry.indent or _NOT_A_LABEL.fullmatch(entry.key))

    def _take_field(self, key: str, entry: Entry) -> None:
        group, value = self.groups[-1], entry.value
        if key in _NAMES:
            self._take_name(value, entry.indent, keyed=False)
        elif key in _SIZES and _NUMBER.fullmatch(value):
            if getattr(group, _SIZES[key]) is not None:
                self.groups.append(group := CloudGroup())
            setattr(group, _SIZES[key], int(value))
        elif key in _SWITCHES:
            group.autoscaled = value.lower() == "true"
        elif key == "key":
            self._tag = value
        elif key == "value" and _TAG.match(self._tag):
            group.tags[self._tag] = value
        else:
            self._take_value(key, value)

    def _take_value(self, key: str, value: str) -> None:
        group = self.groups[-1]
        if key in _TYPES and INSTANCE_TYPE.fullmatch(value):
            group.instance_types.append(value)
        elif key in _ZONES and (ZONE.fullmatch(value) or value in ("1", "2", "3")):
            group.zones.append(value)
        elif key == "weightedcapacity" and _NUMBER.fullmatch(value):
            group.weights.append(("", int(value)))
        for labels in _KUBELET_LABELS.findall(value):
            group.labels.update(label.partition("=")[::2] for label in labels.split(","))

    def _take_name(self, name: str, indent: int, keyed: bool) -> None:
        group = self.groups[-1]
        if name == group.name:
            return
        if group == CloudGroup(group.name) or not group.name:
            self._name_indent = None
        elif self._name_indent is not None and indent <= self._name_indent:
            self.groups.append(group := CloudGroup())
        else:
            return
        group.name, self._name_indent, self._is_keyed = name, indent, keyed


def read_group_fragment(entries: Sequence[Entry], name: str, partial_objects: PartialObjects) -> bool:
    """`name` is the group that the command above the fragment named."""
    keys = {_plain_key(entry.key) for entry in entries}
    has_tags = any(
        _TAG.match(entry.key) or (entry.key.lower() == "key" and _TAG.match(entry.value)) for entry in entries
    )
    if "cloudprovidertarget" in keys or (keys.isdisjoint(_TELLING) and not has_tags):
        return False
    builder = _Builder(name)
    for entry in entries:
        builder.take(entry)
    partial_objects.groups += [group for group in builder.groups if group != CloudGroup(group.name)]
    return True


def _plain_key(key: str) -> str:
    return key.rpartition("/")[2].replace("_", "").replace("-", "").lower()
