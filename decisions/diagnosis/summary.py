"""Decides for every output which verdicts need action, which share a root cause, and how fixes are shown.

It works on the records of an Analysis and on stored rows alike.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from decisions.cluster.grouping import grouped
from decisions.diagnosis.analysis import Incident, Workload
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause
from decisions.diagnosis.verdict import Fix

FIX_HEADINGS = {"now": "Fix now", "lasting": "Fix", "check": "Check"}
"""By `Fix.when`, the most urgent first."""


class Status(StrEnum):
    """The most urgent first."""

    STUCK = "stuck"
    NOT_AUTOSCALER = "not-autoscaler"
    """No new node would help. It raises no alert, but it does not end by itself."""
    EXPECTED = "expected"


class Entry(Protocol):
    """A workload or a finding."""

    @property
    def cause(self) -> str: ...
    @property
    def subject(self) -> str: ...


class WorkloadEntry(Entry, Protocol):
    @property
    def namespace(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...


_W = TypeVar("_W")
_F = TypeVar("_F")
_Workload = TypeVar("_Workload", bound=Entry)
_Finding = TypeVar("_Finding", bound=Entry)
_Named = TypeVar("_Named", bound=WorkloadEntry)


def status_of(cause: str) -> Status:
    if cause == Cause.NOT_UNSCHEDULABLE:
        return Status.NOT_AUTOSCALER
    return Status.EXPECTED if cause in EXPECTED_WAITS else Status.STUCK


def needs_action(cause: str) -> bool:
    return status_of(cause) is Status.STUCK


NO_ACTION_CAUSES = tuple(cause for cause in Cause if not needs_action(cause))
"""For database queries."""


class Entries(Struct, Generic[_W, _F], frozen=True):
    workloads: list[_W]
    findings: list[_F]


class Summary(Entries[_W, _F], frozen=True):
    """All the workloads and findings, the most urgent status first, and those of each status."""

    stuck: Entries[_W, _F]
    not_autoscaler: Entries[_W, _F]
    expected: Entries[_W, _F]


def summarise(workloads: Iterable[_Workload], findings: Iterable[_Finding]) -> Summary[_Workload, _Finding]:
    """Splits both by status, keeping their order. A finding with a workload's cause and subject is left out."""
    parts: dict[Status, Entries[_Workload, _Finding]] = {status: Entries([], []) for status in Status}
    explained = set()
    for workload in workloads:
        parts[status_of(workload.cause)].workloads.append(workload)
        explained.add((workload.cause, workload.subject))
    for finding in findings:
        if (finding.cause, finding.subject) not in explained:
            parts[status_of(finding.cause)].findings.append(finding)
    stuck, other, expected = parts.values()
    all_workloads = stuck.workloads + other.workloads + expected.workloads
    return Summary(all_workloads, stuck.findings + other.findings + expected.findings, stuck, other, expected)


def by_root_cause(workloads: Iterable[_Named], size: Callable[[_Named], float]) -> list[list[_Named]]:
    """Groups workloads by cause and subject: the most urgent status first, then the largest total size.

    With no subject, the cause is in the workload itself, so the workload is a group of its own.
    Expected waits have nothing to fix, and are grouped by cause alone.
    """
    groups = grouped(workloads, _root_cause)
    order = list(Status)
    return sorted(groups.values(), key=lambda group: (order.index(status_of(group[0].cause)), -sum(map(size, group))))


def most_urgent_first(workloads: Iterable[Workload]) -> tuple[Workload, ...]:
    return tuple(
        sorted(workloads, key=lambda one: (one.cause in EXPECTED_WAITS, -len(one.pods), one.namespace, one.name))
    )


def pod_count(workloads: Iterable[Workload]) -> int:
    """A workload whose pods the evidence does not name has at least one."""
    return sum(len(workload.pods) or 1 for workload in workloads)


def workloads_by_root_cause(workloads: Iterable[Workload]) -> list[list[Workload]]:
    """The most pods first, also within each root cause."""
    return by_root_cause(sorted(workloads, key=lambda one: -len(one.pods)), lambda one: pod_count([one]))


def incidents_of(workloads: Iterable[Workload]) -> tuple[Incident, ...]:
    return tuple(map(_incident, workloads_by_root_cause(workloads)))


def _incident(workloads: list[Workload]) -> Incident:
    first = workloads[0]
    is_shared = all(workload.subject == first.subject for workload in workloads)
    return Incident(
        cause=first.cause,
        subject=first.subject if is_shared else "",
        display_subject=first.display_subject if is_shared else "",
        status=status_of(first.cause),
        pods=pod_count(workloads),
        workloads=tuple(dict.fromkeys(f"{workload.namespace}/{workload.name}" for workload in workloads)),
    )


def _root_cause(workload: WorkloadEntry) -> tuple[str, ...]:
    if status_of(workload.cause) is Status.EXPECTED:
        return (workload.cause,)
    if workload.subject:
        return workload.cause, workload.subject
    return workload.cause, workload.namespace, workload.kind, workload.name


def fixes_in_order(fixes: Iterable[Fix]) -> list[Fix]:
    return sorted(fixes, key=lambda fix: list(FIX_HEADINGS).index(fix.when))


def fix_heading(fix: Fix, scope: str = "", unverified: str = "") -> str:
    """`scope` says what the re-run was of. `unverified` is the note for a change that no re-run verified."""
    note = f"verified by a re-run{scope}" if fix.verified else "" if fix.when == "check" else unverified
    return FIX_HEADINGS[fix.when] + (f" ({note})" if note else "")


def main_fix(fixes: Iterable[Fix]) -> Fix | None:
    """For an output with room for one fix: the first lasting one, or else the first that helps now."""
    changes = [fix for fix in fixes if fix.when != "check"]
    return min(changes, key=lambda fix: fix.when != "lasting", default=None)
