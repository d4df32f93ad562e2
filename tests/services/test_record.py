import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.frame import Source
from decisions.diagnosis.verdict import Evidence
from decisions.models import Cluster
from decisions.models.text import NAME_LENGTH, storable
from decisions.services.record import record
from tests import factories as make
from tests.factories import at

ALL = frozenset(Source)


def row_counts():
    return {model.__name__: model.objects.count() for model in apps.get_app_config("decisions").get_models()}


def spans(rows, *columns):
    return list(rows.order_by("pk").values_list("start", "end", *columns))


def observe(cluster, seconds, frame=None, seen=None, **parts):
    return record(cluster, make.analysis(at(seconds), **parts), frame, seen)


def test_stored_json_decodes_to_what_was_analysed(cluster):
    analysis = make.full_analysis()
    record(cluster, analysis)
    assert cluster.decisions.get().workload == analysis.workloads[0]
    assert cluster.findings.get().finding == analysis.findings[0]
    assert cluster.scale_ups.get().scale_up == analysis.scale_ups[0]
    assert cluster.scale_downs.get().scale_down == analysis.scale_downs[0]
    assert cluster.groups.get().latest == analysis.groups[0]


def test_lists_leave_the_json_out(cluster):
    for rows in (cluster.decisions, cluster.findings, cluster.scale_ups, cluster.scale_downs):
        assert "detail" not in str(rows.all().query)
        assert "detail" in str(rows.with_detail().query)


def test_an_unchanged_cluster_writes_only_that_it_was_seen(cluster):
    analysis = make.full_analysis()
    record(cluster, analysis)
    before = row_counts()
    with CaptureQueriesContext(connection) as queries:
        record(cluster, replace(analysis, at=at(15)))
    written = {query["sql"].split('"')[1] for query in queries if query["sql"].startswith(("INSERT", "UPDATE"))}
    assert written == {"decisions_coverage", "decisions_cluster", "decisions_schedulingcounters"}
    assert row_counts() == before


def test_an_analysis_that_is_not_newer_is_refused(cluster):
    assert observe(cluster, 15)
    assert not record(Cluster.objects.get(), make.full_analysis(at(15)))
    assert not record(cluster, make.full_analysis(at(0)))
    assert not cluster.decisions.exists()


def test_queries_do_not_grow_with_the_cluster(db):
    def queries_for(size):
        cluster, counts = make.cluster(f"of-{size}"), []
        for step in range(2):
            parts = {
                "workloads": [make.workload(f"app-{n}", pods=step + 1, summary=str(step)) for n in range(size)],
                "nodes": [make.node(f"node-{n}", ready=bool(step)) for n in range(size)],
            }
            with CaptureQueriesContext(connection) as queries:
                observe(cluster, step, **parts)
            counts.append(len(queries))
        return counts

    assert queries_for(2) == queries_for(30)


class TestDecisions:
    def test_wording_and_pods_change_within_one_decision(self, cluster):
        for seconds, pods in ((0, 2), (15, 500), (30, 500), (45, 3)):
            observe(cluster, seconds, workloads=[make.workload(pods=pods, summary=f"After {seconds} s.")])
        decision = cluster.decisions.get()
        assert (decision.pods, decision.peak_pods, decision.summary, decision.end) == (3, 500, "After 45 s.", None)
        assert spans(decision.counts, "pods") == [(at(0), at(15), 2), (at(15), at(45), 500), (at(45), None, 3)]
        assert (decision.waits.count(), decision.waits.current().count()) == (500, 3)

    @pytest.mark.parametrize("change", [{"cause": Cause.MAX_SIZE_REACHED}, {"subject": "general-2"}])
    def test_a_new_verdict_keeps_the_pods_row(self, cluster, change):
        observe(cluster, 0, workloads=[make.workload(since=at(-60))])
        observe(cluster, 15, workloads=[make.workload(**change)])
        assert spans(cluster.decisions, "outcome") == [(at(0), at(15), "changed"), (at(15), None, "")]
        wait = cluster.pod_waits.get()
        assert (wait.start, wait.end, wait.verdicts.count()) == (at(-60), None, 2)
        assert wait.decision == cluster.decisions.current().get()

    def test_entries_that_differ_only_in_wording_are_one(self, cluster):
        twins = [make.workload(pods=["a"], summary="Zone a."), make.workload(pods=["b"], since=at(-5))]
        observe(cluster, 0, workloads=twins)
        decision = cluster.decisions.get()
        assert (decision.pods, decision.since, decision.workload.pods) == (2, at(-5), ("a", "b"))

    @pytest.mark.parametrize(
        ("pods", "ending"),
        [
            ([make.pod("encoder-0", "node-1", at(9))], ("scheduled", at(9), at(9), "node-1")),
            ([make.pod("encoder-0", "node-1")], ("scheduled", at(15), at(15), "node-1")),
            ([make.pod("encoder-0", "node-1", at(999))], ("scheduled", at(15), at(15), "node-1")),
            ([make.pod("encoder-0", "node-1", at(-999))], ("scheduled", at(0), at(0), "node-1")),
            ([make.pod("encoder-0", "node-1", at(9), uid="its-successor")], ("deleted", at(15), None, "")),
            ([make.pod("encoder-0", deleted=at(5))], ("deleted", at(15), None, "")),
            ([make.pod("encoder-0", phase="Failed")], ("unknown", at(15), None, "")),
            ([], ("deleted", at(15), None, "")),
        ],
    )
    def test_how_it_ended(self, cluster, pods, ending):
        observe(cluster, 0, workloads=[make.workload()])
        observe(cluster, 15, make.frame(at(15), pods))
        wait = cluster.pod_waits.get()
        assert (wait.outcome, wait.end, wait.scheduled_at, wait.node) == ending
        assert spans(cluster.decisions, "outcome") == [(at(0), at(15), ending[0])]
        assert not cluster.pod_counts.current()

    @pytest.mark.parametrize(
        "frame",
        [make.frame(listed=["Node"]), make.frame(pods=[make.pod("encoder-0")]), make.frame(is_partial=True)],
        ids=["pods unread", "still pending", "an excerpt"],
    )
    def test_it_stays_open_while_a_pod_may_wait(self, cluster, frame):
        observe(cluster, 0, workloads=[make.workload()])
        observe(cluster, 15, frame)
        assert [rows.get().end for rows in (cluster.decisions, cluster.pod_waits, cluster.pod_counts)] == [None] * 3

    def test_a_verdict_changes_even_when_pods_are_unread(self, cluster):
        observe(cluster, 0, workloads=[make.workload()])
        observe(cluster, 15, make.frame(listed=[]), workloads=[make.workload(cause=Cause.UNKNOWN)])
        assert cluster.decisions.current().get().cause == "unknown"


class TestMissingData:
    def test_an_empty_frame_ends_nothing(self, cluster):
        record(cluster, make.full_analysis())
        observe(cluster, 15, make.frame(listed=[], log=None))
        kept = ("decisions", "findings", "nodes", "node_stays", "blockers", "zone_sizes", "daemonset_sizes")
        assert not [name for name in kept if getattr(cluster, name).exclude(end=None)]
        assert (cluster.groups.get().gone_at, cluster.changes.count()) == (None, 0)
        assert spans(cluster.group_sizes, "target", "healthy") == [(at(0), at(15), 2, True), (at(15), None, None, None)]

    def test_a_full_frame_ends_what_it_lacks(self, cluster):
        record(cluster, make.full_analysis())
        observe(cluster, 15, make.frame(), ALL)
        ended = ("decisions", "findings", "nodes", "node_stays", "blockers", "zone_sizes", "group_sizes", "gaps")
        assert not [name for name in ended if getattr(cluster, name).current()]
        assert cluster.groups.get().gone_at == at(15)

    def test_a_finding_waits_only_for_the_sources_it_cites(self, cluster):
        from_log = make.finding(subject="logged", evidence=[Evidence(source="log", text="...")])
        observe(cluster, 0, findings=[from_log, make.finding()])
        observe(cluster, 15, make.frame(), ALL - {Source.LOG})
        assert [finding.subject for finding in cluster.findings.current()] == ["logged"]
        observe(cluster, 30, make.frame(), ALL)
        assert not cluster.findings.current()
        assert not cluster.findings.exclude(lost_sources=[])

    def test_a_finding_ends_as_unknown_once_its_source_has_been_gone_for_a_day(self, cluster):
        day = 86_400
        observe(cluster, 0, findings=[make.finding(evidence=[Evidence(source="log", text="...")])])
        observe(cluster, day - 1, make.frame(), ALL - {Source.LOG})
        observe(cluster, day, make.frame(), ALL - {Source.LOG, Source.CLUSTER})
        assert cluster.findings.current()
        observe(cluster, day + 1, make.frame(), ALL - {Source.LOG})
        assert cluster.findings.values_list("end", "lost_sources").get() == (at(day + 1), ["log"])


class TestGroups:
    def test_gaining_and_losing_the_cloud_keeps_one_timeline(self, cluster):
        observe(cluster, 0, groups=[make.group("general")])
        observe(cluster, 15, groups=[make.group("eks-general-42", aliases=["general"])])
        assert cluster.groups.values_list("name", "aliases").get() == ("eks-general-42", ["general"])
        observe(cluster, 30, groups=[make.group("general", instance_type=None)])
        assert cluster.groups.values_list("name", "aliases", "instance_type").get() == (
            "general",
            ["eks-general-42"],
            "m5.xlarge",
        )
        assert spans(cluster.group_sizes) == [(at(0), None)]

    def test_an_alias_that_several_groups_share_joins_none(self, cluster):
        observe(cluster, 0, groups=[make.group("general")])
        observe(cluster, 15, groups=[make.group(f"general-{zone}", aliases=["general"]) for zone in "ab"])
        assert dict(cluster.groups.values_list("name", "gone_at")) == {
            "general": at(15),
            "general-a": None,
            "general-b": None,
        }

    def test_limits_change_only_between_known_values(self, cluster):
        for step, most in enumerate((None, 10, None, 10, None, 20)):
            observe(cluster, step, groups=[make.group(max=most)])
        change = cluster.changes.get()
        assert (change.at, change.group) == (at(5), cluster.groups.get())
        assert change.summary == "The limits of general-1 changed from max 10 to max 20."


class TestEvents:
    def test_a_scale_up_is_filled_in_and_never_forgets(self, cluster):
        observe(cluster, 0, groups=[make.group()], scale_ups=[make.scale_up(needed=None)])
        observe(cluster, 15, scale_ups=[make.scale_up(outcome="ready", finished_at=at(10), needed=0)])
        observe(cluster, 30, scale_ups=[make.scale_up(outcome="unknown", needed=None)])
        event = cluster.scale_ups.get()
        assert (event.outcome, event.finished_at, event.needed) == ("ready", at(10), 0)
        assert list(event.shares.values_list("group__name", "nodes")) == [("general-1", 2)]

    def test_a_scale_up_may_name_a_group_that_is_gone(self, cluster):
        observe(cluster, 5, scale_ups=[make.scale_up(when=None, plan={"old": 1})])
        assert cluster.scale_ups.get().at == cluster.groups.get(name="old").gone_at == at(5)

    def test_a_scale_down_finds_the_group_of_its_vanished_node(self, cluster):
        observe(cluster, 0, groups=[make.group()], nodes=[make.node()])
        for seconds in (15, 30):
            observe(cluster, seconds, groups=[make.group()], scale_downs=[make.scale_down(group=None)])
        assert cluster.scale_downs.get().group.name == "general-1"


class TestNodes:
    def test_noise_costs_one_row_an_hour_and_the_latest_is_exact(self, cluster):
        for step in range(13):
            observe(cluster, 600 * step, nodes=[make.node(idle_cpu=step, summary=str(step))])
        assert [start for start, _ in spans(cluster.node_stays)] == [at(0), at(hours=1), at(hours=2)]
        assert cluster.node_stays.current().values_list("idle_cpu", "summary").get() == (12, "12")

    def test_an_import_keeps_every_change(self, db):
        cluster = make.cluster(kind="imported")
        for step in range(3):
            observe(cluster, step, nodes=[make.node(idle_cpu=step)])
        assert cluster.node_stays.at(at(1)).get().idle_cpu == 1

    def test_a_new_blocker_is_recorded_at_once(self, cluster):
        observe(cluster, 0, nodes=[make.node()])
        observe(cluster, 15, nodes=[make.node(stays=Cause.POD_LOCAL_STORAGE)])
        assert [cluster.node_stays.at(at(t)).get().cause for t in (14, 15)] == ["utilization-high", "pod-local-storage"]
        assert cluster.nodes.count() == 1

    def test_a_name_that_is_reused_is_another_node(self, cluster):
        observe(cluster, 0, nodes=[make.node()])
        observe(cluster, 15, nodes=[make.node(created=at(10))])
        assert spans(cluster.nodes) == spans(cluster.node_stays) == [(at(0), at(15)), (at(15), None)]


def test_changes_to_the_autoscaler_are_seen_across_a_blind_spell(cluster):
    observe(cluster, 0)
    observe(cluster, 15, autoscaler=make.autoscaler(version=None, flags=None, state="unknown"))
    observe(cluster, 30, autoscaler=make.autoscaler(version="1.31.0", flags={"v": "4"}))
    assert [change.summary for change in cluster.changes.order_by("pk")] == [
        "The autoscaler changed from 1.30.5 to 1.31.0.",
        "The autoscaler's flags changed: --expander from least-waste to unset; --v from unset to 4.",
    ]


def test_changes_to_daemonsets(cluster):
    observe(cluster, 0, daemonsets=[make.daemonset(), make.daemonset("a/old")])
    observe(cluster, 15, daemonsets=[make.daemonset(cpu=1500), make.daemonset("a/new", 5, 0)])
    assert [change.summary for change in cluster.changes.order_by("subject")] == [
        "DaemonSet a/new was added, with 5m CPU and 0Mi memory.",
        "DaemonSet a/old was removed.",
        "DaemonSet kube-system/logs changed its requests from 1100m CPU and 1024Mi memory "
        "to 1500m CPU and 1024Mi memory.",
    ]


@pytest.mark.parametrize("text", ["nul\0here", "half \ud83d", "".join(map(chr, range(0x4E00, 0x6E00)))], ids=len)
def test_any_text_and_number_is_stored_once(cluster, text):
    for seconds in (0, 15):
        record(cluster, make.hostile_analysis(text, at(seconds)))
    assert {name for name, count in row_counts().items() if count > 1} == {"Coverage", "CostLine"}
    assert cluster.decisions.get().workload.summary.startswith(text[:3])


@settings(derandomize=True, max_examples=60, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.text(st.characters(), max_size=20), st.integers(0, 200))
def test_a_cut_name_is_stable_and_distinct(piece, repeats):
    name = storable(piece * repeats, NAME_LENGTH)
    assert len(name.encode()) <= NAME_LENGTH
    assert "\0" not in name
    assert storable(name, NAME_LENGTH) == name != storable(piece * repeats + "x", NAME_LENGTH)
