"""Each index and cache gives what a scan gives."""

from random import Random

import pytest

from decisions.cluster.label_index import LabelIndex, SelectorIndex
from decisions.cluster.selectors import Requirement, all_match
from decisions.cluster_autoscaler.simulator.loop import place_pods
from decisions.scheduler import room_index
from decisions.scheduler.filters import node_affinity, node_unschedulable, taint_toleration
from decisions.scheduler.fit import fit_of
from decisions.scheduler.room_index import RoomIndex
from tests.builders import context
from tests.simulator.random_clusters import APPS, random_node, random_pods


@pytest.mark.parametrize("seed", range(20))
def test_the_label_indexes_miss_no_match_and_repeat_none(seed):
    rng = Random(seed)

    def requirement():
        operator = rng.choice(["In", "In", "In", "NotIn", "Exists", "DoesNotExist"])
        return Requirement(rng.choice("abc"), operator, tuple(rng.sample("xyz", rng.choice([1, 1, 2]))))

    pods = [(rng.choice("pq"), {key: rng.choice("xyz") for key in rng.sample("abc", 2)}) for _ in range(40)]
    selectors = [
        (rng.choice([None, [], ["p"], ["p", "q"], ["r"]]), tuple(requirement() for _ in range(rng.randrange(3))))
        for _ in range(40)
    ]
    by_label, by_selector = LabelIndex(), SelectorIndex()
    for number in range(40):
        by_label.add(*pods[number], number)
        by_selector.add(*selectors[number], number)
    pairs = [
        (p, s)
        for p, (namespace, labels) in enumerate(pods)
        for s, (namespaces, requirements) in enumerate(selectors)
        if (namespaces is None or namespace in namespaces) and all_match(requirements, labels)
    ]

    def matching(candidates):
        return [(p, s) for p, s in candidates if all_match(selectors[s][1], pods[p][1])]

    assert pairs
    assert matching((p, s) for p in range(40) for s in by_selector.candidates(*pods[p])) == pairs
    assert sorted(matching((p, s) for s in range(40) for p in by_label.candidates(*selectors[s]))) == pairs


def random_cluster(seed):
    rng = Random(seed)
    nodes = [random_node(rng, f"n{number}") for number in range(12)]
    running = [random_pods(rng, rng.choice(APPS), 1, f"n{n % 12}", 0.1, f"r{n}-") for n in range(10)]
    pending = [random_pods(rng, rng.choice(APPS), 1, None, 0.3, f"p{n}-") for n in range(15)]
    snapshot = context(nodes, running, pending, version="1.31").simulation.snapshot
    return snapshot, [pod.pod_template for pod in snapshot.cluster.unbound_pods]


@pytest.mark.parametrize("seed", range(30))
def test_pods_go_where_rounds_of_testing_every_node_put_them(seed, monkeypatch):
    monkeypatch.setattr(room_index, "_BLOCK", 3)
    snapshot, pod_templates = random_cluster(seed)
    node_infos = list(snapshot.node_infos.values())

    def scan(snapshot, pod_template, pods, _):
        fit, placed = fit_of(pod_template, snapshot), []
        for node_info in node_infos * pods:
            while len(placed) < pods and not fit.failures(node_info):
                snapshot.place(fit.pod_info, node_info)
                placed.append(node_info)
        return placed

    def outcome(place, hosts):
        with snapshot.fork():
            return [place(snapshot, pod_template, 7, hosts) for pod_template in pod_templates]

    expected = outcome(scan, None)
    assert any(expected)
    assert outcome(place_pods, RoomIndex(node_infos)) == outcome(place_pods, node_infos) == expected


@pytest.mark.parametrize("seed", range(20))
def test_the_shared_node_check_gives_what_each_pods_own_filters_give(seed):
    snapshot, pod_templates = random_cluster(seed)
    real = list(snapshot.node_infos.values())
    copies = [snapshot.add_copy(node_info, own_keys) for node_info in real for own_keys in ((), ("disk",))]
    for pod_template in pod_templates:
        fit = fit_of(pod_template, snapshot)
        own = [one.prepare(fit.pod_info, snapshot) for one in (node_unschedulable, taint_toleration, node_affinity)]
        for node_info in (*real, *copies, *real):
            assert fit.node_check(node_info) == [failure for check in own if check for failure in check(node_info)]
