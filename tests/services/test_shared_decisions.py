"""Short Jobs share decisions. Every answer must equal that of a cluster where each has its own."""

import html
import re
from collections import Counter
from datetime import timedelta

import pytest
from django.db import transaction
from msgspec.structs import replace

from benchmarks.job_churn import JobChurn
from decisions.alerts.evaluate import evaluate_records
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.memory.memory import Memory
from decisions.models import Cluster
from decisions.queries import groups, verdicts
from decisions.queries.base import Span
from decisions.queries.scheduling import running_totals, time_to_schedule
from decisions.queries.search import search
from decisions.reports import scope
from decisions.reports.incident import incident_report
from decisions.reports.period import period_report
from decisions.reports.prices import PriceTable
from decisions.services.prune import prune
from decisions.services.record import record, sharing
from tests import factories as make
from tests.dashboard.sample_history import words

COLLECTIONS = 45


def with_a_second_verdict(analysis):
    """A pod that fits is held by a backoff with every second collection, if its name ends in a low digit."""

    def changed(workload):
        age = (analysis.at - workload.since).total_seconds()
        if workload.cause is Cause.SCALE_UP_IN_PROGRESS and workload.name[-1] < "8" and age // 15 % 2 == 0:
            return replace(workload, cause=Cause.GROUP_BACKOFF, subject="general-0", summary="It is in backoff.")
        return workload

    return replace(analysis, workloads=tuple(map(changed, analysis.workloads)))


@pytest.fixture(scope="module")
def history(django_db_setup, django_db_blocker):
    """The same collections in two clusters, of which only the first may share."""
    with django_db_blocker.unblock(), transaction.atomic(), pytest.MonkeyPatch.context() as patch:
        shared, own = (Cluster.objects.create(name=name, interval=15) for name in ("shared", "own"))
        source, memory, times = JobChurn(groups=3, jobs_per_collection=4), Memory(), []
        for number in range(COLLECTIONS):
            source.now += timedelta(seconds=15)
            source.advance()
            if number == 15:
                stuck = source.new_job()
                source.jobs.append(stuck | {"waits": 99})
            frame = source.frame()
            analysis, memory = analyse(frame, memory, shared.options)
            for cluster, runs in ((shared, 10), (own, 10**6)):
                patch.setattr(sharing, "_RUNS_IN_CLUSTER", runs)
                record(cluster, with_a_second_verdict(analysis), frame)
            times.append(source.now)
        yield shared, own, times, stuck["pod"]["metadata"]
        transaction.set_rollback(True)


@pytest.fixture(autouse=True)
def at_the_end(history, db, clock):
    clock.now = history[2][-1]


def test_far_fewer_records_are_stored(history):
    shared, own, *_ = history
    assert shared.pod_waits.count() == own.pod_waits.count() > 150
    assert shared.decisions.count() < own.decisions.count() / 3
    assert shared.group_sizes.count() < own.group_sizes.count() / 3


def test_every_moment_reads_the_same(history, client):
    def state(cluster, moment):
        causes = dict(cluster.decisions.values_list("pk", "cause"))
        pods = {pod.name: causes[pod.decision_then] for pod in verdicts.pods_at(cluster, moment)}
        held, longest, listed = Counter(), Counter(), Counter()
        for row in verdicts.pending_at([cluster], moment):
            held[row.namespace, row.cause] += row.pods
            longest[row.namespace, row.cause] = max(longest[row.namespace, row.cause], row.waited.total_seconds())
        answer = client.get(f"/api/v1/clusters/{cluster.name}/decisions/", {"at": moment.isoformat()}).json()
        for row in answer["results"]:
            listed[row["namespace"], row["cause"], row["end"]] += row["pods"]
        return pods, dict(held), longest, dict(listed), [one.size.pending for one in groups.groups_at(cluster, moment)]

    shared, own, times, _ = history
    for moment in times:
        assert state(shared, moment) == state(own, moment)


def test_reports_and_counters_are_the_same(history):
    shared, own, times, _ = history
    for span in (Span(times[0], times[-1]), Span(times[20], times[33])):
        ours, theirs = (period_report(cluster, *span, PriceTable()) for cluster in (shared, own))
        assert (ours.totals.waits, ours.pending) == (theirs.totals.waits, theirs.pending)
        assert time_to_schedule([shared], span) == time_to_schedule([own], span)
        assert {row.cause: row.pod_minutes for row in ours.causes} == pytest.approx(
            {row.cause: row.pod_minutes for row in theirs.causes}
        )
        assert {row.cause: row.workloads for row in ours.causes} == {row.cause: row.workloads for row in theirs.causes}
    totals = running_totals([shared, own])
    assert totals[shared.pk] == totals[own.pk]


def test_search_opens_the_cause_that_held_each_pod_with_its_evidence(history):
    for name in history[0].pod_waits.values_list("name", flat=True):
        ours, theirs = (pod.decision for pod in sorted(search(name).pods, key=lambda pod: pod.cluster_id))
        assert ours.cause == theirs.cause
        if ours.needs_action:
            for part in ("summary", "groups", "room", "rerun"):
                assert getattr(ours.workload, part) == getattr(theirs.workload, part)


def test_a_run_is_found_by_its_own_name(history, client):
    shared, own, times, _ = history
    pod = shared.pod_waits.filter(decision__name="*", decision__cause=Cause.POD_TOO_LARGE, outcome="deleted").first()
    job = pod.name.rpartition("-")[0]
    link = re.search(r'href="([^"]*pod=\d+)"', client.get("/search/", {"q": job}).text)[1]
    page = client.get(html.unescape(link)).text
    assert f"<strong>{pod.name}</strong> waited" in page and "The pod requests 64000m CPU" in page
    assert "This pod waited" in page and ", pending for" not in page
    for text in (job, f"{pod.namespace}/{job}"):
        assert list(verdicts.decisions_in(shared, Span(times[0], times[-1]), text=text)) == [pod.decision]
    listed = client.get("/api/v1/clusters/shared/decisions/", {"name": job, "since": "1h"}).json()["results"]
    assert [row["id"] for row in listed] == [pod.decision_id]
    ours, theirs = (
        incident_report(scope.latest_of_workload(cluster, job, times[-1]), PriceTable()) for cluster in (shared, own)
    )
    assert (ours.since, ours.until, ours.totals) == (theirs.since, theirs.until, theirs.totals)


def test_a_run_that_stays_pending_gets_its_own_decision_and_alerts_name_real_runs(history):
    shared, own, times, stuck = history
    assert shared.pod_waits.get(name=stuck["name"]).decision.name == stuck["labels"]["job-name"]
    for cluster in (shared, own):
        evaluate_records(cluster, times[-1])
    ours, theirs = (
        {alert.key: [(held.name, held.pods) for held in alert.content.workloads] for alert in cluster.alerts.all()}
        for cluster in (shared, own)
    )
    assert ours == theirs != {}


@pytest.mark.parametrize(("cause", "stored"), [(Cause.POD_TOO_LARGE, "*"), (Cause.VOLUME_UNBOUND, "node")])
def test_the_cause_decides_whether_a_run_shares_and_its_name_does_not(cluster, monkeypatch, cause, stored):
    monkeypatch.setattr(sharing, "busy_kinds", lambda recording: {("shop", "Pod")})
    run = make.workload("node", cause, kind="Pod", summary="A new node would not help.")
    record(cluster, make.analysis(make.START, workloads=[run]), make.frame(make.START))
    assert cluster.decisions.get().name == stored


def test_shared_records_expire(history, clock):
    shared = history[0]
    clock.advance(days=31)
    prune()
    assert all(row.waits.current().exists() for row in shared.decisions.shared().filter(end__isnull=False))


def test_no_page_or_report_shows_the_stored_name(history, client):
    shared = history[0]
    row = shared.decisions.filter(name="*", cause=Cause.POD_TOO_LARGE).first()
    home, page, report = shared.get_absolute_url(), row.get_absolute_url(), "/reports/incident.html?cluster=shared"
    named = [home, f"{home}decisions/", page, f"{page}?pod={row.waits.first().pk}", "/", "/search/?q=*"]
    named += [f"{report}&decision={row.pk}", f"{report}&since=1h"]
    for address in named:
        text = words(client.get(address))
        assert "short runs in " in text.lower(), address
        assert "/*" not in text and not re.search(r"\s\*[\s:]", text), address
