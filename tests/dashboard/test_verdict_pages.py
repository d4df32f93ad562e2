from decisions.diagnosis.analysis import GroupFit
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.verdict import Fix
from decisions.services.record import record
from tests import factories as make
from tests.dashboard.sample_history import words
from tests.factories import at


def test_the_overview_has_one_row_for_each_workload_and_cause(client, cluster, clock):
    clock.now = at(minutes=12)
    workloads = [
        make.workload("small", Cause.POD_TOO_LARGE),
        make.workload("web", Cause.MAX_SIZE_REACHED, pods=["a", "b"]),
        make.workload("web", Cause.MAX_SIZE_REACHED, pods=["c"], certainty=Certainty.LIKELY),
        make.workload("batch", Cause.SCALE_UP_IN_PROGRESS, pods=9),
    ]
    record(cluster, make.analysis(clock.now, workloads=workloads))
    for path in ("/", "/clusters/prod/"):
        text = words(client.get(path))
        assert "4 pods cannot get a node" in text
        assert text.count("shop/web") == 1
        assert text.index("Action needed") < text.index("3 pods for 12 min") < text.index("shop/small")
    assert text.index("shop/small") < text.index("Waiting as expected") < text.index("shop/batch")


def test_a_pod_that_something_else_holds_up_is_not_shown_as_fine(client, cluster, clock):
    record(cluster, make.analysis(workloads=[make.workload("typo", Cause.NOT_UNSCHEDULABLE)]))
    for path in ("/", "/clusters/prod/"):
        text = words(client.get(path))
        assert text.index("No new node would help") < text.index("shop/typo")
        assert "as expected" not in text
    assert "1 workload blocked, but not by the autoscaler" in text
    assert "Blocked" in words(client.get(cluster.decisions.get().get_absolute_url()))


def test_with_no_pod_pending_the_overview_leads_with_nodes_that_cannot_go(client, cluster, clock):
    record(cluster, make.analysis(workloads=[], blockers=[make.blocker(nodes=7)]))
    text = words(client.get("/clusters/prod/"))
    assert "7 underused nodes cannot be removed" in text
    assert text.index("A pod has local storage") < text.index("Node groups and their limits")


def test_a_command_to_copy_names_the_clusters_context(client, db, clock):
    cluster = make.cluster(context="prod-eu")
    fix = Fix(summary="Look.", command="kubectl get pods")
    record(cluster, make.analysis(workloads=[make.workload(fixes=(fix,))]))
    assert "kubectl --context=prod-eu get pods" in words(client.get(cluster.decisions.get().get_absolute_url()))


def test_the_menu_marks_scale_events_on_both_of_its_tabs(client, told):
    for tab in ("scale-ups", "scale-downs"):
        assert 'scale-ups/" aria-current="page"><svg' in client.get(f"/clusters/prod/{tab}/").text


def test_a_finding_that_explains_a_stuck_workload_is_told_once(client, cluster, clock):
    stuck = make.workload(cause=Cause.WEIGHTED_CAPACITY, subject="general-1")
    finding = make.finding(Cause.WEIGHTED_CAPACITY, "general-1")
    record(cluster, make.analysis(workloads=[stuck], findings=[finding]))
    assert words(client.get("/clusters/prod/")).count("Target counts weights") == 1
    assert "shop/encoder" in words(client.get(cluster.findings.get().get_absolute_url()))


def test_pods_that_cannot_be_listed_are_unknown_and_not_zero(client, cluster, clock):
    record(cluster, make.analysis(), make.frame(listed=("Node",)))
    assert "Whether pods are stuck is not known" in words(client.get("/clusters/prod/"))
    assert "Not read 0 s old Unknown unknown unknown" in words(client.get("/"))


def test_the_drill_down_gives_the_sentence_then_the_fix_then_the_reasons(client, told):
    text = words(client.get(told.decisions.latest("pk").get_absolute_url()))
    parts = ["It asks for 3000m CPU", "Ask for less.", "Verified by a re-run: 1 new node", "kubectl get pods Copy"]
    parts += ["What the autoscaler said", "180m short", "kube-system/logs 1100m", "NodeAffinity", "A line."]
    places = [text.index(part) for part in [*parts, "Too new for a scale-up", "encoder-0-1"]]
    assert places == sorted(places)


def test_an_unknown_template_neither_passes_nor_fails(client, cluster, clock):
    groups = [*make.workload().groups, GroupFit(name="at-zero", fits=None)]
    record(cluster, make.analysis(workloads=[make.workload(groups=groups)]))
    assert "at-zero Unknown not tested" in words(client.get(cluster.decisions.get().get_absolute_url()))


def test_the_drill_down_opens_after_the_pod_is_gone_and_says_how_it_ended(client, cluster, clock):
    record(cluster, make.analysis(workloads=[make.workload()]), make.frame(pods=[make.pod("encoder-0")]))
    record(cluster, make.analysis(at(15)), make.frame(at(15), [make.pod("encoder-0", "node-7", at(10))]))
    record(cluster, make.analysis(at(30)), make.frame(at(30)))
    text = words(client.get(cluster.decisions.get().get_absolute_url()))
    assert "Its last pods got a node." in text
    assert "after 10 s, on node-7" in text
    assert "Stuck" not in text


def test_an_old_link_leads_to_the_verdict_that_holds_now(client, told):
    first, second = told.decisions.order_by("pk")
    page = client.get(first.get_absolute_url()).content.decode()
    assert f'Pods still wait, for another reason: <a href="{second.get_absolute_url()}">' in page


def test_filters_and_paging(client, cluster, clock):
    workloads = [make.workload(f"web-{number:02}", Cause.POD_TOO_LARGE) for number in range(51)]
    record(cluster, make.analysis(workloads=[*workloads, make.workload("batch", Cause.TOO_NEW, namespace="jobs")]))

    def names(**query):
        return [row.name for row in client.get("/clusters/prod/decisions/", query).context["page"].rows]

    assert len({*names(), *names(page=2)}) == 52
    assert names(q="jobs") == names(q="jobs/BAT") == names(state="expected") == names(cause="too-new") == ["batch"]
    assert len(names(q="shop/web-0")) == 10
    assert names(q="shop/batch") == names(state="ended") == []


def test_the_demo_names_each_incident_and_leads_into_it(client, db, clock):
    clock.now = at(days=400)
    demo = make.cluster("overhead", kind="demo", title="DaemonSets eat it", description="Staged.", watched=False)
    record(demo, make.full_analysis())
    response = client.get("/?range=15m")
    assert "DaemonSets eat it Staged. DaemonSets take the room" in words(response)
    assert b'href="/clusters/overhead/"' in response.content
    overview = client.get("/clusters/overhead/")
    assert "2 pods cannot get a node" in words(overview)
    assert "Scale-up of 2 nodes" in words(overview)
    assert b"data-refresh" not in overview.content
