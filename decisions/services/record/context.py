"""Records the autoscaler, DaemonSets, changes to either, and what could not be seen."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from decisions.diagnosis.analysis import Autoscaler, DaemonSetRequests
from decisions.models import AutoscalerState, Change, Cluster, Coverage, DaemonSetSize, GapRecord
from decisions.services.record.recording import Moment
from decisions.services.record.rows import Row, Series, fields_of, fit

_AUTOSCALER = Series(AutoscalerState, key=(), exact=("state", "version", "modelled_as", "pod", "flags"))
_DAEMONSETS = Series(DaemonSetSize, key=("name",), exact=("cpu", "memory"))
_GAPS = Series(GapRecord, key=("text",))
_BLIND = "The cluster was not collected: "


def note_change(
    moment: Moment, kind: Change.Kind, subject: str, before: str, after: str, summary: str, group_id: int | None = None
) -> None:
    row = fit(Change, {"subject": subject, "before": before, "after": after, "summary": summary})
    moment.cluster.changes.create(at=moment.at, kind=kind, group_id=group_id, **row)


def record_autoscaler(moment: Moment, autoscaler: Autoscaler) -> None:
    row = fields_of(autoscaler, *_AUTOSCALER.exact, "summary", "last_loop")
    for _, new in _AUTOSCALER.write(moment, [row]).opened:
        version, flags = _last_known(moment, "version"), _last_known(moment, "flags")
        if None not in (version, new["version"]) and version != new["version"]:
            summary = f"The autoscaler changed from {version} to {new['version']}."
            note_change(moment, Change.Kind.VERSION, "autoscaler", version, new["version"], summary)
        if None not in (flags, new["flags"]) and flags != new["flags"]:
            _note_flags(moment, flags, new["flags"])


def _last_known(moment: Moment, column: str) -> Any:
    earlier = moment.cluster.autoscaler_states.filter(end__isnull=False, **{f"{column}__isnull": False})
    return earlier.order_by("-until").values_list(column, flat=True).first()


def _note_flags(moment: Moment, old: dict[str, str], new: dict[str, str]) -> None:
    names = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    before, after = (" ".join(f"--{name}={flags[name]}" for name in names if name in flags) for flags in (old, new))
    moves = "; ".join(f"--{name} from {old.get(name, 'unset')} to {new.get(name, 'unset')}" for name in names)
    note_change(moment, Change.Kind.FLAGS, "autoscaler", before, after, f"The autoscaler's flags changed: {moves}.")


def record_daemonsets(moment: Moment, daemonsets: Sequence[DaemonSetRequests]) -> None:
    if not moment.listed("DaemonSet"):
        return
    stored = _DAEMONSETS.open_rows(moment)
    written = _DAEMONSETS.write(
        moment, (fields_of(item, "name", "cpu", "memory") for item in daemonsets), stored=stored
    )
    for old, new in written.opened:
        name, after = new["name"], _requests(new)
        if old is not None:
            summary = f"DaemonSet {name} changed its requests from {_requests(old)} to {after}."
            note_change(moment, Change.Kind.DAEMONSET, name, _requests(old), after, summary)
        elif stored:
            note_change(moment, Change.Kind.DAEMONSET, name, "", after, f"DaemonSet {name} was added, with {after}.")
    for old in written.ended:
        name = old["name"]
        note_change(moment, Change.Kind.DAEMONSET, name, _requests(old), "", f"DaemonSet {name} was removed.")


def _requests(row: Row) -> str:
    return f"{row['cpu']}m CPU and {row['memory'] / 2**20:.0f}Mi memory"


def record_gaps(moment: Moment, gaps: Sequence[str]) -> None:
    _GAPS.write(moment, ({"text": text} for text in gaps))


def record_blindness(cluster: Cluster, at: datetime, reason: str) -> None:
    """A collection came to nothing. That ends the coverage, and nothing else."""
    at = cluster.in_its_time(at)
    moment = Moment(cluster, max(at, cluster.observed_at or at), None, cluster.observed_at)
    _GAPS.write(moment, [{"text": _BLIND + reason}], ends=lambda old: old["text"].startswith(_BLIND))
    if moment.previous is not None:
        cluster.coverage.filter(end=moment.previous).update(ongoing=False)


def record_coverage(moment: Moment) -> None:
    cluster, previous = moment.cluster, moment.previous
    continued: frozenset[str] = frozenset()
    if previous is not None:
        ongoing = cluster.coverage.filter(end=previous, ongoing=True)
        if moment.at - previous <= cluster.patience:
            continued = moment.sources.intersection(ongoing.values_list("source", flat=True))
            ongoing.filter(source__in=continued).update(end=moment.at)
        ongoing.update(ongoing=False)
    Coverage.objects.bulk_create(
        Coverage(cluster=cluster, source=source, start=moment.at, end=moment.at)
        for source in sorted(moment.sources - continued)
    )
