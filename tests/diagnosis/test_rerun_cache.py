"""An analysis that is given the last one's cache equals a fresh one."""

from datetime import timedelta
from itertools import count
from random import Random

import pytest

from decisions.cluster.decode import ObjectDecoder, plain_json
from decisions.cluster.names import HOSTNAME, ZONE
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.log import read_log
from decisions.cluster_autoscaler.simulator import scale_up
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory import Memory
from decisions.services.rerun_caches import RerunCaches
from tests.builders import GROUP_LABEL, NOW, autoscaler, declined, flatten, frame, full, manifest, node, pod, pods
from tests.simulator.random_clusters import APPS, ZONES, random_node, random_pods


class Watched:
    """A random cluster whose unchanged objects keep their identity, as a mirror's do."""

    def __init__(self, seed):
        self.rng, self.serial, self.decoder = Random(seed), count(), ObjectDecoder()
        self.at, self.objects, self.lines = NOW, {}, []
        self.restart()
        for change in [self.add_node] * 5 + [self.add_pods] * 12 + [self.move_volume]:
            change()
        self.put(pod("db-0", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
        self.put(pod("pinned-0", nodeSelector={HOSTNAME: "gone"}))

    def put(self, *items):
        for item in flatten(items):
            self.objects[item["kind"], item["metadata"]["name"]] = self.decoder.decode(plain_json(item))

    def any_of(self, kind):
        return self.rng.choice([name for own, name in self.objects if own == kind] or ["none"])

    def restart(self):
        self.put(autoscaler(self.rng.choice(["1.21.1", "1.28.7", "1.30.5"]), "--balance-similar-node-groups"))

    def add_node(self, name=None):
        made = random_node(self.rng, name or f"n{next(self.serial)}")
        made["metadata"]["labels"][GROUP_LABEL] = self.rng.choice("abcd")
        self.put(full(made) if self.rng.random() < 0.7 else made)

    def change_node(self):
        self.add_node(self.any_of("Node"))

    def add_pods(self):
        rng, on = self.rng, self.rng.choice([None, self.any_of("Node")])
        self.put(random_pods(rng, rng.choice(APPS), rng.randint(1, 4), on, 0.3, f"p{next(self.serial)}-"))

    def remove(self):
        kind = self.rng.choice(["Pod", "Pod", "Node"])
        self.objects.pop((kind, self.any_of(kind)), None)

    def move_volume(self):
        terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [self.rng.choice(ZONES)]}]}]
        self.put(
            manifest("PersistentVolume", "disk", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}})
        )
        self.put(manifest("PersistentVolumeClaim", "data", "shop", spec={"volumeName": "disk"}))

    def add_event(self):
        self.put(declined(self.any_of("Pod"), "2 Insufficient cpu"))

    def scale_up(self):
        plan = f"Final scale-up plan: [{{{self.rng.choice('abcd')} 1->2 (max: 9)}}]"
        self.lines.append(f"I{self.at:%m%d %H:%M:%S}.000000 1 orchestrator.go:295] {plan}")

    def next_frame(self):
        self.at += timedelta(seconds=self.rng.choice([15, 15, 900]))
        changes = [self.add_node, self.change_node, self.move_volume, self.add_event, self.scale_up, self.restart]
        for change in self.rng.choices([*changes, *[self.add_pods, self.remove] * 4], k=2):
            change()
        log, self.lines = tuple(read_log("\n".join(self.lines), self.at)), []
        return Frame(self.at, ClusterState(self.objects.values()), log)


class Forgetful(RerunCache):
    """Keeps nothing, even within one analysis."""

    def next_frame(self, cluster, behaviour):
        self.templates.put = lambda key, value: value


@pytest.mark.parametrize("seed", range(12))
def test_a_cached_analysis_equals_a_fresh_one_as_the_cluster_changes(seed):
    watched, cache, memory = Watched(seed), RerunCache(), Memory()
    for _ in range(10):
        one = watched.next_frame()
        expected, _ = analyse(one, memory, Options(), Forgetful())
        analysis, memory = analyse(one, memory, Options(), cache)
        assert analysis.workloads
        assert analysis == expected


def burst(app):
    return frame(full(node("n1")), pods(app, 9))


def test_an_unchanged_cluster_is_not_estimated_again(monkeypatch):
    cache = RerunCache()
    first, _ = analyse(burst("web"), Memory(), Options(), cache)
    monkeypatch.delattr(scale_up, "estimate")
    assert analyse(burst("web"), Memory(), Options(), cache)[0] == first


def test_the_cache_does_not_grow_as_workloads_come_and_go():
    cache, sizes = RerunCache(), []
    for number in range(8):
        analyse(burst(f"job{number}"), Memory(), Options(), cache)
        sizes.append(cache.size)
    assert sizes[-1] == sizes[2] > 0


def test_a_process_keeps_the_caches_used_last_and_lends_each_once():
    caches, lent = RerunCaches(most=2), {}
    for cluster in (1, 2, 3):
        with caches.lent(cluster) as lent[cluster]:
            pass
    with caches.lent(3) as kept, caches.lent(3) as overlapping, caches.lent(1) as dropped:
        assert (kept is lent[3], overlapping is lent[3], dropped is lent[1]) == (True, False, False)
