import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pytest import approx

from decisions.reports.figures import Totals
from decisions.reports.period import period_report
from decisions.reports.prices import PriceTable
from decisions.services.record import record
from tests import factories as f
from tests.reports import sample_history
from tests.reports.sample_history import PRICES, minute


def report_of(cluster, since=0, until=120, prices=PRICES):
    return period_report(cluster, minute(since), minute(until), PriceTable(prices, "USD" if prices else None))


def test_pending_figures_count_observed_time_only(prod):
    report = report_of(prod)
    totals, waits = report.totals, report.totals.waits
    assert totals.observed_share == 0.5
    assert (totals.pod_minutes, totals.stuck_pod_minutes, totals.unseen_pod_minutes) == (49, 39, 60)
    assert (waits.scheduled, waits.gone, waits.still_pending) == (2, 1, 0)
    assert (waits.median_seconds, waits.p95_seconds, waits.longest_seconds) == (17 * 60, 18 * 60, 75 * 60)
    assert [(total.cause, total.pod_minutes, total.needs_action) for total in report.causes] == [
        ("daemonset-overhead", 12 + 12, True),
        ("untolerated-taint", 5 + 10, True),
        ("scale-up-in-progress", 4 + 6, False),
    ]
    [seen] = report.observations
    assert [(gap.start, gap.end) for gap in seen.gaps] == [(minute(40), minute(100))]
    assert seen.missing == ("No cloud access: install the `aws` extra.",)
    assert report.summary[0] == "Whyscale observed 50% of this time. The rest is unknown."
    assert not [step for step in report.pending if step.start < minute(100) and step.end > minute(40)]


def test_waste_in_hours_and_money(prod):
    report = report_of(prod)
    [burst], [idle] = report.overshoots, report.idle
    # 6 nodes too many for 10 minutes, then 3 for the 10 observed minutes of the next 70.
    assert (burst.requested, burst.needed, burst.node_hours, burst.until) == (8, 2, approx(1.5), minute(110))
    assert burst.cost == approx(0.3)
    # Three quarters of the node's CPU are idle, but only a quarter of its memory.
    assert (idle.node_hours, idle.core_hours, idle.gib_hours, idle.cost) == approx((1, 3, 12, 0.05))
    assert (report.totals.scale_ups, report.totals.failed_scale_ups, report.totals.excess_nodes) == (2, 1, 6)
    assert [line.plan for line in report.failed_scale_ups] == [{"gpu": 1}]


def test_a_missing_price_is_named_and_is_not_free(prod):
    unpriced, none = report_of(prod, prices={"c5.large": 1}), report_of(prod, prices={})
    assert unpriced.unpriced == ("m5.xlarge",)
    assert {(report.totals.excess_cost, report.totals.idle_cost) for report in (unpriced, none)} == {(None, None)}


def test_groups_and_zones(prod):
    report = report_of(prod)
    assert [(group.name, group.peak, group.max, group.hours_at_max) for group in report.groups] == [
        ("general-1", 10, 10, approx(1 / 3)),
        ("gpu", 0, None, None),
    ]
    assert [(zone.mean_nodes, zone.peak_nodes, zone.share) for zone in report.zones] == [(3, 3, 0.6), (2, 7, 0.4)]
    assert report.totals.zone_imbalance_hours == approx(1 / 6)


@pytest.mark.parametrize("cut", [15, 19, 24, 30, 35, 70, 105])
def test_two_periods_add_up_to_the_whole(prod, cut):
    parts, whole = (report_of(prod, 0, cut).totals, report_of(prod, cut, 120).totals), report_of(prod).totals
    for name in (
        "pod_minutes",
        "unseen_pod_minutes",
        "stuck_pod_minutes",
        "scale_ups",
        "excess_nodes",
        "excess_node_hours",
        "idle_cost",
    ):
        assert sum(getattr(part, name) or 0 for part in parts) == approx(getattr(whole, name)), name
    assert sum(part.waits.scheduled for part in parts) == 2


def test_a_change_is_given_only_between_observed_periods(prod):
    report = report_of(prod, 20, 40)
    assert (report.comparable, report.totals.stuck_pod_minutes, report.previous.stuck_pod_minutes) == (True, 5, 24)
    assert [total.cause for total in report.causes] == ["scale-up-in-progress", "untolerated-taint"]
    assert not report_of(prod, 60, 120).comparable
    assert report_of(prod, -10, 120).previous == Totals(observed_share=0)


def test_unobserved_time_is_unknown_and_never_healthy(prod):
    report = report_of(prod, 50, 90)
    assert report.totals == Totals(observed_share=0)
    assert report.summary == ("Whyscale observed none of this time, so it cannot say what happened.",)


def test_a_cluster_that_went_stale_stops_counting(cluster, clock):
    for seconds in (0, 30):
        record(cluster, f.analysis(f.at(seconds), workloads=[f.workload(pods=4)]))
    clock.now = minute(60)
    totals = report_of(cluster, 0, 60).totals
    assert (totals.pod_minutes, totals.unseen_pod_minutes, totals.waits.longest_seconds) == (2, 0, 30)
    assert "4 pods were still pending when last seen." in report_of(cluster, 0, 60).summary


def test_a_pod_found_gone_after_a_gap_is_not_counted_in_it(cluster, clock):
    record(cluster, f.analysis(minute(0), workloads=[f.workload()]), f.frame())
    record(cluster, f.analysis(minute(60)), f.frame())
    clock.now = minute(60.5)
    assert report_of(cluster, 0, 61).totals.unseen_pod_minutes == 0


def test_scale_ups_are_unknown_with_no_log_and_no_events(cluster, clock):
    record(cluster, f.analysis(), f.frame(listed=("Pod", "Node"), log=None))
    clock.advance(seconds=10)
    totals = report_of(cluster, 0, 1).totals
    assert (totals.pod_minutes, totals.scale_ups, totals.failed_scale_ups, totals.excess_nodes) == (0, None, None, None)


def test_a_pod_that_joins_a_standing_verdict_brings_its_earlier_one(cluster, clock):
    old = f.workload(pods=["old"])
    new = [f.workload(cause=cause, pods=["new"], since=f.at(10)) for cause in ("too-new", old.cause)]
    for seconds, workloads in ((0, [old]), (30, [old, new[0]]), (70, [old, new[1]]), (100, [old, new[1]])):
        record(cluster, f.analysis(f.at(seconds), workloads=workloads))
    minutes = {total.cause: total.pod_minutes for total in report_of(cluster, 0, 2).causes}
    assert minutes == approx({"too-new": 1, "daemonset-overhead": (100 + 30) / 60})


def test_an_unknown_need_is_not_reported_as_no_excess(cluster, clock):
    record(cluster, f.analysis(scale_ups=[f.scale_up(needed=None, burst_needed=None)]))
    clock.advance(seconds=10)
    totals = report_of(cluster, 0, 1).totals
    assert (totals.unjudged_scale_ups, totals.excess_nodes, totals.excess_node_hours) == (1, None, None)


def test_p95_is_by_nearest_rank(cluster, clock):
    record(cluster, f.analysis(workloads=[f.workload(pods=40)]))
    bound = [f.pod(f"encoder-{n}", "node", f.at(n + 1)) for n in range(40)]
    record(cluster, f.analysis(f.at(40)), f.frame(f.at(40), bound))
    waits = report_of(cluster, 0, 1).totals.waits
    assert (waits.median_seconds, waits.p95_seconds) == (20.5, 38)


def test_the_fleet_adds_its_clusters_and_names_the_unseen(prod):
    sample_history.record_history("stage")
    f.cluster("dark")
    f.cluster("old", kind="imported", watched=False, first_observed_at=minute(-900), observed_at=minute(-800))
    f.cluster("copy-of-prod", kind="imported", watched=False, first_observed_at=minute(0), observed_at=minute(60))
    report = report_of(None)
    assert [entry.cluster for entry in report.clusters] == ["dark", "prod", "stage"]
    assert (report.totals.pod_minutes, report.totals.observed_share) == (98, approx(1 / 3))
    assert report.clusters[0].totals.pod_minutes is None
    assert max(step.value for step in report.pending) == 4
    assert "with gaps in dark, prod and stage" in report.summary[0]


def test_the_number_of_queries_does_not_grow(prod, clock):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            report_of(prod, 0, 130)
        return len(captured)

    clock.now, many = minute(130), range(20)
    before = queries()
    bursts = [f.scale_up(f"u{n}", minute(125), {f"g{n}": 9}, before={f"g{n}": 0}, burst_needed=1) for n in many]
    groups, workloads = [f.group(f"g{n}", 9) for n in many], [f.workload(f"w{n}") for n in many]
    record(prod, f.full_analysis(minute(130), groups=groups, workloads=workloads, scale_ups=bursts))
    assert queries() == before


def test_recorded_prices_hold_for_their_time_and_spot_is_priced_apart(db):
    cluster, held = f.cluster(interval=3600), {"stays": "pod-local-storage", "idle_cpu": 10**6, "idle_memory": 2**50}
    held |= {"cpu": 10**6, "memory": 2**50, "capacity_type": "spot", "instance_type": "m5.xlarge"}
    for step, hourly in enumerate((0.1, 0.3, 0.3)):
        nodes = [f.node("a", **held, hourly=hourly, price_source="aws"), f.node("b", **held)]
        record(cluster, f.analysis(minute(60 * step), nodes=nodes, blockers=[f.blocker()], cost=f.cost()))
    for prices in ({}, {"m5.xlarge": 9}):
        report = report_of(cluster, prices=prices)
        assert (report.totals.idle_cost, report.currency, report.price_sources) == (approx(0.4), "USD", ("aws",))
        assert (report.unpriced, report.unpriced_nodes) == (("spot m5.xlarge",), 1)
    listed = period_report(cluster, minute(0), minute(120), PriceTable({}, "EUR", {"m5.xlarge": 1}))
    assert (listed.totals.idle_cost, listed.price_sources) == (approx(4), ("configuration",))
