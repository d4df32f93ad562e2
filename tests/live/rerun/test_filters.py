"""Our filters against the real kube-scheduler, on seeded random pods."""

from collections import Counter
from random import Random

import pytest

from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.fit import fit_of
from tests.builders import avoids, pod
from tests.live.admin import is_unschedulable
from tests.live.processes import wait_until
from tests.live.rerun.applying import create, current_frame
from tests.simulator.random_clusters import APPS, random_node, random_spec

WORDS = {
    Constraint.TAINT: "untolerated taint",
    Constraint.SELECTOR: "node affinity/selector",
    Constraint.PORT: "free ports",
    Constraint.RESOURCE: "Insufficient",
    Constraint.SPREAD_SKEW: "topology spread constraints",
    Constraint.AFFINITY: "match pod affinity rules",
    Constraint.ANTI_AFFINITY: "match pod anti-affinity rules",
    Constraint.EXISTING_ANTI_AFFINITY: "existing pods anti-affinity",
}
NODES = 7


def random_pod(rng, name, chance, **fields):
    app = rng.choice(APPS)
    return pod(name, app=app, owner=None, namespace="default", **random_spec(rng, app, chance), **fields)


def start(kube, rng):
    create(kube, [random_node(rng, f"n{number}") for number in range(NODES)])
    create(kube, [random_pod(rng, f"old-{number}", 0.15, on=f"n{rng.randrange(NODES)}") for number in range(10)])


def failures_by_node(simulation, name):
    fit = fit_of(simulation.cluster.pod(f"default/{name}").pod_template, simulation.snapshot)
    return {node_info.name: fit.failures(node_info) for node_info in simulation.snapshot.node_infos.values()}


def simulation_of(frame):
    return build_context(frame, Memory(), Options()).simulation


def schedulers_counts(message):
    counts = Counter()
    for item in message.partition("available: ")[2].partition(". ")[0].split(", "):
        count, _, reason = item.partition(" ")
        counts[next(rule for rule, words in WORDS.items() if words in reason)] += int(count)
    return counts


def our_counts(by_node):
    """The scheduler stops at a node's first failure, but names every short resource."""
    counts = Counter()
    for first, *others in by_node.values():
        counts[first.rule] += 1 + sum(other.rule is first.rule is Constraint.RESOURCE for other in others)
    return counts


@pytest.mark.parametrize("seed", range(3))
def test_each_node_is_refused_for_the_reason_that_the_scheduler_gives(kube, seed):
    rng = Random(seed)
    start(kube, rng)
    # The very last check refuses a probe everywhere, so the scheduler reports on every node and binds nothing.
    guard = avoids("unused")
    next(iter(guard["podAntiAffinity"].values()))[0]["labelSelector"] = {"matchLabels": {"probe": "yes"}}
    create(
        kube,
        [
            pod(f"guard-{n}", "0", "0", on=f"n{n}", owner=None, namespace="default", affinity=guard)
            for n in range(NODES)
        ],
    )
    create(kube, [random_pod(rng, f"probe-{number}", 0.35, labels={"probe": "yes"}) for number in range(100)])

    def compared():
        probes = kube.list("Pod", selector="probe=yes")
        if not all(map(is_unschedulable, probes)):
            return None
        simulation = simulation_of(current_frame(kube))
        return [
            (
                schedulers_counts(probe["status"]["conditions"][0]["message"]),
                our_counts(failures_by_node(simulation, probe["metadata"]["name"])),
            )
            for probe in probes
        ]

    pairs = wait_until(compared, "the scheduler's word on every probe")
    assert [ours for _, ours in pairs] == [theirs for theirs, _ in pairs]
    assert len({rule for theirs, _ in pairs for rule in theirs}) >= 6


def test_the_scheduler_binds_a_pod_exactly_when_some_node_passes(kube):
    rng = Random(11)
    start(kube, rng)
    outcomes = Counter()
    for number in range(40):
        made = random_pod(rng, f"new-{number}", 0.3)
        passing = {
            name
            for name, failures in failures_by_node(simulation_of(current_frame(kube, made)), f"new-{number}").items()
            if not failures
        }
        create(kube, made)
        stored = wait_until(
            lambda made=made: (found := kube.get(made))["status"].get("conditions") and found, "a decision"
        )
        assert stored["spec"].get("nodeName") in (passing or {None})
        outcomes[bool(passing)] += 1
        if not passing:
            kube.delete(made)
    assert min(outcomes[True], outcomes[False]) >= 5
