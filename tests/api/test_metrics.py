import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from dashboard.api.metrics import METRICS
from decisions.services.record import record
from tests import factories as f

ROOT = Path(__file__).parents[2]


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(s.name.removeprefix("whyscale_"), *(s.labels[key] for key in sorted(s.labels))): s.value for s in samples}


def fill(cluster, workloads=2):
    stuck = [f.workload(f"w{n}", pods=3, since=f.at(-90 * n)) for n in range(workloads)]
    burst = [f.scale_up(f"u{n}", burst="u0", burst_requested=41, burst_needed=15, outcome="failed") for n in range(2)]
    record(cluster, f.full_analysis(workloads=[*stuck, f.workload("new", "too-new")], scale_ups=burst), f.frame())


def test_the_figures(cluster, client, clock):
    fill(cluster)
    assert (
        scrape(client).items()
        >= {
            ("last_collection_timestamp_seconds", "prod"): f.START.timestamp(),
            ("collection_up", "prod"): 1,
            ("stuck_pods", "daemonset-overhead", "prod"): 6,
            ("waiting_pods", "too-new", "prod"): 1,
            ("pending_pods", "prod"): 7,
            ("oldest_pending_seconds", "daemonset-overhead", "prod"): 90,
            ("overprovisioned_nodes", "prod"): 26,
            ("failed_scale_ups", "prod"): 2,
            ("autoscaler_state", "prod", "running"): 1,
            ("source_up", "prod", "log"): 1,
            ("source_up", "prod", "cloud"): 0,
        }.items()
    )


def test_a_cluster_that_is_not_read_has_no_state(cluster, client, clock):
    fill(cluster)
    f.cluster("never")
    fill(f.cluster("imported", kind="imported", watched=False))
    clock.advance(minutes=5)
    samples = scrape(client)
    assert (samples["collection_up", "prod"], samples["last_collection_timestamp_seconds", "never"]) == (0, 0)
    assert [key for key in samples if key[0].endswith("_pods") or "imported" in key] == []


def test_a_collection_without_the_nodes_does_not_move_the_timestamp(cluster, client, clock):
    fill(cluster)
    clock.advance(minutes=5)
    record(cluster, f.analysis(clock.now), f.frame(clock.now, listed=["Pod"]))
    assert scrape(client)["last_collection_timestamp_seconds", "prod"] == f.START.timestamp()


def test_scale_ups_are_left_out_with_no_log_and_no_events(cluster, client, clock):
    record(cluster, f.analysis(), f.frame(listed=["Pod", "Node"], log=None))
    names = {name for name, *_ in scrape(client)}
    assert "pending_pods" in names
    assert not names & {"failed_scale_ups", "overprovisioned_nodes"}


def test_the_timestamp_is_by_our_own_clock(cluster, client, clock):
    cluster.clock_skew = 600
    cluster.save()
    record(cluster, f.analysis(f.at(600)))
    assert scrape(client)["last_collection_timestamp_seconds", "prod"] == f.START.timestamp()


def test_neither_series_nor_queries_grow_with_the_data(cluster, client, clock, django_assert_num_queries):
    fill(cluster)
    fill(f.cluster("big"), workloads=50)
    with django_assert_num_queries(15):
        samples = scrape(client)
    assert sum("prod" in key for key in samples) == sum("big" in key for key in samples)


def test_the_docs_list_every_metric_and_the_chart_uses_real_ones():
    def named_in(path):
        return set(re.findall(r"whyscale_(\w+)", (ROOT / path).read_text()))

    assert named_in("docs/api.md") == set(METRICS)
    assert "last_collection_timestamp_seconds" in named_in("deploy/helm/templates/monitoring.yaml") <= set(METRICS)


def test_node_groups_and_idle_capacity(cluster, client, clock):
    blockers = [f.blocker(nodes=2, idle_cpu=1500, idle_memory=None), f.blocker("utilization-high")]
    record(cluster, f.analysis(groups=[f.group(size=2, min=None, max=6)], blockers=blockers), f.frame())
    samples = {key: value for key, value in scrape(client).items() if key[0].startswith(("node_", "idle", "blocked"))}
    assert samples == {
        ("node_group_target_nodes", "prod", "general-1"): 2,
        ("node_group_ready_nodes", "prod", "general-1"): 2,
        ("node_group_max_nodes", "prod", "general-1"): 6,
        ("blocked_nodes", "pod-local-storage", "prod"): 2,
        ("idle_cpu_cores", "pod-local-storage", "prod"): 1.5,
    }
