"""From records to the messages that are queued. Times are in minutes."""

import pytest

from decisions.alerts.evaluate import evaluate_records
from decisions.alerts.rules import RuleSpec
from decisions.alerts.transports.readable import readable_message
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause, Certainty
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.models import Alert, Cluster, Delivery, StoredRule
from decisions.services.alerts import add_silence, check_collection, close_alert, prune_alerts, save_rule
from decisions.services.clusters import remove_cluster
from tests.dashboard.sample_history import words
from tests.factories import at, autoscaler, finding, frame, group, pod, scale_up, workload

FIRED, UPDATED, RESOLVED = "alert.fired", "alert.updated", "alert.resolved"


@pytest.fixture(autouse=True)
def ops(channel):
    return channel()


def blocked(name="encoder", cause=Cause.DAEMONSET_OVERHEAD, **fields):
    return workload(name, cause, waiting=Waiting(helps=False), **fields)


def at_maximum(name="encoder", **fields):
    return blocked(name, Cause.MAX_SIZE_REACHED, subject="general-1", **fields)


def types(messages):
    return [message.type for message in messages]


def told():
    return sorted(Delivery.objects.values_list("channel__name", flat=True))


def test_its_commands_name_the_clusters_context(see, cluster):
    cluster.context = "prod-eu"
    cluster.save()
    [fired] = see(0, 1, 2, 3, workloads=[blocked(fixes=(Fix(summary="Look.", command="kubectl get pods"),))])
    assert fired.data.fixes[0].command == "kubectl --context=prod-eu get pods"


def test_it_fires_once_with_the_cause_the_fix_and_a_link_and_then_resolves(see, cluster):
    assert see(0, 1, workloads=[blocked(pods=2)]) == []
    [fired] = see(2, 3, 11, 60, workloads=[blocked(pods=2)])
    assert (fired.type, fired.data.severity, fired.data.rule) == (FIRED, "page", "workload-blocked")
    assert fired.data.title == "shop/encoder has 2 pods pending: DaemonSets take the room"
    assert fired.data.fixes[0].summary == "Request at most 2820m CPU."
    assert fired.data.url == f"https://whyscale.example/clusters/prod/decisions/{cluster.decisions.get().pk}/"
    running = frame(pods=[pod("encoder-0", "node-1"), pod("encoder-1", "node-1")])
    [resolved] = see(61, 62, 63, 70, frame=running)
    assert (resolved.type, resolved.data.id, resolved.data.sequence) == (RESOLVED, fired.data.id, 2)
    assert (resolved.data.resolution, resolved.data.resolved_at) == ("The pods got a node.", at(minutes=63))


def test_deleted_pods_are_not_said_to_have_a_node(see):
    see(0, 2, workloads=[blocked()])
    assert see(3, 5, frame=frame())[0].data.resolution == "The pods were deleted before they got a node."


@pytest.mark.parametrize("helps", [True, None])
def test_a_cause_that_may_clear_by_itself_waits_longer(see, helps):
    stuck = [workload(waiting=Waiting(helps=helps))]
    assert see(0, 9, workloads=stuck) == []
    assert see(10, workloads=stuck)[0].data.rule == "workload-stuck"


def test_one_odd_collection_wakes_nobody_however_old_the_pod(see):
    assert see(60, workloads=[blocked()]) + see(60.25, 65) == []
    assert not Alert.objects.exists()


def test_a_busy_workload_is_judged_by_its_oldest_pod_of_the_moment(see):
    for minute in range(0, 30, 3):
        assert see(minute, workloads=[workload(pods=[f"p{minute}"], since=at(minutes=minute - 1))]) == []


def test_a_pods_age_is_by_the_clusters_clock(see, cluster):
    cluster.clock_skew = -3600
    assert see(0, 1, workloads=[blocked(since=at(hours=-1))]) == []


@pytest.mark.parametrize("cause", sorted(EXPECTED_WAITS))
def test_an_expected_wait_alerts_only_when_a_rule_names_it(see, cause):
    assert see(0, 60, workloads=[blocked(cause=cause)]) == []
    save_rule(RuleSpec(name="waits", when="workload-stuck", causes=(cause,)))
    assert types(see(61, 62, workloads=[blocked(cause=cause)])) == [FIRED]


def test_a_possible_verdict_is_a_ticket_until_it_is_likely(see, channel):
    channel("pager", "pagerduty")
    [ticket] = see(0, 30, workloads=[blocked(certainty=Certainty.POSSIBLE)])
    assert (ticket.data.severity, told()) == ("ticket", ["ops"])
    assert ticket.data.title.endswith("(possible)")
    update, page = see(31, workloads=[blocked(certainty=Certainty.LIKELY)])
    assert (update.type, update.data.previous.severity, page.type) == (UPDATED, "ticket", FIRED)
    assert see(32, 50, workloads=[blocked(certainty=Certainty.POSSIBLE)]) == []


def test_one_root_cause_is_one_alert(see):
    many = [at_maximum(f"app-{number}", pods=number + 1) for number in range(40)]
    [fired] = see(0, 2, 20, workloads=many, groups=[group(size=10)])
    assert fired.data.title == "40 workloads have 820 pods pending: Group at its maximum (general-1)"
    assert (fired.data.workload_count, fired.data.workloads[0].name, fired.data.namespace) == (40, "app-39", None)
    assert see(21, 30, workloads=many[:3], groups=[group(size=10)]) == []


def test_workloads_that_each_hold_their_own_cause_are_apart(see):
    assert types(see(0, 2, workloads=[blocked("a"), blocked("b")])) == [FIRED, FIRED]


def test_a_new_cause_is_an_update_and_a_restless_one_is_damped(see):
    [fired] = see(0, 2, workloads=[blocked()])
    [update] = see(3, workloads=[at_maximum()])
    assert (update.type, update.data.id) == (UPDATED, fired.data.id)
    assert (update.data.previous.cause, update.data.cause) == ("daemonset-overhead", "max-size-reached")
    for minute in (4, 6):
        assert see(minute, workloads=[blocked()]) + see(minute + 1, workloads=[at_maximum()]) == []
    assert [m.data.cause for m in see(7.5, 8, 20, workloads=[blocked(cause=Cause.POD_TOO_LARGE)])] == ["pod-too-large"]


def test_alerts_that_turn_out_to_share_a_cause_become_one(see):
    see(0, 2, workloads=[blocked("a"), blocked("b")])
    update, resolved = see(3, 5, workloads=[at_maximum("a"), at_maximum("b")])
    assert (update.type, update.data.workload_count, resolved.type) == (UPDATED, 2, RESOLVED)
    assert resolved.data.resolution.startswith("The pods are still pending, under another alert")


def test_a_node_on_its_way_resolves_nothing_until_it_comes(see):
    see(0, 2, workloads=[blocked()])
    assert see(3, 15, workloads=[workload(cause=Cause.SCALE_UP_IN_PROGRESS)]) == []
    assert Alert.objects.get().note == "The pods are still pending. Current cause: A node is on its way."
    newcomers = workload(cause=Cause.SCALE_UP_IN_PROGRESS, pods=["new"], since=at(minutes=16))
    assert types(see(16, 18, workloads=[newcomers])) == [RESOLVED]


@pytest.mark.parametrize("cause", [Cause.AUTOSCALER_DOWN, Cause.CLOUD_ACCESS_DENIED])
def test_a_halted_autoscaler_is_one_new_page_and_hides_no_other(see, cause):
    [first] = see(0, 2, workloads=[blocked()])
    halted = {"workloads": [blocked(name, cause, subject="autoscaler") for name in ("encoder", "web")]}
    [page] = see(3, 4, 10, **halted, findings=[finding(cause, "autoscaler")], autoscaler=autoscaler(state="down"))
    assert (page.type, page.data.cause, page.data.workload_count) == (FIRED, cause, 2)
    assert see(11, 30, workloads=[blocked()], autoscaler=autoscaler(state="unknown")) == []
    [over] = see(31, 33, workloads=[blocked()])
    assert (over.data.id, over.data.resolution) == (page.data.id, "The autoscaler is running again.")
    assert Alert.objects.get(resolved_at=None).uid == first.data.id


def test_a_halt_pages_with_no_pod_pending_but_a_retired_autoscaler_does_not(see):
    assert see(0, 10, autoscaler=autoscaler(state="down", summary="Karpenter provides nodes here.")) == []
    [page] = see(11, 14, findings=[finding(Cause.CLUSTER_UNHEALTHY, "cluster")])
    assert (page.data.rule, page.data.severity) == ("autoscaler-down", "page")


def test_missing_data_neither_resolves_nor_fires(see):
    imbalance = finding(Cause.OVER_PROVISIONING, evidence=[Evidence(source="log", text="Estimated 41 nodes")])
    assert types(see(0, 15, workloads=[blocked()], findings=[imbalance], groups=[group(size=9)])) == [FIRED] * 3
    see(16, workloads=[blocked(), blocked("late")], findings=[imbalance], groups=[group(size=9)])
    assert see(17, 60, 120, frame=frame(listed=())) == []
    unseen = {"workloads": [blocked()], "groups": [group(size=None)]}
    assert see(121, 200, **unseen, frame=frame(log=None)) == []
    assert Alert.objects.filter(state="firing").count() == 3


@pytest.mark.parametrize("cause", [Cause.OVER_PROVISIONING, Cause.AUTOSCALER_ERROR])
def test_an_alert_whose_source_is_gone_for_a_day_closes_as_unknown(see, client, cluster, cause):
    logged = finding(cause, evidence=[Evidence(source="log", text="...")])
    assert types(see(0, 15, findings=[logged])) == [FIRED]
    assert see(16, 1454, frame=frame(log=None)) == []
    [closed] = see(1455, 1520, frame=frame(log=None))
    note = "could no longer read the autoscaler's log"
    assert (closed.type, closed.data.outcome) == (RESOLVED, "unknown")
    assert note in closed.data.resolution
    assert readable_message(closed).title.startswith("Closed, and may still hold")
    assert "Closed, and may still hold" in words(client.get(f"/alerts/{closed.data.id}/"))
    assert "Evidence lost" in words(client.get(cluster.findings.get().get_absolute_url()))


def test_an_alert_that_is_closed_by_hand_for_lack_of_its_source_stays_closed(see, cluster):
    see(0, 15, findings=[finding(Cause.AUTOSCALER_ERROR, evidence=[Evidence(source="log", text="...")])])
    see(16, frame=frame(log=None))
    close_alert(Alert.objects.get())
    assert see(17, 60, frame=frame(log=None)) == []
    assert cluster.findings.get().lost_sources == ["log"]


def test_an_alert_on_a_size_that_is_unknown_for_a_day_closes_as_unknown(see):
    assert types(see(0, 15, groups=[group(size=9)])) == [FIRED]
    assert see(16, 1455, groups=[group(size=None)]) == []
    [closed] = see(1456, 1520, groups=[group(size=None)])
    assert closed.data.outcome == "unknown"


def test_an_alert_that_is_seen_to_be_over_has_cleared(see):
    see(0, findings=[finding(Cause.OVER_PROVISIONING)])
    [resolved] = see(1, 60)
    assert resolved.data.outcome == "cleared"
    assert readable_message(resolved).title.startswith("Resolved")


def test_flapping_is_damped(see):
    messages = see(0, 2, workloads=[blocked()])
    for minute in range(3, 20, 2):
        messages += see(minute) + see(minute + 1, workloads=[blocked()])
    assert types(messages) == [FIRED]
    for minute in range(21, 70, 7):
        messages += see(minute, minute + 3) + see(minute + 4, minute + 6, workloads=[blocked()])
    assert types(messages) == [FIRED, RESOLVED, FIRED]


def test_a_full_group_is_a_ticket_that_becomes_a_page_while_pods_wait(see):
    groups = [group(size=9), group("fixed", size=3, min=3, max=3), group("roomy", size=8)]
    [ticket] = see(0, 14, 15, groups=groups)
    assert (ticket.data.title, ticket.data.severity) == ("general-1 is near its maximum", "ticket")
    full = [group(size=10)]
    stuck = [at_maximum(since=at(minutes=16))]
    assert {message.data.severity for message in see(16, 17, groups=full, workloads=stuck)} <= {"ticket"}
    [page] = see(18, groups=full, workloads=stuck)
    assert (page.type, page.data.id, page.data.severity) == (UPDATED, ticket.data.id, "page")
    assert types(see(19, 21, groups=full)) == [RESOLVED]
    assert [message.data.severity for message in see(22, 37, groups=full)] == ["ticket"]
    assert (
        see(38, 98, groups=[group(size=4)])[0].data.resolution
        == "The node group's target is now 4 and its maximum is 10."
    )


def test_a_failed_scale_up_and_its_cause_are_one_alert(see):
    failed = scale_up(outcome="timed-out", finished_at=at())
    [ticket] = see(0, groups=[group()], scale_ups=[failed])
    assert (ticket.data.title, ticket.data.severity) == ("A scale-up of general-1 timed out", "ticket")
    [update] = see(1, groups=[group()], findings=[finding(Cause.CLOUD_CAPACITY, "general-1")])
    assert (update.type, update.data.cause) == (UPDATED, "cloud-capacity")
    assert see(10, 70, 80, groups=[group(backoff=True)]) == []
    assert types(see(81, 83, groups=[group()])) == [RESOLVED]


def test_a_later_scale_up_that_works_resolves_a_failed_one(see):
    see(0, groups=[group()], scale_ups=[scale_up(outcome="failed")])
    assert types(see(5, 7, groups=[group()], scale_ups=[scale_up("up-2", at(60), outcome="ready")])) == [RESOLVED]


def test_findings_are_tickets_and_an_imbalance_must_last(see):
    findings = [finding(), finding(Cause.OVER_PROVISIONING), finding(Cause.VERSION_SKEW, "autoscaler")]
    assert [(m.data.rule, m.data.severity) for m in see(0, 59, findings=findings)] == [("over-provisioning", "ticket")]
    assert [(m.data.rule, m.data.severity) for m in see(60, findings=findings)] == [("zone-imbalance", "ticket")]


@pytest.mark.parametrize(
    ("filters", "matches"),
    [
        ({"clusters": ("pro*",), "namespaces": ("shop",), "groups": ("general",), "causes": ("daemonset-*",)}, True),
        ({"namespaces": ("!dev",)}, True),
        ({"clusters": ("staging",)}, False),
        ({"namespaces": ("s*", "!shop")}, False),
        ({"groups": ("gpu",)}, False),
        ({"causes": ("cloud-*",)}, False),
    ],
)
def test_a_rule_filters_and_routes_without_a_second_alert(see, channel, filters, matches):
    channel("team", takes="named")
    save_rule(RuleSpec(name="team", when="workload-blocked", channels=("team",), **filters))
    messages = see(0, 2, workloads=[blocked()], groups=[group(aliases=["general"])])
    assert (told(), len({message.data.id for message in messages})) == (["ops", "team"] if matches else ["ops"], 1)


def test_a_finding_about_a_workload_is_in_its_namespace(see):
    save_rule(RuleSpec(name="over-provisioning", namespaces=("shop",)))
    findings = [finding(Cause.OVER_PROVISIONING, subject) for subject in ("shop/web", "bank/web", "shop")]
    assert [message.data.subject for message in see(0, findings=findings)] == ["shop/web"]


def test_a_rule_whose_channel_has_gone_does_not_fall_silent(see, channel):
    team = channel("team")
    save_rule(RuleSpec(name="workload-blocked", channels=("team",)))
    team.delete()
    assert (types(see(0, 2, workloads=[blocked()])), told()) == ([FIRED], ["ops"])


def test_turning_a_rule_off_does_not_claim_that_the_pods_run(see):
    see(0, 2, workloads=[blocked()])
    for name in ("workload-blocked", "workload-stuck"):
        save_rule(RuleSpec(name=name, enabled=False))
    assert "still pending, but no rule matches" in see(3, 5, workloads=[blocked()])[0].data.resolution


def test_a_new_channel_hears_of_what_is_firing(see, channel):
    see(0, 2, workloads=[blocked()])
    channel("late")
    assert (types(see(3, 4, workloads=[blocked()])), told()) == ([FIRED], ["late", "ops"])


def test_a_silence_expires(see, clock):
    add_silence("10m", namespace="shop")
    assert see(0, 2, 9, workloads=[blocked()]) == []
    assert Alert.objects.filter(state="firing", silenced=True).exists()
    assert types(see(10, workloads=[blocked()])) == [FIRED]


def test_a_silence_on_one_namespace_does_not_hide_anothers_pods(see, clock):
    add_silence("1h", namespace="shop")
    assert types(see(0, 2, workloads=[at_maximum(), at_maximum(namespace="bank")])) == [FIRED]


def test_silenced_pods_do_not_turn_a_ticket_into_a_page(see, clock):
    add_silence("1h", namespace="shop")
    assert [m.data.severity for m in see(0, 5, 15, workloads=[at_maximum()], groups=[group(size=10)])] == ["ticket"]


def test_a_silenced_alert_still_resolves_and_stays_silent_when_it_returns(see):
    see(0, 2, workloads=[blocked()])
    add_silence("1h", alert=Alert.objects.get())
    assert see(3, workloads=[blocked(cause=Cause.POD_TOO_LARGE)]) == []
    assert types(see(4, 6)) == [RESOLVED]
    assert [m.data.workloads[0].name for m in see(7, 9, workloads=[blocked(), blocked("other")])] == ["other"]


@pytest.mark.parametrize("kind", [Cluster.Kind.IMPORTED, Cluster.Kind.DEMO])
def test_history_sends_nothing(see, cluster, clock, kind):
    cluster.kind = kind
    cluster.save()
    see(0, 60, workloads=[blocked()])
    clock.advance(days=1)
    check_collection()
    assert not Alert.objects.exists()


def test_being_unable_to_collect_pages_and_resolves_nothing_else(see, clock):
    see(0, 2, workloads=[blocked()])
    Cluster.objects.update(last_error="The API server answered 401.", failing_since=at(minutes=3))
    for minute in (3, 7, 8, 20):
        clock.now = at(minutes=minute)
        check_collection()
    blind = Alert.objects.get(key="collection")
    assert (blind.fired_at, blind.severity, Delivery.objects.count()) == (at(minutes=8), "page", 2)
    assert "answered 401" in blind.content.summary
    Cluster.objects.update(last_error="", failing_since=None)
    for minute in (21, 23):
        see(minute, workloads=[blocked()])
        check_collection()
    assert list(Alert.objects.order_by("pk").values_list("state", flat=True)) == ["firing", "resolved"]


def test_collections_that_succeed_without_the_pods_page_too(see):
    for minute in (0, 5):
        see(minute, frame=frame(listed=("Node",)))
        check_collection()
    alert = Alert.objects.get(state="firing")
    assert alert.content.summary.startswith("The cluster's pods or nodes cannot be listed")


def test_a_restart_after_a_long_stop_pages_nobody(see, clock):
    see(0)
    clock.advance(days=1)
    check_collection()
    for minute in (1441, 1450):
        see(minute)
        check_collection()
    assert (Alert.objects.count(), Delivery.objects.count()) == (0, 0)


@pytest.mark.parametrize("purge", [False, True])
def test_the_alerts_of_a_removed_cluster_end(see, purge):
    see(0, 2, workloads=[blocked()])
    remove_cluster("prod", purge=purge)
    check_collection()
    assert Delivery.objects.latest("pk").event == RESOLVED
    assert "no longer watches" in Alert.objects.get().note


def test_closing_by_hand_and_pruning(see, clock):
    see(0, 2, workloads=[blocked("a"), blocked("b")])
    closed, kept = Alert.objects.order_by("pk")
    close_alert(closed)
    close_alert(closed)
    assert Delivery.objects.filter(event=RESOLVED).count() == 1
    clock.advance(days=4)
    prune_alerts()
    assert set(Delivery.objects.values_list("state", flat=True)) == {"failed"}
    clock.advance(days=30)
    prune_alerts()
    assert (list(Alert.objects.all()), Delivery.objects.count()) == ([kept], 0)


def test_a_steady_state_writes_nothing_and_its_queries_do_not_grow(see, cluster, clock, django_assert_max_num_queries):
    see(0, 2, workloads=[blocked(f"app-{number}") for number in range(60)])
    with django_assert_max_num_queries(11) as queries:
        evaluate_records(cluster, clock.advance(minutes=20))
    assert all(query["sql"].startswith("SELECT") for query in queries)


def test_a_silenced_ticket_still_pages_once_pods_wait(see):
    groups = [group(size=9)]
    see(0, 15, groups=groups)
    add_silence("7d", alert=Alert.objects.get())
    assert see(16, groups=groups) == []
    [page] = see(17, 30, groups=groups, workloads=[at_maximum()])
    assert page.data.severity == "page"


def test_a_stored_rule_that_cannot_be_used_stops_no_other(see, caplog):
    StoredRule.objects.create(name="later", origin="dashboard", detail='{"name": "later", "when": "not-yet-known"}')
    StoredRule.objects.create(name="workload-blocked", origin="dashboard", detail="{")
    assert types(see(0, 2, workloads=[blocked()])) == [FIRED]
    assert caplog.text.count("Rule later cannot be used") == 1
