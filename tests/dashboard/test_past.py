"""A link to the past shows the same whatever is collected later."""

import random
import re

import pytest
from msgspec.structs import replace

from decisions import links
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.models import Decision
from decisions.models.revisions import values_at, with_revision
from decisions.services.record import record
from tests import factories as make
from tests.dashboard.sample_history import chart, words
from tests.factories import at
from tests.sources.recorded import frames_of

PAGES = (
    *("", "decisions/", "findings/", "groups/", "scale-ups/", "scale-downs/", "zones/", "nodes/"),
    *("decisions/?state=stuck", "decisions/?state=ended", "scale-ups/?outcome=in-progress", "nodes/?q=cache-1"),
    *("groups/?since=2026-10-01", "zones/?since=2026-10-01"),
)
ANSWERS = (
    *("", "autoscaler/", "gaps/", "decisions/", "pods/", "findings/", "groups/", "nodes/", "blockers/", "zones/"),
    "cost/",
    *("spreads/", "decisions/?certainty=likely", "decisions/?outcome=scheduled", "pods/?outcome=scheduled"),
)


def busy_cluster(seed, steps=9):
    """Collections in which every figure moves, and much is seen some seconds after it happened."""
    pick = random.Random(seed)
    pending, bound, ups, downs = {}, [], {}, []
    for step in range(steps):
        now, earlier = at(15 * step), at(15 * step - 12)
        for name in [name for name in pending if pick.random() < 0.35]:
            bound.append(make.pod(name, "node-0", earlier))
            del pending[name]
        pending |= {f"web-{step}-{number}": earlier for number in range(pick.randrange(3))}
        causes = {name: pick.choice([Cause.CLOUD_CAPACITY, Cause.SCALE_UP_IN_PROGRESS]) for name in pending}
        words_now = {"certainty": pick.choice(list(Certainty)), "summary": f"As of step {step}."}
        workloads = []
        for cause in sorted(set(causes.values())):
            workload = make.workload("web", cause, [name for name in causes if causes[name] == cause], **words_now)
            pods = tuple(replace(pod, since=pending[pod.name]) for pod in workload.pending)
            workloads.append(replace(workload, pending=pods, since=min(pod.since for pod in pods)))
        for key, up in ups.items():
            if up.outcome == "in-progress" and pick.random() < 0.5:
                ending = {"outcome": pick.choice(["ready", "failed"]), "finished_at": earlier}
                ups[key] = replace(up, needed=1, burst_requested=step, summary=f"Ended by {step}.", **ending)
        ups[step] = make.scale_up(f"up-{step}", earlier, burst="burst", workloads=["shop/web"], needed=None)
        downs.append(make.scale_down(f"old-{step}", earlier))
        nodes = [
            make.node(
                f"node-{number}",
                pick.choice([Cause.POD_LOCAL_STORAGE] * 5 + [Cause.UTILIZATION_HIGH]),
                idle_cpu=100 * pick.randrange(40),
                pod=f"shop/cache-{pick.randrange(2)}",
                hourly=pick.randrange(1, 4) / 10,
                price_source="aws",
                created=at(number * 5),
                **words_now,
            )
            for number in range(3)
        ]
        analysis = make.analysis(
            now,
            autoscaler=make.autoscaler(summary=f"Loop {step}.", last_loop=now),
            workloads=workloads,
            groups=[make.group(size=1 + step), make.group(f"brief-{step}")],
            scale_ups=list(ups.values()),
            scale_downs=downs,
            findings=[make.finding(subject=name, **words_now) for name in "abc" if pick.random() < 0.7],
            nodes=nodes,
            cost=make.cost(*(name for name in "ab" if pick.random() < 0.7), monthly=100.0 * pick.randrange(1, 4)),
            blockers=[make.blocker(cause, idle_cpu=100 * pick.randrange(40)) for cause in list(Cause)[-2:]],
            zones=[make.zone(nodes=2 + step // 4, requested_cpu=pick.randrange(8000))],
            workload_zones=[make.workload_zones(pods={"us-west-2a": 1 + step})],
            gaps=[f"Gap {step // 3}."],
        )
        yield analysis, make.frame(now, [*bound, *map(make.pod, pending)])


def recorded(name):
    memory = Memory()
    for frame in frames_of(name):
        analysis, memory = analyse(frame, memory, Options())
        yield analysis, frame


def addresses(cluster, moment, with_records):
    home = cluster.get_absolute_url()
    paths = ["/", *(home + page for page in PAGES), "/api/v1/clusters/", *(f"/api/v1{home}{one}" for one in ANSWERS)]
    paths.append(cluster.groups.earliest("pk").get_absolute_url())
    if cluster.autoscaler_kinds == "karpenter":
        paths += [row.get_absolute_url() for row in (*cluster.groups.all(), *cluster.scale_ups.all())]
    if with_records:
        for kind in (cluster.decisions, cluster.findings, cluster.scale_ups, cluster.scale_downs):
            paths += [row.get_absolute_url() for row in kind.order_by("-pk")[:3]]
    return [f"{path}{'&' if '?' in path else '?'}at={links.instant(moment)}" for path in paths]


def shown(client, address):
    """Without the age of the cluster's data and the choices of a form, which are about the present."""
    response = client.get(address)
    assert response.status_code == 200, address
    if address.startswith("/api/"):
        return re.sub(r'"observed_at": ?"[^"]*"', "", response.content.decode())
    traces = chart(response) if b'class="chart"' in response.content else None
    response.content = re.sub(rb"<form.*?</form>", b"", response.content, flags=re.DOTALL)
    return re.sub(r"collected [\d ]+(s|min)[\d s]* ago", "", words(response)), traces


@pytest.mark.parametrize(
    "source", [1, 2, 3, "healthy-cycle", "no-capacity", "karpenter-healthy-cycle", "karpenter-never-joins"]
)
def test_figures_and_states_at_a_moment_are_the_same_whatever_is_collected_later(client, db, clock, source):
    is_synthetic = isinstance(source, int)
    collections = list(busy_cluster(source) if is_synthetic else recorded(source))
    cluster, split = make.cluster(interval=300), len(collections) // 2
    for analysis, frame in collections[:split]:
        record(cluster, analysis, frame)
    moment = cluster.observed_at + (collections[split][0].at - cluster.observed_at) * 0.6
    clock.now = collections[split][0].at
    before = {address: shown(client, address) for address in addresses(cluster, moment, is_synthetic)}
    for analysis, frame in collections[split:]:
        record(cluster, analysis, frame)
    clock.now = cluster.observed_at
    for address, expected in before.items():
        assert shown(client, address) == expected, address


def test_each_moment_keeps_its_own_figures_in_one_row(client, cluster, clock):
    for step, requested in enumerate((6400, 4000, 1120)):
        clock.now = at(15 * step)
        record(cluster, make.analysis(clock.now, zones=[make.zone(requested_cpu=requested)]))
    assert cluster.zone_sizes.count() == 1
    for query, share in (("?at=2026-11-02T08:00:14Z", "80%"), ("?at=2026-11-02T08:00:15Z", "50%"), ("", "14%")):
        assert f"8.0 {share}" in words(client.get(f"/clusters/prod/zones/{query}"))


def test_revisions_are_found_across_blocks_and_stay_small():
    packed, pick = b"", random.Random(0)
    values = [{"idle_cpu": 50 * pick.randrange(80), "summary": "Its pods request over half."} for _ in range(300)]
    for step, value in enumerate(values):
        packed = with_revision(packed, at(15 * (step + 1)), value)
    assert [values_at(packed, at(15 * step)) for step in range(301)] == [*values, {}]
    assert len(packed) < 12 * len(values)


def test_a_scale_up_is_in_progress_until_it_was_seen_to_end(client, cluster, clock):
    record(cluster, make.analysis(at(0), scale_ups=[make.scale_up()]))
    record(cluster, make.analysis(at(15), scale_ups=[make.scale_up(outcome="failed", finished_at=at(5))]))
    clock.now = at(20)
    for path in ("/clusters/prod/", cluster.scale_ups.get().get_absolute_url()):
        then = words(client.get(path, {"at": "2026-11-02T08:00:10Z"}))
        assert ("In progress" in then, "Failed" in then, "Failed" in words(client.get(path))) == (True, False, True)


def test_an_age_redirects_to_the_time_that_it_means(client, told):
    assert client.get("/?at=90s").url == "/?at=2026-11-02T08:00:50Z"
    moved = client.get("/clusters/prod/zones/?q=a&at=90s&since=2m").url
    assert moved == "/clusters/prod/zones/?q=a&at=2026-11-02T08:00:50Z&since=2026-11-02T08:00:20Z"
    assert client.get(moved).status_code == client.get("/?at=now").status_code == 200


def test_a_record_from_after_the_moment_opens_as_it_is_now(client, told):
    path = told.scale_ups.get().get_absolute_url()
    assert client.get(path, {"at": "2026-11-02T08:00:10Z"}).url == path


def test_a_cloud_fault_is_one_decision_while_its_certainty_alternates(cluster):
    levels = [Certainty.CONFIRMED, Certainty.LIKELY] * 2
    for step, level in enumerate(levels):
        record(
            cluster, make.analysis(at(step), workloads=[make.workload("web", Cause.CLOUD_CAPACITY, certainty=level)])
        )
    assert cluster.decisions.count() == 1
    assert [cluster.decisions.at(at(step)).get().certainty for step in range(4)] == levels


def test_decisions_that_an_older_version_split_by_certainty_become_one(cluster):
    record(cluster, make.analysis(workloads=[make.workload(), make.workload("other", certainty=Certainty.LIKELY)]))
    Decision.objects.update(name="encoder")
    record(cluster, make.analysis(at(15), workloads=[make.workload(pods=["encoder-0", "other-0"])]))
    assert [row.pods for row in cluster.decisions.current()] == [2]
    assert [row.pods for row in cluster.pod_counts.current()] == [2]
