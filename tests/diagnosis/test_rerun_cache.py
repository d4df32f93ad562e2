"""An analysis that is given the last one's cache equals a fresh one."""

from datetime import timedelta
from itertools import count
from random import Random

import pytest
from msgspec.structs import replace

from decisions.cluster.decode import ObjectDecoder, plain_json
from decisions.cluster.names import HOSTNAME, ZONE
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.log import read_log
from decisions.cluster_autoscaler.simulator import scale_up
from decisions.cluster_autoscaler.simulator.eviction import EvictionRules
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.scheduler import kept_snapshot
from decisions.scheduler.fit import fit_of
from decisions.services.rerun_caches import RerunCaches
from tests.builders import (
    GROUP_LABEL,
    NOW,
    REQUIRED,
    autoscaler,
    declined,
    flatten,
    frame,
    full,
    manifest,
    node,
    objects,
    pod,
    pods,
    spread,
    status,
    term,
)
from tests.diagnosis.test_resource_claims import BY_DRIVER, asks, slice_of
from tests.simulator.random_clusters import APPS, ZONES, random_node, random_pods

BYSTANDERS = ("eel", "fox")
"""Few rules concern them, so their filters are kept from one frame to the next."""


class Watched:
    """A random cluster whose unchanged objects keep their identity, as a mirror's do."""

    def __init__(self, seed):
        self.rng, self.serial, self.decoder = Random(seed), count(), ObjectDecoder()
        self.at, self.objects, self.lines = NOW, {}, []
        self.restart()
        for change in [self.add_node] * 5 + [self.add_pods] * 12 + [self.add_repellent] * 3 + [self.move_volume]:
            change()
        self.put([pod(f"{app}-{on}", "10m", app=app, on=on) for app in BYSTANDERS for on in ("n1", "n2", "n3")])
        self.change_budget()
        self.change_attachment_limits()
        self.change_devices()
        self.put(pod("db-1", on="n0", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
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
        spec = {"csi": {"driver": "disks"}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
        self.put(manifest("PersistentVolume", "disk", spec=spec))
        self.put(manifest("PersistentVolumeClaim", "data", "shop", spec={"volumeName": "disk"}))

    def add_repellent(self):
        """A running pod whose rules differ from those of its replicas, also in their order."""
        rng, app = self.rng, self.rng.choice(APPS)
        terms = [term(rng.choice(BYSTANDERS), key) for key in rng.sample([HOSTNAME, ZONE], rng.randint(1, 2))]
        spec = {"affinity": {"podAntiAffinity": {REQUIRED: terms}}, "topologySpreadConstraints": spread(app)}
        spec["topologySpreadConstraints"][0]["maxSkew"] = rng.randint(1, 9)
        self.put(pod(f"r{rng.randrange(4)}", "100m", app=app, on=self.any_of("Node"), **spec))

    def move_pod(self):
        """It is bound, nominated or pending again, and keeps its pod template."""
        key, name = ("Pod", self.any_of("Pod")), self.any_of("Node")
        if (old := self.objects.get(key)) and not old.process:
            node_name, nominated = self.rng.choice([(name, ""), (name, ""), ("", name), ("", "")])
            self.objects[key] = replace(old, node_name=node_name, nominated_node=nominated)

    def change_budget(self):
        spec = {"selector": {"matchLabels": {"app": self.rng.choice(APPS)}}}
        allowed = {"disruptionsAllowed": self.rng.choice([0, 0, 1])}
        self.put(manifest("PodDisruptionBudget", self.rng.choice("xy"), "shop", spec=spec, status=allowed))

    def change_attachment_limits(self):
        drivers = [{"name": "disks", "allocatable": {"count": self.rng.choice([0, 9])}}]
        self.put([manifest("CSINode", name, spec={"drivers": drivers}) for own, name in self.objects if own == "Node"])

    def change_devices(self):
        rng = self.rng
        self.put(slice_of(self.any_of("Node"), rng.randint(0, 3)), asks(count=rng.randint(1, 3)))
        selectors = [{"cel": {"expression": BY_DRIVER}}]
        self.put(manifest("DeviceClass", "gpu", spec={"selectors": selectors}))
        claims = [{"name": "gpu", "resourceClaimTemplateName": "gpus"}]
        self.put(pod(f"gpu-{rng.randrange(4)}", "100m", on=self.any_of("Node"), resourceClaims=claims))

    def change_targets(self):
        self.put(status(dict.fromkeys("ab", (1, self.rng.randint(1, 4), 0, 9)), self.at))

    def add_event(self):
        self.put(declined(self.any_of("Pod"), "2 Insufficient cpu"))

    def scale_up(self):
        plan = f"Final scale-up plan: [{{{self.rng.choice('abcd')} 1->2 (max: 9)}}]"
        self.lines.append(f"I{self.at:%m%d %H:%M:%S}.000000 1 orchestrator.go:295] {plan}")

    def next_frame(self):
        self.at += timedelta(seconds=self.rng.choice([15, 15, 900]))
        changes = [self.add_node, self.change_node, self.move_volume, self.add_event, self.scale_up, self.restart]
        changes += [self.change_budget, self.change_attachment_limits, self.change_devices, self.change_targets] * 2
        changes += [self.add_pods, self.remove, self.add_repellent, self.move_pod] * 4
        for change in self.rng.choices(changes, k=3):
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


def answers(context):
    """All that a detector can read of the snapshot, in its order."""
    snapshot, pods = context.simulation.snapshot, list(context.cluster.pods.values())
    nodes = snapshot.node_infos.values()
    rules = EvictionRules(context.simulation, context.autoscaler.now)
    return (
        [(one.name, one.group, one.cpu, {key: free for key, free in one.others.items() if free}) for one in nodes],
        [[(pod_info.content, count) for pod_info, count in one.residents.items()] for one in nodes],
        [pod_info.content for pod_info in snapshot.topology.nodes_of],
        [[fit_of(pod.pod_template, snapshot).failures(one) for one in nodes] for pod in pods],
        [fit_of(pod.pod_template, snapshot).tells_apart([HOSTNAME]) for pod in pods],
        rules.blockages(pods),
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_kept_snapshot_answers_as_a_new_one(seed):
    """An analysis shows few of the filters' answers, so this compares them all."""
    watched, cache, snapshots = Watched(seed), RerunCache(), []
    for _ in range(12):
        one = watched.next_frame()
        context = build_context(one, Memory(), Options(), cache)
        assert answers(context) == answers(build_context(one, Memory(), Options()))
        snapshots.append(snapshot := context.simulation.snapshot)
        with snapshot.fork():
            for node_info in snapshot.node_infos.values():
                for pod_info, pods_there in list(node_info.residents.items()):
                    snapshot.place(pod_info, node_info, -pods_there)
    assert len(set(snapshots)) < len(snapshots)


def burst(app):
    return frame(full(node("n1")), pods(app, 9))


def test_an_unchanged_cluster_is_not_estimated_again(monkeypatch):
    cache = RerunCache()
    first, _ = analyse(burst("web"), Memory(), Options(), cache)
    monkeypatch.delattr(scale_up, "estimate")
    assert analyse(burst("web"), Memory(), Options(), cache)[0] == first


def test_a_new_claim_costs_nothing_for_pods_that_have_none(monkeypatch):
    cache, base = RerunCache(), objects(full(node("n1")), pods("web", 9))
    frames = [
        Frame(NOW, ClusterState([*base, *objects(manifest("PersistentVolumeClaim", name, "shop"))])) for name in "ab"
    ]
    first, _ = analyse(frames[0], Memory(), Options(), cache)
    monkeypatch.delattr(scale_up, "estimate")
    assert analyse(frames[1], Memory(), Options(), cache)[0] == first


def test_the_cache_does_not_grow_as_workloads_come_and_go(monkeypatch):
    cache, sizes = RerunCache(), []
    monkeypatch.setattr(kept_snapshot, "_WASTE_ALLOWED", 10)
    base = objects(full(node("n1")))
    for number in range(30):
        cluster = ClusterState([*base, *objects(pods(f"job{number}", 9))])
        analyse(Frame(NOW, cluster), Memory(), Options(), cache)
        sizes.append(cache.size)
    assert max(sizes[15:]) == max(sizes[:15]) > sizes[2]


def test_a_process_keeps_the_caches_used_last_and_lends_each_once():
    caches, lent = RerunCaches(most=2), {}
    for cluster in (1, 2, 3):
        with caches.lent(cluster) as lent[cluster]:
            pass
    with caches.lent(3) as kept, caches.lent(3) as overlapping, caches.lent(1) as dropped:
        assert (kept is lent[3], overlapping is lent[3], dropped is lent[1]) == (True, False, False)


def test_a_cache_that_is_too_large_gives_up_its_snapshot_first():
    analyse(burst("web"), Memory(), Options(), whole := RerunCache())
    caches = RerunCaches(most=whole.size - 1)
    with caches.lent(1) as cache:
        analyse(burst("web"), Memory(), Options(), cache)
    with caches.lent(1) as kept:
        assert (kept is cache, kept.snapshot) == (True, None)
