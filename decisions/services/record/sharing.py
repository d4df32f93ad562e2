"""Lets short runs that wait for the same reason share one decision, once a cluster has very many of them.

Each pod keeps its own wait. A run that waits longer than `_SHORT` gets a decision of its own.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db.models import Count

from decisions.cluster.launchers import is_one_off, is_recurring
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import needs_action
from decisions.models import Decision, WaitVerdict
from decisions.models.revisions import with_revision
from decisions.models.text import to_json
from decisions.services.record.recording import Recording
from decisions.services.record.rows import Row, as_name, fields_of
from decisions.terms import ANY_NAME

_SHORT = timedelta(minutes=5)
_PERIOD = timedelta(hours=3)
"""Runs that began in different periods share nothing, so that evidence stays near in time and records can expire."""
_LOOK_BACK = timedelta(hours=1)
_RUNS_IN_CLUSTER, _RUNS_IN_NAMESPACE = 60, 3
"""Sharing starts once this many runs have waited in `_LOOK_BACK`."""
_ABOUT_OWN_OBJECTS = {Cause.VOLUME_ZONE, Cause.VOLUME_UNBOUND, Cause.CLAIM_UNMET, Cause.PROVISIONING_REQUEST_UNMET}
"""These name a claim or a request, which each run usually has for itself."""


def busy_kinds(recording: Recording) -> set[tuple[str, str]]:
    """The namespaces and kinds whose runs may share. Empty on a cluster with few runs."""
    cluster, recent = recording.cluster, (recording.at - _LOOK_BACK, recording.at)
    own = cluster.decisions.filter(until__range=recent, shape=None).values_list("namespace", "kind")
    counts = list(own.annotate(runs=Count("pk")))
    if cluster.decisions.shared().overlapping(*recent).exists():
        shared = cluster.pod_waits.filter(until__range=recent, decision__shape__isnull=False)
        counts += shared.values_list("decision__namespace", "decision__kind").annotate(runs=Count("pk"))
    runs: Counter[tuple[str, str]] = Counter()
    for namespace, kind, number in counts:
        if is_one_off(kind) or is_recurring(kind):
            runs[namespace, kind] += number
    if runs.total() < _RUNS_IN_CLUSTER:
        return set()
    return {kind for kind, number in runs.items() if number >= _RUNS_IN_NAMESPACE}


def shapes_of(recording: Recording, workloads: Sequence[Workload], busy: set[tuple[str, str]]) -> list[str | None]:
    """For each workload, what it has in common with those that share its decision. None for a decision of its own."""
    if not busy:
        return [None] * len(workloads)
    own = set(recording.cluster.decisions.current().filter(shape=None).values_list("namespace", "kind", "name"))
    # A pod has each verdict once in its history, so it cannot go back to a shared one that it has left.
    left = _shapes_left(recording)
    shapes: list[str | None] = []
    for workload in workloads:
        namespace, kind, name = map(as_name, (workload.namespace, workload.kind, workload.name))
        may_share = (namespace, kind) in busy and (namespace, kind, name) not in own
        shape = _shape(recording, workload) if may_share else None
        shapes.append(None if any((namespace, pod, shape) in left for pod in workload.pods) else shape)
    return shapes


def _shapes_left(recording: Recording) -> set[tuple[str, str, str | None]]:
    """Each waiting pod with the shape of a decision that it had before.

    The tables are read apart, because PostgreSQL plans their join badly while its statistics say that they are empty.
    """
    waiting = recording.cluster.pod_waits.current()
    waits = {wait.pk: wait for wait in waiting.only("cluster", "namespace", "name", "decision")}
    links = WaitVerdict.objects.filter(podwait__in=waiting).values_list("podwait", "decision")
    earlier = [(waits[wait], had) for wait, had in links if had != waits[wait].decision_id]
    shared = Decision.objects.exclude(shape=None).only("shape").in_bulk({had for _, had in earlier})
    return {(wait.namespace, wait.name, shared[had].shape) for wait, had in earlier if had in shared}


def _shape(recording: Recording, workload: Workload) -> str | None:
    since = workload.since
    is_own = is_one_off(workload.kind) and not _ABOUT_OWN_OBJECTS.isdisjoint((workload.cause, *workload.also))
    if since is None or recording.at - since > _SHORT or is_own:
        return None
    alike: list[object] = [since.timestamp() // _PERIOD.total_seconds(), workload.cause, workload.subject]
    alike += [workload.placeholder, [fit.name for fit in workload.groups if fit.fits]]
    if needs_action(workload.cause):
        alike += [workload.summary, workload.certainty, workload.stuck_for_certain, workload.also]
        alike += [[(fit.name, fit.blocked, fit.failures) for fit in workload.groups]]
        alike += [[(room.resource, room.requested) for room in workload.room]]
    return hashlib.sha256(to_json(alike).encode()).hexdigest()[:16]


def identity_of(workload: Workload, shape: str | None) -> Row:
    """The key of its decision."""
    name = ANY_NAME if shape and is_one_off(workload.kind) else workload.name
    return fields_of(workload, "namespace", "kind", "cause", "subject") | {"name": name, "shape": shape}


def reopen(recording: Recording, identities: Iterable[Row]) -> None:
    """Resumes the shared decisions that had ended. Their revisions keep the time between as ended."""
    wanted = [identity for identity in identities if identity["shape"]]
    if not wanted:
        return
    ended = recording.cluster.decisions.shared().filter(
        until__range=(recording.at - _PERIOD - _SHORT, recording.at), shape__in={row["shape"] for row in wanted}
    )
    for row in ended.values("id", "revisions", "end", "outcome", *wanted[0], *Decision.revised):
        if {name: row[name] for name in wanted[0]} in wanted:
            held = {name: row[name] for name in Decision.revised}
            paused = held | {"end": row["end"], "until": row["end"], "outcome": row["outcome"]}
            revisions = with_revision(with_revision(row["revisions"], row["end"], held), recording.at, paused)
            Decision.objects.filter(pk=row["id"]).update(end=None, outcome="", revisions=revisions)
