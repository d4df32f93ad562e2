from datetime import timedelta

import pytest
from pytest import approx

from dashboard.cli.demo import RECORDINGS
from decisions.cluster.errors import InputError
from decisions.queries.verdicts import pending_at
from decisions.reports.prices import PriceTable
from decisions.reports.request import ReportRequest, build_report
from decisions.services.import_frames import import_frames
from decisions.services.record import record
from decisions.sources.files import read_frames
from tests import factories as f
from tests.reports.sample_history import PRICES, minute


def incident(**order):
    return build_report("incident", ReportRequest(**{"cluster": "prod"} | order), PriceTable(PRICES, "USD")).report


def test_a_workloads_incident_runs_until_the_excess_is_gone(prod):
    report = incident(workload="encoder")
    assert (report.since, report.until, report.workloads) == (minute(8), minute(110), ("shop/encoder",))
    assert (report.totals.pod_minutes, report.totals.excess_node_hours) == (16 + 18, approx(1.5))
    assert report.summary == (
        "2 pods of shop/encoder waited for a node, for 34 pod-minutes in all.",
        "Cause (confirmed): DaemonSets take the room. "
        "It asks for 3000m CPU; a new node has 2820m left after 1 DaemonSet.",
        "Fix (verified by a re-run): Request at most 2820m CPU.",
        "Over-provisioning asked for 8 nodes where 2 would do: 1.5 excess node-hours (0.30 USD).",
        "Outcome: 2 pods got nodes.",
        "Whyscale observed 41% of this time. The rest is unknown.",
    )
    assert report.causes[0].fixes[0].verified
    assert [(change.at, "from 100m CPU" in change.text) for change in report.changes_before] == [(minute(0), True)]
    assert [((entry.at - minute(0)) / timedelta(minutes=1), entry.kind) for entry in report.timeline] == [
        (8, "pending"),
        (10, "verdict"),
        (19, "scale-up"),
        (20, "verdict"),
        (23, "scale-up"),
        (26, "ended"),
        (38, "scale-down"),
        (40, "gap"),
    ]


def test_any_of_its_decisions_or_its_scale_up_gives_the_same_incident(prod):
    expected = incident(workload="shop/encoder")
    orders = [{"decision": row.pk} for row in prod.decisions.filter(name="encoder")]
    for order in (*orders, {"scale_up": prod.scale_ups.get(key="big").pk}):
        report = incident(**order)
        assert (report.totals, report.timeline) == (expected.totals, expected.timeline)


def test_a_range_has_every_cause_and_matches_the_overview(prod):
    report = incident(since=minute(0))
    assert [(cause.cause, cause.pod_minutes) for cause in report.causes] == [
        ("daemonset-overhead", 24),
        ("untolerated-taint", 15),
        ("zone-imbalance", None),
        ("scale-up-in-progress", 10),
    ]
    assert "for 109 pod-minutes" in report.summary[0]
    for collected in map(minute, (0, 10, 20, 30, 40, 100, 110)):
        charted = [step.value for step in report.pending if step.start <= collected <= step.end][-1]
        assert charted == sum(row.pods for row in pending_at([prod], collected))


def test_nothing_after_the_range_is_told(prod):
    report = incident(since=minute(0), until=minute(21))
    assert "Not resolved: 2 pods were still pending at the end." in report.summary
    assert max(entry.at for entry in report.timeline) == minute(20)
    assert report.causes[-1].end is None


def test_a_later_spell_of_the_workload_is_another_incident(prod, clock):
    clock.now = minute(130)
    record(prod, f.analysis(minute(130), workloads=[f.workload(pods=["new"], since=minute(128))]))
    assert incident(workload="encoder").since == minute(128)
    assert incident(workload="encoder", until=minute(100)).since == minute(8)


def test_a_workload_is_not_given_the_findings_of_others_or_of_an_earlier_burst(cluster, clock):
    subjects = {"over-provisioning": "shop/encoder", "flapping": "general-1", "mixed-instance-sizes": "other"}
    findings = [f.finding(cause, subject) for cause, subject in subjects.items()]
    record(cluster, f.analysis(workloads=[f.workload()], groups=[f.group()], findings=findings))
    assert [cause.cause for cause in incident(workload="encoder").causes] == ["daemonset-overhead", "flapping"]


def test_the_recorded_overshoot_matches_its_page(db, client):
    cluster = import_frames("prod", read_frames([RECORDINGS / "spread-overshoot"])).cluster
    event = cluster.scale_ups.get()
    report = incident(scale_up=event.pk)
    [burst] = report.overshoots
    assert (
        f"Scale-up of {burst.requested} nodes, where {burst.needed} were needed"
        in client.get(event.get_absolute_url()).text
    )
    assert (report.causes[0].cause, report.totals.excess_nodes, report.totals.waits.scheduled) == (
        "over-provisioning",
        26,
        41,
    )


def test_a_single_frame_still_tells_the_cause_and_the_wait(cluster, clock):
    record(cluster, f.analysis(workloads=[f.workload(pods=6, since=minute(-10))]))
    summary = incident(workload="encoder").summary
    assert "for 60 pod-minutes" in summary[0]
    assert summary[-1] == "Whyscale observed only single moments of this time. The rest is unknown."


def test_one_root_cause_is_told_once(cluster, clock):
    stuck = [f.workload(f"w{n}", "max-size-reached", subject="general-1") for n in range(150)]
    record(cluster, f.analysis(workloads=stuck, findings=[f.finding("max-size-reached", "general-1")]))
    report = incident()
    assert [len(cause.workloads) for cause in report.causes] == [150]
    assert len(report.timeline) + report.timeline_left_out == 301


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ({"cluster": "nope"}, "no cluster named 'nope'. Some are: prod"),
        ({"cluster": None}, "needs a cluster"),
        ({"workload": "a/\0"}, "no record of pending pods"),
        ({"workload": "web", "until": minute(1)}, "had no pending pods by that time"),
        ({"workload": "web", "scale_up": 1}, "only one of"),
        ({"scale_up": 999}, "no scale-up 999"),
        ({"scale_up": 10**30}, "number in its page's address"),
        ({"decision": 1, "since": minute(0)}, "its own time range"),
        ({"since": minute(20), "until": minute(10)}, "start before it ends"),
        ({"since": minute(500)}, "after the history ends, at 2026-11-02 10:00:00"),
        ({"since": timedelta(days=401)}, "at most 400 days"),
    ],
)
def test_a_bad_order_names_its_fault(prod, order, message):
    with pytest.raises(InputError, match=message):
        incident(**order)
