"""The autoscaler's flags, with each version's defaults."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from decisions.cluster.process import without_script
from decisions.cluster.quantity import parse_number
from decisions.cluster.times import parse_duration
from decisions.cluster_autoscaler.versions import NEWEST, Change, Version

FlagValues = dict[str, tuple[str, ...]]

_SWITCHES_OFF = (
    *("frequent-loops-enabled", "enforce-node-group-min-size", "balance-similar-node-groups", "force-ds"),
    *("enable-dynamic-resource-allocation", "enable-provisioning-requests", "enable-proactive-scaleup"),
    *("capacity-buffer-pod-injection-enabled", "enable-csi-node-aware-scheduling", "scale-from-unschedulable"),
    *("salvo-scale-up", "fastpath-binpacking-enabled", "capacity-quotas-enabled", "scale-down-delay-type-local"),
    *("ignore-daemonsets-utilization", "ignore-mirror-pods-utilization", "cordon-node-before-terminating"),
    *("emit-per-nodegroup-metrics", "debugging-snapshot-enabled", "record-duplicated-events"),
)
_SWITCHES_ON = (
    *("scale-up-from-zero", "scale-down-enabled", "scale-down-unready-enabled", "skip-nodes-with-system-pods"),
    *("skip-nodes-with-local-storage", "skip-nodes-with-custom-controller-pods", "write-status-configmap"),
    "leader-elect",
)
_DEFAULTS = {
    **dict.fromkeys(_SWITCHES_OFF, "false"),
    **dict.fromkeys(_SWITCHES_ON, "true"),
    "v": "0",
    "address": ":8085",
    "namespace": "kube-system",
    "status-config-map-name": "cluster-autoscaler-status",
    "leader-elect-resource-name": "cluster-autoscaler",
    "scan-interval": "10s",
    "expander": "random",
    "expendable-pods-priority-cutoff": "-10",
    "new-pod-scale-up-delay": "0s",
    "max-nodes-total": "0",
    "cores-total": "0:320000",
    "memory-total": "0:6400000",
    "max-nodes-per-scaleup": "1000",
    "max-node-provision-time": "15m",
    "max-node-startup-time": "15m",
    "ok-total-unready-count": "3",
    "max-total-unready-percentage": "45",
    "memory-difference-ratio": "0.015",
    "max-allocatable-difference-ratio": "0.05",
    "max-free-difference-ratio": "0.05",
    "initial-node-group-backoff-duration": "5m",
    "max-node-group-backoff-duration": "30m",
    "node-group-backoff-reset-timeout": "3h",
    "scale-down-utilization-threshold": "0.5",
    "scale-down-gpu-utilization-threshold": "0.5",
    "scale-down-unneeded-time": "10m",
    "scale-down-unready-time": "20m",
    "scale-down-delay-after-add": "10m",
    "scale-down-delay-after-delete": "0s",
    "scale-down-delay-after-failure": "3m",
    "unremovable-node-recheck-timeout": "5m",
    "min-replica-count": "0",
    "blocking-system-pod-distruption-timeout": "1h",
    "max-empty-bulk-delete": "10",
    "max-scale-down-parallelism": "10",
    "max-drain-parallelism": "1",
}
_LATER_DEFAULTS = {
    "expander": (Change.LEAST_WASTE_BY_DEFAULT, "least-waste"),
    "cordon-node-before-terminating": (Change.CORDONS_BY_DEFAULT, "true"),
    "frequent-loops-enabled": (Change.FREQUENT_LOOPS_BY_DEFAULT, "true"),
    "enable-dynamic-resource-allocation": (Change.RESOURCE_CLAIMS_BY_DEFAULT, "true"),
}
_BOOLEANS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)
_FLAG = re.compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_RANGE = re.compile(r"(\d{1,15}):(\d{1,15})", re.ASCII)


class Flags:
    """Names have no dashes in front. A flag that is not set, or whose value cannot be read, has its default."""

    def __init__(
        self,
        values: Mapping[str, tuple[str, ...]] | None = None,
        version: Version = NEWEST,
        platform_defaults: Mapping[str, str] | None = None,
    ) -> None:
        self.platform_defaults = platform_defaults or {}
        self.known = values is not None
        """False when no flags were seen, so that every answer is an assumed default."""
        self.given: FlagValues = dict(values or {})
        self._version = version

    def changed(self, name: str, *values: str) -> "Flags":
        return Flags({**self.given, name: values}, self._version, self.platform_defaults)

    def for_version(self, version: Version) -> "Flags":
        return Flags(self.given if self.known else None, version, self.platform_defaults)

    def default(self, name: str) -> str:
        if name in self.platform_defaults:
            return self.platform_defaults[name]
        change, later = _LATER_DEFAULTS.get(name, (None, ""))
        return later if change and change.applies_to(self._version) else _DEFAULTS.get(name, "")

    def is_default(self, name: str) -> bool:
        """False for a flag whose default is not known here, unless its value is an empty one."""
        text, default = self.text(name), self.default(name)
        if not default:
            return text in ("", "0", "0s", "false")
        return text == default or (parse_duration(text) or text) == parse_duration(default)

    def values(self, name: str) -> tuple[str, ...]:
        """Every value of a flag that can be repeated."""
        return self.given.get(name, ())

    def text(self, name: str) -> str:
        return (self.values(name) or (self.default(name),))[-1]

    def items(self, name: str) -> tuple[str, ...]:
        """The parts of a comma-separated flag, such as `expander`."""
        return tuple(filter(None, map(str.strip, self.text(name).split(","))))

    def enabled(self, name: str) -> bool:
        return _BOOLEANS.get(self.text(name).lower(), self.default(name) == "true")

    def number(self, name: str) -> float:
        number = parse_number(self.text(name))
        return float(self.default(name)) if number is None else number

    def integer(self, name: str) -> int:
        return int(self.number(name))

    def duration(self, name: str) -> timedelta:
        duration = parse_duration(self.text(name))
        return (parse_duration(self.default(name)) or timedelta()) if duration is None else duration

    def bounds(self, name: str) -> tuple[int, int]:
        """The minimum and maximum of `cores-total`, or of `memory-total` in GiB."""
        low, high = (self.text(name) if _RANGE.fullmatch(self.text(name)) else self.default(name)).split(":")
        return int(low), int(high)

    def named_bounds(self, name: str) -> dict[str, tuple[int, int]]:
        """The minimum and maximum by group for `nodes`, and by GPU type for `gpu-total`."""
        found = {}
        for value in self.values(name):
            if match := _RANGE.match(value) if name == "nodes" else _RANGE.search(value, max(value.find(":"), 0)):
                rest = (value[: match.start()] + value[match.end() :]).strip(":")
                found[_group_in(rest) if name == "nodes" else rest] = int(match[1]), int(match[2])
        return found

    def nodes_with_maximum(self, group: str, maximum: int) -> str | None:
        """The group's --nodes flag with another maximum. None when no such flag sets its limits."""
        for value in self.values("nodes"):
            if (match := _RANGE.match(value)) and _group_in(value[match.end() + 1 :]) == group:
                return f"--nodes={match[1]}:{maximum}{value[match.end() :]}"
        return None

    @property
    def discovery_tags(self) -> list[dict[str, str]]:
        """The tags of each auto-discovery rule on AWS. An empty value matches any."""
        rules = [rule for rule in self.values("node-group-auto-discovery") if rule.startswith("asg:tag=")]
        tags = [[tag.partition("=") for tag in rule.removeprefix("asg:tag=").split(",") if tag] for rule in rules]
        return [{key: value for key, _, value in rule} for rule in tags]


def _group_in(rest: str) -> str:
    """From what follows the limits in --nodes. Hetzner puts the server type and the location before the name."""
    return rest.rpartition(":")[2] if re.fullmatch(r"\w+:[\w-]+:[^:/]+", rest) else rest


def threshold_flag(is_gpu: bool) -> str:
    return "scale-down-gpu-utilization-threshold" if is_gpu else "scale-down-utilization-threshold"


def parse_command(words: Sequence[str]) -> FlagValues:
    """From a container's command and arguments, which may be one string for a shell."""
    words = without_script(words)
    found: FlagValues = {}
    for word, following in zip(words, [*words[1:], "--"], strict=False):
        match = _FLAG.fullmatch(word.strip())
        if match is None:
            continue
        name, value = match[1].replace("_", "-"), match[2]
        if value is None:
            is_switch = _DEFAULTS.get(name) in ("true", "false") or following == "--" or _FLAG.fullmatch(following)
            value = "true" if is_switch else following
        found[name] = (*found.get(name, ()), value)
    return found


def parse_logged(lines: Iterable[tuple[str, str]]) -> FlagValues:
    """From the names and values of the log's FLAG lines, leaving out those that are empty."""
    found = {}
    for name, value in lines:
        values = tuple(value[1:-1].split()) if value.startswith("[") and value.endswith("]") else (value,)
        if any(values):
            found[name.replace("_", "-")] = values
    return found
