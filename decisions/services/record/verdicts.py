"""Records decisions with their pods, and findings."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial

from msgspec.structs import replace

from decisions.diagnosis.analysis import Finding, PendingPod, Workload
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.frame import Source
from decisions.models import Decision, FindingRecord, Outcome, PodCount, PodWait, WaitVerdict
from decisions.models.text import compressed, to_json
from decisions.models.verdicts import UNSEEN_LIMIT, workload_of
from decisions.services.record import sharing
from decisions.services.record.groups import GroupIds
from decisions.services.record.recording import Recording
from decisions.services.record.rows import IntervalTable, Key, Row, as_name, batches, fields_of, fit, overwrite
from decisions.terms import ANY_NAME

_DECISIONS = IntervalTable(Decision, key=("namespace", "kind", "name", "cause", "subject", "shape"))
_COUNTS = IntervalTable(PodCount, key=("decision_id",), exact=("pods",))
_WAITS = IntervalTable(PodWait, key=("namespace", "name", "uid"))
_FINDINGS = IntervalTable(FindingRecord, key=("cause", "subject"))
_SOURCE_OF_EVIDENCE = {"event": Source.EVENTS, "flags": Source.CLUSTER, "re-run": Source.CLUSTER}


def record_decisions(
    recording: Recording, shaped: Sequence[tuple[Workload, str | None]], groups: GroupIds
) -> list[Row]:
    """Takes each workload with its shape, if it shares a decision. Gives the pods' waits that ended."""
    keyed = [(_DECISIONS.key_of(fit(Decision, sharing.identity_of(*pair))), pair[0]) for pair in shaped]
    merged = _merge(keyed)
    identities = {key: dict(zip(_DECISIONS.key, key, strict=True)) for key in merged}
    sharing.reopen(recording, identities.values())
    pods = {
        (as_name(workload.namespace), as_name(pod.name), as_name(pod.uid)): (key, pod, workload)
        for key, workload in keyed
        for pod in _pending(workload)
    }
    decisions, waits = _open_decisions(recording), _WAITS.open_rows(recording)
    endings = {key: _ending(recording, wait) for key, wait in waits.items() if key not in pods}
    outcomes: dict[int, set[str | None]] = defaultdict(set)
    for key, wait in waits.items():
        outcomes[wait["decision_id"]].add(Outcome.CHANGED if key in pods else endings[key].get("outcome"))

    written = _DECISIONS.write(
        recording,
        (_decision(identities[key], workload, decisions.get(key), groups) for key, workload in merged.items()),
        ends=lambda old: None not in outcomes[old["id"]] and (bool(outcomes[old["id"]]) or recording.listed("Pod")),
        stored=decisions,
    )
    ended = {old["id"] for old in written.ended}
    _set_outcomes({decision: outcomes[decision] for decision in ended})
    counts = (
        {"decision_id": written.ids[key], "pods": len(workload.pods)}
        for key, workload in merged.items()
        if not identities[key]["shape"]
    )
    _COUNTS.write(recording, counts, ends=lambda old: old["decision_id"] in ended)
    ended_waits = [waits[key] | ending for key, ending in endings.items() if ending]
    overwrite(PodWait, ended_waits)
    wanted = {
        key: {
            "decision_id": written.ids[verdict],
            "start": waits[key]["start"] if key in waits else _earliest(pod.since, recording.at),
        }
        | (_named(workload, pod) if identities[verdict]["name"] == ANY_NAME else {})
        for key, (verdict, pod, workload) in pods.items()
    }
    _record_waits(recording, wanted, waits)
    return ended_waits


def _open_decisions(recording: Recording) -> dict[Key, Row]:
    """Older versions kept one decision for each certainty. The first of those goes on, and the others end here."""
    decisions: dict[Key, Row] = {}
    for row in sorted(_DECISIONS.all_open_rows(recording), key=lambda row: row["id"]):
        first = decisions.setdefault(_DECISIONS.key_of(row), row)
        if first is not row:
            Decision.objects.filter(pk=row["id"]).update(end=recording.at, outcome=Outcome.CHANGED)
            PodCount.objects.filter(decision=row["id"], end=None).update(end=recording.at)
    return decisions


def _merge(keyed: Sequence[tuple[Key, Workload]]) -> dict[Key, Workload]:
    """Entries that differ only in wording or certainty are one decision, in the words of the most certain."""
    alike: dict[Key, list[Workload]] = defaultdict(list)
    for key, workload in keyed:
        alike[key].append(workload)
    return {
        key: replace(
            min(entries, key=lambda entry: list(Certainty).index(entry.certainty)),
            pods=tuple(name for entry in entries for name in entry.pods),
            pending=tuple(pod for entry in entries for pod in entry.pending),
            since=_earliest(*(entry.since for entry in entries)),
        )
        for key, entries in alike.items()
    }


def _earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def _pending(workload: Workload) -> list[PendingPod]:
    described = {pod.name: pod for pod in workload.pending}
    return [described.get(name) or PendingPod(name=name) for name in workload.pods]


def _named(workload: Workload, pod: PendingPod) -> Row:
    return {} if workload_of(workload.kind, pod.name) == workload.name else {"workload": workload.name}


def _decision(identity: Row, workload: Workload, old: Row | None, groups: GroupIds) -> Row:
    return (
        identity
        | fields_of(workload, "certainty", "summary", "autoscaler")
        | {
            "since": _earliest(workload.since, old["since"] if old and not old["shape"] else None),
            "pods": len(workload.pods),
            "peak_pods": max(len(workload.pods), old["peak_pods"] if old else 0),
            "group_id": groups.find(workload.nearest_group),
            "detail": compressed(to_json(workload)),
        }
    )


def _ending(recording: Recording, wait: Row) -> Row:
    """What became of a pod that has no verdict now. Empty if it may still be waiting."""
    if recording.frame is None:
        return {"end": recording.at, "outcome": Outcome.UNKNOWN}
    pod = recording.frame.cluster.pods.get((wait["namespace"], wait["name"]))
    if pod is None:
        return {"end": recording.at, "outcome": Outcome.DELETED} if recording.listed("Pod") else {}
    replaced = wait["uid"] and pod.uid and as_name(pod.uid) != wait["uid"]
    if pod.node_name and not replaced:
        bound = pod.scheduled.last_transition_time if pod.scheduled and pod.scheduled.status == "True" else None
        # The cluster's clock may differ from ours.
        at = max(wait["start"], min(bound or recording.at, recording.at))
        times = {"end": at, "end_recorded_at": recording.at}
        return times | {"outcome": Outcome.SCHEDULED, "node": as_name(pod.node_name)}
    if replaced or pod.deleted:
        return {"end": recording.at, "outcome": Outcome.DELETED}
    return {"end": recording.at, "outcome": Outcome.UNKNOWN} if pod.is_finished else {}


def _set_outcomes(outcomes: dict[int, set[str | None]]) -> None:
    """Sets the outcome of ended decisions. It is `changed` while any of their last pods still waits."""
    order = (Outcome.CHANGED, Outcome.SCHEDULED, Outcome.DELETED)
    by_outcome = defaultdict(list)
    for decision, seen in outcomes.items():
        by_outcome[next((outcome for outcome in order if outcome in seen), Outcome.UNKNOWN)].append(decision)
    for outcome, decisions in by_outcome.items():
        for batch in batches(decisions):
            Decision.objects.filter(pk__in=batch).update(outcome=outcome)


def _record_waits(recording: Recording, pods: dict[Key, Row], stored: dict[Key, Row]) -> None:
    rows, links = [], []
    for key, row in pods.items():
        old = stored.get(key)
        if old is None:
            row = row | {"recorded_at": recording.at}
        elif old["decision_id"] != row["decision_id"]:
            row = row | {"recorded_at": None}
            given = ((old["decision_id"], old["recorded_at"]), (row["decision_id"], recording.at))
            links += [WaitVerdict(podwait_id=old["id"], decision_id=pk, recorded_at=at) for pk, at in given if at]
        rows.append(dict(zip(_WAITS.key, key, strict=True)) | row)
    _WAITS.write(recording, rows, ends=lambda _: False, stored=stored)
    WaitVerdict.objects.bulk_create(links, batch_size=500, ignore_conflicts=True)


def record_findings(recording: Recording, findings: Sequence[Finding]) -> None:
    rows = (
        fields_of(finding, "cause", "subject", "certainty", "summary", "autoscaler")
        | {"sources": _rests_on(recording, finding), "detail": to_json(finding)}
        for finding in findings
    )
    is_lost = cache(partial(_is_lost, recording))

    def lost(old: Row) -> list[str]:
        return list(filter(is_lost, old["sources"]))

    written = _FINDINGS.write(
        recording, rows, ends=lambda old: recording.sources.issuperset(old["sources"]) or bool(lost(old))
    )
    overwrite(
        FindingRecord, [old | {"end": recording.at, "lost_sources": lost(old)} for old in written.ended if lost(old)]
    )


def _is_lost(recording: Recording, source: str) -> bool:
    """While the cluster itself is unseen, everything stays as it was last seen."""
    if source in recording.sources or Source.CLUSTER not in recording.sources:
        return False
    return not recording.cluster.coverage.filter(source=source, end__gt=recording.at - UNSEEN_LIMIT).exists()


def _rests_on(recording: Recording, finding: Finding) -> list[str]:
    cited = {_SOURCE_OF_EVIDENCE.get(evidence.source, evidence.source) for evidence in finding.evidence}
    return sorted(recording.sources & (cited | {Source.CLUSTER}))
