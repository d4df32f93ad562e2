"""NodePools, launches and disruptions in the pages, the API, metrics and reports."""

import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from dashboard.cli.explain_text import describe
from decisions.diagnosis.analysis import Autoscaler, Group, Launch
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.pool_use import pool_use
from decisions.services.import_frames import import_frames
from decisions.services.record import record
from tests import factories as make
from tests.dashboard.sample_history import MARKUP, chart, pages_of, words
from tests.factories import at
from tests.sources.recorded import KARPENTER, frames_of

GPU = "nvidia.com/gpu"
KARPENTERS = Autoscaler(kind="karpenter", version="1.13.0", state="running", flags={"LOG_LEVEL": "info"})


def pool(cores=8, limit=16, name="default", **limits):
    usage = {"cpu": cores * 1000, "memory": cores * 2**32}
    return Group(name=name, kind="NodePool", target=2, ready=2, limits={"cpu": limit * 1000, **limits}, usage=usage)


def see(cluster, clock, seconds, autoscalers=(KARPENTERS,), **parts):
    clock.now = at(seconds)
    analysis = make.analysis(clock.now, autoscaler=autoscalers[0], autoscalers=autoscalers, **parts)
    record(cluster, analysis)
    return analysis


def test_unknown_usage_is_not_none_used():
    assert list(map(str, pool_use({"cpu": 16000}, {}))) == ["CPU unknown of 16 cores", "Memory unknown"]
    uses = pool_use({GPU: 4, "nodes": 9, "cpu": 0}, {"cpu": 1500, "memory": 2**31})
    assert list(map(str, uses)) == ["CPU 1.5 of 0 cores", f"{GPU} 0 of 4", "Nodes unknown of 9", "Memory 2 GiB"]


def test_a_pools_page_shows_its_resources_against_its_limits_at_any_moment(client, cluster, clock):
    for seconds, cores, limit in ((0, 8, 16), (15, 8, 16), (30, 16, 16), (45, 16, 32)):
        see(cluster, clock, seconds, groups=[pool(cores, limit, **{GPU: 4})])
    assert cluster.group_sizes.count() == 3
    address = cluster.groups.get().get_absolute_url()
    response = client.get(address)
    assert "CPU 16 of 32 cores" in words(response)
    assert "The limits of default changed from CPU 16 cores to CPU 32 cores." in words(response)
    assert not {"Minimum", "Maximum", "Target"} & set(words(response).split())
    lines = {name: list(dict.fromkeys(trace["y"]))[:-1] for name, trace in chart(response).items()}
    assert (lines["CPU"], lines["CPU limit"], lines["Memory"], lines["gpu limit"]) == ([8, 16], [16, 32], [32, 64], [4])
    then = words(client.get(address, {"at": "2026-11-02T08:00:35Z"}))
    assert "At its limit" in then
    assert "CPU 16 of 16 cores" in then
    samples = {one.name: one.samples for one in text_string_to_metric_families(client.get("/metrics").text)}
    assert {one.labels["resource"]: one.value for one in samples["whyscale_node_pool_limit"]} == {"cpu": 32, GPU: 4}


def test_a_launch_shows_its_price_or_that_it_is_unknown(client, cluster, clock):
    bought = {"instance_type": "m5.large", "zone": "us-west-2a", "capacity_type": "on-demand", "pool": "default"}
    launches = (
        Launch(claim="a", hourly=0.096, cheapest_hourly=0.0365, currency="USD", seconds_to_ready=41, **bought),
        Launch(claim="b", outcome="in-progress", pods=("shop/web-1",), **bought),
    )
    analysis = see(
        cluster, clock, 0, groups=[pool()], scale_ups=[make.scale_up("up", at(0), {"default": 2}, launches=launches)]
    )
    text = words(client.get(cluster.scale_ups.get().get_absolute_url()))
    assert "a m5.large us-west-2a on-demand 0.096 USD Costlier The cheapest allowed: 0.0365 USD 41 s" in text
    assert "b m5.large us-west-2a on-demand unknown In progress shop/web-1" in text
    assert "b: m5.large, us-west-2a, on-demand, price unknown, in-progress" in "".join(describe(analysis))
    see(cluster, clock, 15, groups=[pool()])
    [total] = client.get("/api/v1/reports/period/", {"cluster": "prod"}).json()["launches"]
    assert (total["claims"], total["dearer"], total["mean_hourly"]) == (2, 1, None)


def test_a_mixed_cluster_shows_both_autoscalers_and_keeps_their_changes_apart(client, cluster, clock):
    down = Autoscaler(kind="karpenter", version="1.14.0", state="down", flags={"LOG_LEVEL": "debug"})
    for seconds, karpenter in ((0, KARPENTERS), (15, down)):
        analysis = see(
            cluster, clock, seconds, (make.autoscaler(version="1.34.0"), karpenter), groups=[make.group(), pool()]
        )
    text = words(client.get(cluster.get_absolute_url()))
    assert "Cluster Autoscaler Running" in text
    assert "Karpenter Down" in text
    assert set(cluster.changes.values_list("summary", flat=True)) == {
        "Karpenter changed from 1.13.0 to 1.14.0.",
        "Karpenter's settings changed: LOG_LEVEL from info to debug.",
    }
    found = client.get("/api/v1/clusters/prod/").json()["autoscalers"]
    assert [(one["kind"], one["state"]) for one in found] == [("cluster-autoscaler", "running"), ("karpenter", "down")]
    assert 'whyscale_autoscaler_state{cluster="prod",state="down"} 1' in client.get("/metrics").text
    assert "Karpenter 1.14.0: down." in describe(analysis)


def test_markup_in_karpenters_names_stays_text(client, cluster, clock):
    launch = Launch(
        claim=MARKUP, node=MARKUP, instance_type=MARKUP, zone=MARKUP, currency=MARKUP, hourly=1, pods=(MARKUP,)
    )
    ups = [make.scale_up("up", at(0), {MARKUP: 1}, launches=(launch,))]
    downs = [make.scale_down("down", at(0), group=MARKUP, reason=MARKUP)]
    see(cluster, clock, 0, groups=[pool(name=MARKUP, **{MARKUP: 1, '"]': 2})], scale_ups=ups, scale_downs=downs)
    for path in (*pages_of(cluster), "/reports/period.html?cluster=prod"):
        response = client.get(path)
        assert response.status_code == 200, path
        assert b"<img src=x" not in response.getvalue(), path


def test_the_drill_down_shows_what_removed_the_instance_types(client, db):
    cluster = import_frames("shop", frames_of("karpenter-pool-too-narrow")).cluster
    text = words(client.get(cluster.decisions.filter(name="arm-build").latest("pk").get_absolute_url()))
    assert "No NodePool matches" in text
    assert "72 types known" in text
    assert "Pod kubernetes.io/arch=arm64 30 such as c5.2xlarge, c5.large, c5.xlarge None" in text


def test_disruptions_are_marked_explained_and_reported(client, db):
    cluster = import_frames("shop", frames_of("karpenter-healthy-cycle")).cluster
    marks = chart(client.get(cluster.groups.get(kind="NodePool").get_absolute_url()))
    assert len(marks["Launch"]["x"]) == cluster.scale_ups.count()
    assert {text.partition(":")[0] for text in marks["Disruption"]["text"]} == {"Empty", "Underutilized"}
    assert max(filter(None, marks["Pending"]["y"])) == 27
    empty = cluster.scale_downs.filter(reason="Empty")
    assert "Karpenter\u2019s reason: Empty." in words(client.get(empty.first().get_absolute_url()))
    report = client.get("/api/v1/reports/period/", {"cluster": "shop"}).json()
    assert {one["reason"]: one["nodes"] for one in report["disruptions"]}["Empty"] == empty.count()
    assert "on-demand" in words(client.get("/clusters/shop/nodes/"))


def test_pods_that_a_limit_holds_up_are_pending_for_that_pool(client, db):
    cluster = import_frames("shop", frames_of("karpenter-limit-reached")).cluster
    assert "Pending pods for it 3" in words(client.get(cluster.groups.get(kind="NodePool").get_absolute_url()))


def test_the_paste_page_answers_its_log(client, db):
    log = min(KARPENTER["karpenter-limit-reached"].glob("*/karpenter.log")).read_text()
    text = words(client.post("/paste/", {"text": log}))
    assert "NodePool at its limit" in text
    assert "What Karpenter bought" in text


def test_in_a_mixed_cluster_each_verdict_has_its_own_autoscalers_label(client, cluster, clock):
    full = {"cause": Cause.MAX_SIZE_REACHED}
    workloads = [
        replace(make.workload("web"), subject="default", autoscaler="karpenter", **full),
        replace(make.workload("api"), subject="general", **full),
    ]
    both = (Autoscaler(version="1.33.0", state="running"), KARPENTERS)
    for seconds in (0, 15):
        see(cluster, clock, seconds, both, groups=[pool()], workloads=workloads)
    labels = {"web": "NodePool at its limit", "api": Cause.MAX_SIZE_REACHED.label}
    assert {row.name: row.label for row in cluster.decisions.all()} == labels
    home = cluster.get_absolute_url()
    for address in (home, f"{home}decisions/", "/reports/incident.html?cluster=prod&since=1h"):
        text = words(client.get(address))
        assert all(label in text for label in labels.values()), address


def test_in_a_mixed_cluster_totals_by_cause_name_both_autoscalers(client, cluster, clock):
    kept = Cause.SCALE_DOWN_DISABLED
    parts = {
        "groups": [make.group(), pool()],
        "workloads": [make.workload("web", Cause.MAX_SIZE_REACHED, subject="default", autoscaler="karpenter")],
        "nodes": [make.node("of-group", kept), make.node("of-pool", kept, group="default")],
        "blockers": [make.blocker(kept, 2)],
    }
    for seconds in (0, 15):
        analysis = see(cluster, clock, seconds, (make.autoscaler(), KARPENTERS), **parts)
    report = words(client.get("/reports/period.html?cluster=prod"))
    assert "Group or NodePool at its limit max-size-reached 1 " in report
    assert "Group at its maximum" not in report
    nodes = words(client.get(f"{cluster.get_absolute_url()}nodes/"))
    for text in (report, nodes, "\n".join(describe(analysis))):
        assert "Scale-down or disruption disabled" in text
    assert "of-group general-1 · us-west-2a · m5.xlarge Scale-down disabled" in nodes
    assert "of-pool default · us-west-2a · m5.xlarge Disruption disabled" in nodes


@pytest.mark.parametrize(
    ("cause", "autoscaler", "subject"),
    [
        (Cause.FORCED_DISRUPTION, "karpenter", "an unknown NodePool"),
        (Cause.CLOUD_QUOTA, "cluster-autoscaler", "an unknown node group"),
        (Cause.CLUSTER_UNHEALTHY, "cluster-autoscaler", "cluster"),
    ],
)
def test_only_a_finding_about_the_whole_cluster_is_shown_as_cluster(client, cluster, clock, cause, autoscaler, subject):
    finding = make.finding(cause, "cluster", display_subject="cluster", autoscaler=autoscaler)
    for seconds in (0, 15):
        analysis = see(cluster, clock, seconds, (make.autoscaler(), KARPENTERS), findings=[finding])
    assert f"  {subject}" in describe(analysis)
    assert f"{subject} Finding" in words(client.get(cluster.get_absolute_url()))
    assert f"Findings / {subject} " in words(client.get(cluster.findings.get().get_absolute_url()))
    assert f"{finding.label}: {subject} " in words(client.get("/reports/incident.html?cluster=prod&since=1h"))
    assert client.get("/api/v1/clusters/prod/findings/").json()["results"][0]["subject"] == "cluster"
