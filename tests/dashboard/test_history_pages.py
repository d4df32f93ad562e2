"""What the pages say about waste, scale-ups, zooms and typed times."""

from datetime import UTC, datetime

import pytest

from dashboard.cli.demo import RECORDINGS
from decisions.diagnosis.codes import Cause
from decisions.models import Cluster
from decisions.services.import_frames import import_frames
from decisions.services.record import record
from decisions.sources.files import read_frames
from tests import factories as make
from tests.dashboard.sample_history import chart, words
from tests.factories import at


def test_nodes_in_use_are_not_listed_as_waste(client, cluster, clock):
    blockers = [make.blocker(Cause.UTILIZATION_HIGH, nodes=9), make.blocker()]
    nodes = [make.node("busy", idle_cpu=1900), make.node("kept", Cause.POD_LOCAL_STORAGE, idle_cpu=1000)]
    record(cluster, make.analysis(blockers=blockers, nodes=nodes))
    response = client.get("/clusters/prod/nodes/")
    assert [row.cause for row in response.context["blockers"]] == ["pod-local-storage"]
    assert [stay.node.name for stay in response.context["page"].rows] == ["kept", "busy"]
    assert "9 nodes in use, with 27.0 cores free, are not counted as waste" in words(response)


def test_the_demo_names_what_keeps_nodes_where_no_pod_is_stuck(client, db):
    import_frames("kept", read_frames([RECORDINGS / "scale-down-blocked"]), kind=Cluster.Kind.DEMO)
    page = words(client.get("/"))
    assert "A PodDisruptionBudget blocks eviction" in page
    assert "None that needs action" not in page


def test_a_group_counts_the_pods_that_wait_for_its_upcoming_nodes(db):
    cluster = import_frames("shop", read_frames([RECORDINGS / "never-joins"])).cluster
    waiting = sum(row.pods for row in cluster.decisions.at(cluster.group_sizes.filter(upcoming__gt=0).first().start))
    assert cluster.group_sizes.filter(upcoming__gt=0).first().pending == waiting > 0


def test_the_overview_counts_the_pods_that_got_a_new_node(client, cluster, clock):
    workload = make.workload(cause=Cause.SCALE_UP_IN_PROGRESS, pods=3)
    record(cluster, make.analysis(workloads=[workload], groups=[make.group()], scale_ups=[make.scale_up()]))
    pods = [make.pod(name, node, at(25)) for name, node in zip(workload.pods, ("new", "new", "old"), strict=True)]
    nodes = [make.node("new", created=at(20)), make.node("old")]
    record(cluster, make.analysis(at(30), groups=[make.group()], nodes=nodes), make.frame(at(30), pods))
    clock.now = at(31)
    assert "2 pending pods got a node through the scale-up at Nov 02 08:00:00" in words(client.get("/clusters/prod/"))
    assert "through the scale-up" not in words(client.get("/clusters/prod/?at=2026-11-02T08:00:15Z"))


def test_a_zoom_says_that_the_figures_are_from_now(client, told):
    for path in (told.groups.get().get_absolute_url(), "/clusters/prod/groups/", "/clusters/prod/zones/"):
        assert "These figures are from now" in words(client.get(path, {"until": "2026-11-02T08:00:30Z"}))
        assert "These figures" not in words(client.get(path))


def test_a_findings_reason_is_not_called_a_further_blocker(client, cluster, clock):
    also = [Cause.GROUPS_NOT_SIMILAR]
    record(cluster, make.analysis(findings=[make.finding(also=also)], workloads=[make.workload(also=also)]))
    assert "not enough" not in words(client.get(cluster.findings.get().get_absolute_url()))
    assert "not enough" in words(client.get(cluster.decisions.get().get_absolute_url()))


@pytest.mark.parametrize(
    "typed", ["Nov 02 09:01:00", "nov 2 09:01", "Nov 02 09:01:00 CET", "2026 Nov 02 09:01", "2026-11-02 09:01:00 CET"]
)
def test_a_time_can_be_typed_as_the_pages_print_it(client, told, typed):
    response = client.get("/clusters/prod/", {"at": typed, "tz": "Europe/Berlin"}, follow=True)
    assert response.context["scope"].at == at(60)


@pytest.mark.parametrize("typed", ["teatime", "Nov 31 09:00", "Nov 02 09:00 PST"])
def test_a_bad_time_can_be_corrected_in_a_form(client, told, typed):
    response = client.get("/clusters/prod/nodes/", {"at": typed, "q": "cache"})
    assert response.status_code == 400
    assert f'value="{typed}"' in response.content.decode()
    assert 'name="q" value="cache"' in response.content.decode()


def test_the_repeated_hour_keeps_its_order_and_its_moment(client, cluster, clock):
    for size, minute in enumerate((20, 40, 80, 100), start=1):
        clock.now = datetime(2026, 10, 25, minute // 60, minute % 60, tzinfo=UTC)
        record(cluster, make.analysis(clock.now, groups=[make.group(size=size)]))
    path, berlin = cluster.groups.get().get_absolute_url(), {"tz": "Europe/Berlin"}
    times = chart(client.get(path, berlin))["Target"]["x"]
    assert (times, times[0], times[-1]) == (sorted(times), "2026-10-25 01:20:00", "2026-10-25 02:40:00")
    for hour, name in ((0, "CEST"), (1, "CET")):
        page = client.get(path, berlin | {"at": f"2026-10-25T0{hour}:30Z"})
        assert f"As it was at Oct 25 02:30:00 {name}" in words(page)
        assert f'value="2026-10-25 02:30:00 {name}"' in page.content.decode()
        again = client.get(path, berlin | {"at": f"2026-10-25 02:30:00 {name}"})
        assert again.context["scope"].at == page.context["scope"].at


def test_a_report_reads_typed_times_in_the_sites_zone(client, told):
    assert (
        'name="tz" value="Asia/Tokyo"' in client.get("/reports/?tz=Asia/Tokyo").content.decode().partition("<main")[2]
    )
    query = {"cluster": "prod", "since": "2026-11-02 17:00:30", "until": "Nov 02 17:02", "tz": "Asia/Tokyo"}
    report = client.get("/reports/incident.json", query).json()
    assert (report["since"], report["until"]) == ("2026-11-02T08:00:30Z", "2026-11-02T08:02:00Z")


def test_the_report_of_a_scale_down_incident_names_the_blocker_and_the_fix(client, cluster, clock):
    nodes = [make.node(), make.node("kept", Cause.POD_LOCAL_STORAGE, summary="A pod has an emptyDir.", fix="Mark it.")]
    for step in range(3):
        clock.now = at(15 * step)
        record(cluster, make.analysis(clock.now, nodes=nodes, scale_downs=[make.scale_down("gone")]))
    query = {"cluster": "prod", "since": "2026-11-02 08:00"}
    assert client.get("/reports/incident.json", query).json()["summary"] == [
        "Nodes that were not removed, by reason: A pod has local storage (1 node).",
        "The autoscaler removed 1 node.",
        "No pod was seen pending.",
        "Cause (likely): A pod has local storage. kept: A pod has an emptyDir.",
        "Fix: Mark it.",
    ]
    assert b"Mark it." in client.get("/reports/incident.md", query).content
