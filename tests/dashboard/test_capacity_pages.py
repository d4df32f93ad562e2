from decisions.diagnosis.codes import Cause
from decisions.services.record import record
from tests import factories as make
from tests.dashboard.sample_history import chart, words
from tests.factories import at


def points(trace):
    return [(x[14:], y) for x, y in zip(trace["x"], trace["y"], strict=True)]


def test_the_timeline_has_sizes_bands_and_markers_that_open_their_events(client, told):
    traces = chart(client.get(told.groups.get().get_absolute_url()))
    assert points(traces["Target"]) == [("00:00", 2), ("00:45", 4), ("02:20", 4), ("02:20", None)]
    assert {x for x, _ in points(traces["Backoff"])} == {"01:30", "01:45"}
    assert "Unhealthy" not in traces
    assert traces["Scale-up"]["customdata"] == [told.scale_ups.get().get_absolute_url()]
    assert traces["Scale-down"]["customdata"] == [told.scale_downs.get().get_absolute_url()]
    assert traces["Change"]["text"] == ["The autoscaler's flags changed: --v from 4 to 5."]


def test_unseen_time_and_unknown_sizes_break_the_line(client, cluster, clock):
    for second, target in ((0, 2), (15, 2), (600, 2), (615, None), (630, 3)):
        record(cluster, make.analysis(at(second), groups=[make.group(target=target)]))
    clock.now = at(hours=1)
    target = chart(client.get(cluster.groups.get().get_absolute_url()))["Target"]
    assert points(target) == [
        *[("00:00", 2), ("00:15", 2), ("00:15", None)],
        *[("10:00", 2), ("10:15", 2), ("10:15", None)],
        *[("10:30", 3), ("10:30", 3), ("10:30", None)],
    ]


def test_a_name_reaches_plotly_as_text(client, cluster, clock):
    record(cluster, make.analysis(groups=[make.group("<b>%{y}&")]))
    assert list(chart(client.get("/clusters/prod/groups/"))) == ["&lt;b&gt;&#37;{y}&amp;"]


def test_unknown_counts_are_not_zero(client, cluster, clock):
    group = make.group(target=None, min=None, max=None, upcoming=None)
    record(cluster, make.analysis(groups=[group], scale_ups=[make.scale_up(rerun=None, needed=None)]))
    assert "Target unknown Ready 2 Upcoming unknown" in words(client.get(cluster.groups.get().get_absolute_url()))
    assert list(chart(client.get("/clusters/prod/groups/"))) == ["general-1 (ready)"]
    assert "Needed unknown" in words(client.get(cluster.scale_ups.get().get_absolute_url()))


def test_the_scale_up_page(client, told):
    text = words(client.get(told.scale_ups.get().get_absolute_url()))
    for part in ("where 1 was needed", "Re-run 2", "Time to ready 45 s", "Chosen 2 2 25%", "2 → 4 +2", "labels differ"):
        assert part in text


def test_zones_give_the_reason_and_each_workloads_skew(client, told):
    response = client.get("/clusters/prod/zones/")
    assert "Zone a has 6 nodes and b has 1." in words(response)
    assert "shop/web-0 Deployment 3 1 2 Over maxSkew 1" in words(response)
    assert chart(response)["zone-0"]["y"] == [2, 3, 4, 5, 5, None]


def test_the_biggest_waste_comes_first_and_leads_to_its_nodes(client, cluster, clock):
    blockers = [make.blocker(Cause.POD_KUBE_SYSTEM), make.blocker(Cause.POD_LOCAL_STORAGE, 2)]
    nodes = [make.node("dns", Cause.POD_KUBE_SYSTEM), make.node("cache", Cause.POD_LOCAL_STORAGE, pod="shop/redis-0")]
    record(cluster, make.analysis(nodes=nodes, blockers=blockers, groups=[make.group()]))
    assert "A pod has local storage 2 6.0 24.0 GiB A kube-system" in words(client.get("/clusters/prod/nodes/"))
    filtered = client.get("/clusters/prod/nodes/?cause=pod-local-storage")
    assert [stay.node.name for stay in filtered.context["page"].rows] == ["cache"]
    assert "The pod is shop/redis-0." in words(filtered)


def test_a_scale_up_and_the_finding_about_it_lead_to_each_other(client, cluster, clock):
    finding = make.finding(Cause.OVER_PROVISIONING, "shop/encoder", at=at(-5))
    ups = [make.scale_up(when=at(-5)), make.scale_up("other", at(-3), workloads=["shop/web"])]
    record(cluster, make.analysis(scale_ups=ups, findings=[finding], workloads=[make.workload()]))
    wasteful, other, found = (
        row.get_absolute_url() for row in (*cluster.scale_ups.order_by("at"), cluster.findings.get())
    )
    assert f'href="{found}"' in client.get(wasteful).text
    assert f'href="{found}"' in client.get(cluster.decisions.get().get_absolute_url()).text
    assert f'href="{found}"' not in client.get(other).text
    assert f'href="{wasteful}"' in client.get(found).text
    assert f'href="{other}"' not in client.get(found).text


def test_savings_reach_the_page_and_the_api_and_are_written_only_on_change(client, cluster, clock):
    for step in range(3):
        record(cluster, make.analysis(at(15 * step), cost=make.cost("shop/web")))
    assert [bytes(line.revisions) for line in cluster.cost_lines.all()] == [b"", b""]
    clock.now = at(30)
    assert "PodDisruptionBudget shop/web holds 1 node." in words(client.get("/clusters/prod/nodes/"))
    (saving,) = client.get("/api/v1/clusters/prod/cost/").json()["cost"]["savings"]
    assert (saving["holders"][0]["name"], saving["monthly"]) == ("shop/web", 146)
