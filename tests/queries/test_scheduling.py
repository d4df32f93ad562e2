"""Time to schedule, from frames to the target and to /metrics."""

import random
from datetime import timedelta

import pytest

from decisions.cluster.errors import InputError
from decisions.cluster.pods import PodTemplate
from decisions.models import Decision, MetricNamespace, PodWait, SchedulingTarget
from decisions.models.fields import to_micros
from decisions.queries.base import Span
from decisions.queries.columns import Micros
from decisions.queries.scheduling import time_to_schedule
from decisions.reports.period import period_report
from decisions.reports.prices import PriceTable
from decisions.reports.target import share_in_time
from decisions.services.configuration import apply_configuration
from decisions.services.prune import prune
from decisions.services.record import record
from tests import factories as f
from tests.api.test_metrics import scrape
from tests.factories import at


@pytest.fixture
def configure(db, settings, tmp_path):
    def apply(text):
        settings.CONFIG_FILE = str(tmp_path / "whyscale.yaml")
        (tmp_path / "whyscale.yaml").write_text(text)
        apply_configuration()

    return apply


def bound(name, created, scheduled, namespace="shop"):
    return f.pod(name, "node-1", at(scheduled), created=at(created), pod_template=PodTemplate(namespace=namespace))


def collect(cluster, seconds, pods=(), workloads=()):
    pending = [f.pod(name) for workload in workloads for name in workload.pods]
    record(cluster, f.analysis(at(seconds), workloads=workloads), f.frame(at(seconds), [*pods, *pending]))


def counts(cluster, since=0, until=90):
    result = time_to_schedule([cluster], Span(at(since), at(until)))
    return result.on_time, result.late, result.left, result.overdue, result.excluded


@pytest.fixture
def recorded(cluster):
    """With 30 s allowed: quick, runner and exact are in time, slow is late, gone leaves, stuck is overdue."""
    slow, exact, gone = (f.workload(name, pods=[name]) for name in ("slow", "exact", "gone"))
    stuck, young = f.workload("stuck", "max-size-reached", ["stuck"]), f.workload("young", "too-new", since=at(80))
    pods = [bound("old", -9, -8)]
    collect(cluster, 0, pods, [slow, exact, gone, stuck])
    pods += [bound("quick", 10, 11), bound("runner", 10, 10, "ci"), bound("exact", 0, 30)]
    collect(cluster, 30, pods, [slow, stuck])
    pods += [bound("slow", 0, 50)]
    collect(cluster, 60, pods, [stuck])
    collect(cluster, 90, pods, [stuck, young])
    return cluster


def test_pods_that_never_got_a_node_count_against_the_target(recorded, configure, client, clock):
    configure("time_to_schedule: {target: 99% within 30 seconds}")
    clock.now = at(90)
    assert counts(recorded) == (3, 1, 1, 1, 0)
    assert counts(recorded, until=45) == (3, 0, 1, 2, 0)
    assert counts(recorded, since=30) == (0, 1, 0, 1, 0)
    assert period_report(recorded, at(0), at(90), PriceTable()).summary[0] == (
        "The time-to-schedule target of 99% within 30 s was missed: 50% of 6 pods got a node in time. "
        "1 pod got a node late, 1 pod left without being seen on a node and 1 pod was still pending past that time. "
        "Not counted yet: 1 pod still pending, for less than that time."
    )
    answer = client.get("/api/v1/clusters/prod/time-to-schedule/").json()["time_to_schedule"]
    assert (answer["share"], answer["met"]) == (0.5, False)
    assert "Target missed" in client.get("/clusters/prod/").text


def test_exclusions(recorded, configure):
    configure("time_to_schedule: {target: 50% within 30s, exclude: {namespaces: [ci], causes: [max-size-reached]}}")
    assert counts(recorded) == (2, 1, 1, 0, 2)
    assert time_to_schedule([recorded], Span(at(0), at(90))).met


def test_time_without_a_collection_makes_no_pod_overdue(recorded):
    assert counts(recorded, until=3600) == (4, 0, 1, 0, 0)


@pytest.mark.parametrize(("late", "shown", "met"), [(100, "99.9%", True), (101, "99.89%", False)])
def test_a_near_miss_does_not_read_as_the_target(cluster, configure, late, shown, met):
    configure("time_to_schedule: {target: 99.9% within 5m}")
    for seconds, pods in ((1, 100_000 - late), (301, late)):
        cluster.unseen_waits.create(at=at(1), namespace="shop", seconds=seconds, pods=pods)
    result = time_to_schedule([cluster], Span(at(0), at(1)))
    assert (share_in_time(result), result.met) == (shown, met)


def test_history_from_before_unseen_pods_were_counted_is_marked(recorded):
    assert not time_to_schedule([recorded], Span(at(-60), at(90))).lacks_unseen_pods
    recorded.first_observed_at = at(-30)
    assert time_to_schedule([recorded], Span(at(-60), at(90))).lacks_unseen_pods


def test_the_totals_outlive_pruning(recorded, client, clock):
    totals = {
        ("time_to_schedule_seconds_bucket", "prod", "1.0"): 2,
        ("time_to_schedule_seconds_bucket", "prod", "30.0"): 3,
        ("time_to_schedule_seconds_bucket", "prod", "+Inf"): 4,
        ("time_to_schedule_seconds_sum", "prod"): 81,
        ("pods_left_unscheduled_total", "prod"): 1,
        ("stuck_pod_seconds_total", "daemonset-overhead", "prod"): 120,
        ("stuck_pod_seconds_total", "max-size-reached", "prod"): 90,
    }
    assert scrape(client).items() >= totals.items()
    clock.advance(days=400)
    prune()
    assert not recorded.unseen_waits.exists()
    collect(recorded, 400 * 86400, workloads=[f.workload("stuck", "max-size-reached", ["stuck"]), f.workload("young")])
    assert scrape(client).items() >= totals.items()


def test_only_named_namespaces_get_a_label(cluster, configure, client, clock):
    configure("metrics: {namespaces: [shop, idle]}")
    collect(cluster, 0)
    collect(cluster, 15, [bound("a", 1, 2), bound("b", 1, 2, "ci-1"), bound("c", 1, 2, "ci-2")])
    found = {key[2]: value for key, value in scrape(client).items() if key[0] == "time_to_schedule_seconds_count"}
    assert found == {"shop": 1, "idle": 0, "_other": 2}


@pytest.mark.parametrize("seed", range(4))
def test_each_pod_counts_once_whenever_the_collections_fall(cluster, client, clock, seed):
    chance = random.Random(seed)
    lives = {f"p{n}": (start := chance.randint(1, 900), start + chance.choice((0, 1, 40, 400))) for n in range(40)}
    for now in (0, *sorted(chance.sample(range(1, 1400), 15)), 1400):
        # A listing is a little older than its collection.
        on_nodes = [bound(name, *life) for name, life in lives.items() if life[1] <= now - 20]
        waiting = [f.workload(name, pods=[name], since=at(a)) for name, (a, b) in lives.items() if a <= now - 20 < b]
        collect(cluster, now, on_nodes, waiting)
    waits = [end - start for start, end in lives.values()]
    assert scrape(client)["time_to_schedule_seconds_sum", "prod"] == sum(waits)
    assert counts(cluster, until=1400) == (40 - waits.count(400), waits.count(400), 0, 0, 0)


@pytest.mark.parametrize("microseconds", [0, 1, 999_999])
def test_the_database_gives_exact_microseconds(recorded, microseconds):
    moment = at(59) + timedelta(microseconds=microseconds)
    for model in (Decision, PodWait):
        model.objects.update(start=moment)
        assert set(model.objects.values_list("start", flat=True)) == {moment}
    assert set(Decision.objects.values_list(Micros("start"), flat=True)) == {to_micros(moment)}


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("time_to_schedule: {target: 101% within 5m}", "up to 100%"),
        ("time_to_schedule: {target: 99% within 5 months}", "99% within 5 minutes"),
        ("time_to_schedule: {target: 99% within 0s}", "from 1 second"),
        ("time_to_schedule: 99% within 5m", "expected a mapping"),
        ("time_to_schedule: {target: 99% within 5m, exclude: {causes: [typo]}}", "'typo' is not the code"),
        ("time_to_schedule: {target: 99% within 5m, exclude: {namespaces: [ci-*]}}", "Patterns are not taken"),
        (f"metrics: {{namespaces: {[f'n{n}' for n in range(51)]}}}", "at most 50"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(configure, text, error):
    configure("time_to_schedule: {target: 95 % within 1 hour 30 minutes}\nmetrics: {namespaces: [shop]}")
    with pytest.raises(InputError, match=error):
        configure(text)
    assert (SchedulingTarget.objects.get().within_seconds, MetricNamespace.objects.count()) == (5400, 1)
