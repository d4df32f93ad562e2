"""Records the autoscaler, DaemonSets, changes to either, and what could not be seen."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from decisions.diagnosis.analysis import Autoscaler, DaemonSetRequests
from decisions.models import AutoscalerState, Change, Cluster, Coverage, DaemonSetSize, GapRecord
from decisions.services.record.recording import Recording
from decisions.services.record.rows import IntervalTable, Row, fields_of, fit
from decisions.terms import Terms, terms_of

_AUTOSCALER = IntervalTable(AutoscalerState, key=("kind",), exact=("state", "version", "modelled_as", "pod", "flags"))
_DAEMONSETS = IntervalTable(DaemonSetSize, key=("name",), exact=("cpu", "memory"))
_GAPS = IntervalTable(GapRecord, key=("text",))


def note_change(
    recording: Recording,
    kind: Change.Kind,
    subject: str,
    before: str,
    after: str,
    summary: str,
    group_id: int | None = None,
) -> None:
    row = fit(Change, {"subject": subject, "before": before, "after": after, "summary": summary})
    recording.cluster.changes.create(at=recording.at, kind=kind, group_id=group_id, **row)


def record_autoscalers(recording: Recording, autoscalers: Sequence[Autoscaler]) -> None:
    rows = (fields_of(one, "kind", *_AUTOSCALER.exact, "summary", "last_loop") for one in autoscalers)
    for _, new in _AUTOSCALER.write(recording, rows).opened:
        kind = new["kind"]
        version, flags = _last_known(recording, kind, "version"), _last_known(recording, kind, "flags")
        if None not in (version, new["version"]) and version != new["version"]:
            summary = f"{terms_of(kind).title} changed from {version} to {new['version']}."
            note_change(recording, Change.Kind.VERSION, terms_of(kind).subject, version, new["version"], summary)
        if None not in (flags, new["flags"]) and flags != new["flags"]:
            _note_flags(recording, terms_of(kind), flags, new["flags"])


def _last_known(recording: Recording, kind: str, column: str) -> Any:
    earlier = recording.cluster.autoscaler_states.filter(kind=kind, end__isnull=False, **{f"{column}__isnull": False})
    return earlier.order_by("-until").values_list(column, flat=True).first()


def _note_flags(recording: Recording, terms: Terms, old: dict[str, str], new: dict[str, str]) -> None:
    names = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    before, after = (
        " ".join(f"{terms.flag_prefix}{name}={flags[name]}" for name in names if name in flags) for flags in (old, new)
    )
    moves = "; ".join(
        f"{terms.flag_prefix}{name} from {old.get(name, 'unset')} to {new.get(name, 'unset')}" for name in names
    )
    note_change(
        recording, Change.Kind.FLAGS, terms.subject, before, after, f"{terms.title}'s {terms.flags} changed: {moves}."
    )


def record_daemonsets(recording: Recording, daemonsets: Sequence[DaemonSetRequests]) -> None:
    if not recording.listed("DaemonSet"):
        return
    stored = _DAEMONSETS.open_rows(recording)
    written = _DAEMONSETS.write(
        recording, (fields_of(item, "name", "cpu", "memory") for item in daemonsets), stored=stored
    )
    for old, new in written.opened:
        name, after = new["name"], _requests(new)
        if old is not None:
            summary = f"DaemonSet {name} changed its requests from {_requests(old)} to {after}."
            note_change(recording, Change.Kind.DAEMONSET, name, _requests(old), after, summary)
        elif stored:
            note_change(recording, Change.Kind.DAEMONSET, name, "", after, f"DaemonSet {name} was added, with {after}.")
    for old in written.ended:
        name = old["name"]
        note_change(recording, Change.Kind.DAEMONSET, name, _requests(old), "", f"DaemonSet {name} was removed.")


def _requests(row: Row) -> str:
    return f"{row['cpu']}m CPU and {row['memory'] / 2**20:.0f}Mi memory"


def record_gaps(recording: Recording, gaps: Sequence[str]) -> None:
    _GAPS.write(recording, ({"text": text} for text in gaps))


def record_failed_collection(cluster: Cluster, at: datetime, reason: str) -> None:
    """Records a failed collection. That ends the coverage and the gap of an earlier failure, and nothing else."""
    at, last_success = cluster.in_its_time(at), cluster.observed_at
    if last_success is not None:
        at = max(at, last_success + timedelta.resolution)
    recording = Recording(cluster, at, None, last_success)
    _GAPS.write(
        recording,
        [{"text": f"The cluster was not collected: {reason}"}],
        ends=lambda old: last_success is None or old["start"] > last_success,
    )
    if recording.previous is not None:
        cluster.coverage.filter(end=recording.previous).update(ongoing=False)


def record_coverage(recording: Recording) -> None:
    cluster, previous = recording.cluster, recording.previous
    continued: frozenset[str] = frozenset()
    if previous is not None:
        ongoing = cluster.coverage.filter(end=previous, ongoing=True)
        if recording.at - previous <= cluster.stale_after:
            continued = recording.sources.intersection(ongoing.values_list("source", flat=True))
            ongoing.filter(source__in=continued).update(end=recording.at)
        ongoing.update(ongoing=False)
    Coverage.objects.bulk_create(
        Coverage(cluster=cluster, source=source, start=recording.at, end=recording.at)
        for source in sorted(recording.sources - continued)
    )
