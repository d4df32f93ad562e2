"""The rules: the defaults, which are also the conditions that any rule can use, and those of the user."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from decisions.alerts.signals import GROUP_FAULTS, HALT_KEYS, ClusterSignals, Signal
from decisions.cluster.errors import InputError
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import needs_action
from decisions.diagnosis.verdict import Record
from decisions.models import StoredRule
from decisions.models.alerts import Origin, Severity
from decisions.queries.times import UNITS, parse_seconds

log = logging.getLogger(__name__)
FILTERS = ("clusters", "namespaces", "groups", "causes")
RISK_FOUND = "risk-found"
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,62}")
LONGEST_SECONDS = 30 * 86400
_MOST_PATTERNS, _LONGEST_PATTERN = 100, 253


class Rule(Record, frozen=True, kw_only=True):
    name: str
    when: str
    """The condition: the name of a default rule."""
    enabled: bool = True
    severity: Severity = "ticket"
    after: int = 0
    """Seconds for which it must hold."""
    clear_after: int = 120
    percent: int = 90
    """For `group-near-max`: the target's share of the maximum, or a NodePool's usage of a limit."""
    page_if_possible: bool = False
    clusters: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    """Empty for every channel that takes its severity."""

    def matching(self, current: ClusterSignals) -> list[Signal]:
        if not (self.enabled and admits(self.clusters, current.name)):
            return []
        return [signal for signal in CONDITIONS[self.when].signals(current) if self._admits(signal)]

    def _admits(self, signal: Signal) -> bool:
        return (
            (
                signal.cause is None
                or signal.risk is not None
                or needs_action(signal.cause)
                or signal.cause in self.causes
            )
            and (signal.percent is None or signal.percent >= self.percent)
            and admits(self.namespaces, signal.namespace)
            and admits(self.groups, *signal.groups)
            and admits(self.causes, signal.cause or "")
        )

    def severity_of(self, signal: Signal) -> Severity:
        if signal.risk or signal.is_placeholder or (signal.is_in_doubt and not self.page_if_possible):
            return "ticket"
        return self.severity


class RuleMatch(NamedTuple):
    rule: Rule
    signal: Signal
    severity: Severity


def matches_by_key(rules: Iterable[Rule], current: ClusterSignals) -> dict[str, list[RuleMatch]]:
    matches: dict[str, list[RuleMatch]] = {}
    for rule in rules:
        for signal in rule.matching(current):
            matches.setdefault(signal.key, []).append(RuleMatch(rule, signal, rule.severity_of(signal)))
    return matches


def admits(patterns: Sequence[str], *names: str) -> bool:
    """Patterns are globs, and `!` excludes. With no name at all, only a list with no inclusion admits."""
    wanted = [pattern for pattern in patterns if pattern[0] != "!"]
    unwanted = [pattern[1:] for pattern in patterns if pattern[0] == "!"]

    def hit(globs: list[str]) -> bool:
        return any(fnmatchcase(name, glob) for name in names if name for glob in globs)

    return (not wanted or hit(wanted)) and not hit(unwanted)


@dataclass(frozen=True)
class Condition:
    meaning: str
    signals: Callable[[ClusterSignals], Iterable[Signal]]
    default: Rule


CONDITIONS: dict[str, Condition] = {}


def _declare(name: str, meaning: str, signals: Callable[[ClusterSignals], Iterable[Signal]], **defaults: Any) -> None:
    CONDITIONS[name] = Condition(meaning, signals, Rule(name=name, when=name, **defaults))


def _blocked(current: ClusterSignals) -> list[Signal]:
    return [signal for signal in current.workloads if signal.is_blocked]


def _findings(causes: set[Cause]) -> Callable[[ClusterSignals], list[Signal]]:
    return lambda current: [
        signal for signal in current.findings if signal.cause in causes and signal.key not in HALT_KEYS
    ]


_KARPENTERS = {Cause.CONSOLIDATION_CHURN, Cause.FORCED_DISRUPTION, Cause.MASS_DRIFT, Cause.CAPACITY_FALLBACK}
_OTHERS = set(Cause) - GROUP_FAULTS - {Cause.OVER_PROVISIONING, Cause.ZONE_IMBALANCE}
_declare("workload-blocked", "Pods are pending, and waiting will not help", _blocked, severity="page", after=120)
_declare("workload-stuck", "Pods are pending", lambda current: current.workloads, severity="page", after=600)
_declare(
    "autoscaler-down", "The autoscaler is down, failing or halted", ClusterSignals.halts, severity="page", after=180
)
_declare(
    "collection-failing",
    "Whyscale cannot collect a cluster",
    ClusterSignals.collection_failures,
    severity="page",
    after=300,
)
_declare("scale-up-failed", "A scale-up failed or timed out", ClusterSignals.failed_scale_ups)
_declare("over-provisioning", "A scale-up bought far more nodes than needed", _findings({Cause.OVER_PROVISIONING}))
_declare(
    "group-near-max",
    "A group or NodePool is near or at its limit",
    ClusterSignals.full_groups,
    after=900,
    clear_after=900,
)
_declare("zone-imbalance", "Zones are out of balance", _findings({Cause.ZONE_IMBALANCE}), after=3600, clear_after=900)
_declare(
    "karpenter-findings",
    "Karpenter churns, forces pods out, replaces many nodes or pays more",
    _findings(_KARPENTERS),
    clear_after=900,
)
# It waits for a second check, so that a passing state, such as a node upgrade, opens no ticket.
_declare(RISK_FOUND, "A check found a risk that is not accepted", lambda current: current.risks, after=360)
_declare("other-findings", "Any other finding", _findings(_OTHERS), after=900, enabled=False)


class RuleSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A rule as the user writes it. What is left out comes from its condition's default rule."""

    name: str
    when: str | None = None
    enabled: bool | None = None
    severity: str | None = None
    after: int | str | None = None
    clear_after: int | str | None = None
    percent: int | None = None
    page_if_possible: bool | None = None
    clusters: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()


def make_rule(spec: RuleSpec) -> Rule:
    check_name(spec.name, "rule")
    when = spec.when or spec.name
    if when not in CONDITIONS:
        raise InputError(f"Rule {spec.name} needs `when`, which is one of {', '.join(CONDITIONS)}.")
    if spec.name in CONDITIONS and when != spec.name:
        raise InputError(f"Rule {spec.name} is a default rule, and keeps its condition. Choose another name.")
    if spec.severity not in (None, "page", "ticket"):
        raise InputError(f"Rule {spec.name} needs a severity of page or ticket.")
    if when == RISK_FOUND and spec.severity == "page":
        raise InputError(f"Rule {spec.name} cannot page: a risk is always a ticket, since no pod is stuck yet.")
    if spec.percent is not None and not 1 <= spec.percent <= 100:
        raise InputError(f"Rule {spec.name} needs a percent from 1 to 100.")
    given = {name: value for name, value in asdict(spec).items() if value is not None} | {"when": when}
    for name in FILTERS:
        check_patterns(name, given[name])
    for name in given.keys() & {"after", "clear_after"}:
        given[name] = seconds_in(given[name])
    return replace(CONDITIONS[when].default, **{"enabled": True} | given)


def check_name(name: str, what: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"A {what}'s name is up to 63 lower-case letters, digits and hyphens, such as team-shop.")


def check_patterns(field: str, patterns: Sequence[str]) -> None:
    if len(patterns) > _MOST_PATTERNS:
        raise InputError(f"A filter takes at most {_MOST_PATTERNS} entries, and {field} has {len(patterns):,}.")
    for glob in (pattern.removeprefix("!") for pattern in patterns):
        if not (0 < len(glob) <= _LONGEST_PATTERN and glob.isprintable()) or " " in glob or "," in glob:
            raise InputError(f"Each entry of {field} is one name or pattern, such as shop, shop-* or !dev.")
        if field.startswith("cause") and not any(fnmatchcase(cause, glob) for cause in Cause):
            raise InputError(f"{glob!r} is not a cause code. An example is max-size-reached.")


def seconds_in(duration: int | str) -> int:
    """A number with no unit is of seconds."""
    text = str(duration).strip()
    seconds = parse_seconds(text + "s" if text[-1:].isdigit() else text)
    if seconds is not None and seconds <= LONGEST_SECONDS:
        return seconds
    raise InputError(f"{str(duration)[:40]!r} is not a duration of up to 30 days, such as 90s, 10m or 1h30m.")


def as_duration(seconds: int) -> str:
    unit = next(name for name, size in UNITS.items() if seconds % size == 0) if seconds else "s"
    return f"{seconds // UNITS[unit]}{unit}"


class RuleInForce(NamedTuple):
    rule: Rule
    origin: Origin

    @property
    def read_only(self) -> bool:
        return self.origin == Origin.FILE


def rules_in_force() -> dict[str, RuleInForce]:
    """The file overrides the dashboard, which overrides the default."""
    rules = {name: RuleInForce(condition.default, Origin.DEFAULT) for name, condition in CONDITIONS.items()}
    for row in sorted(StoredRule.objects.all(), key=lambda row: (row.origin == Origin.FILE, row.name)):
        if rule := _usable(row.name, row.detail):
            rules[row.name] = RuleInForce(rule, Origin(row.origin))
    return rules


@lru_cache(maxsize=1024)
def _usable(name: str, detail: str) -> Rule | None:
    """A newer version may have stored it. The cache keeps the warning to one."""
    with suppress(msgspec.DecodeError):
        if (rule := msgspec.json.decode(detail, type=Rule)).when in CONDITIONS:
            return rule
    log.warning("Rule %s cannot be used by this version of Whyscale, and is left out.", name)
    return None
