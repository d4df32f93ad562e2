"""Each verified fix, applied as its command says, gives the pods a node."""

import copy
import json
import random
import shlex

import pytest

from tests.karpenter.pending_builders import (
    ARCH,
    CATEGORY,
    CPU,
    ZONE,
    ZONES,
    affinity,
    daemonset,
    explain,
    flat,
    node_class,
    pods,
    pool,
    rule,
    spread,
)

MERGE_KEYS = {"containers": "name", "topologySpreadConstraints": "topologyKey"}


def merged(old, patch, key=""):
    if isinstance(patch, dict):
        both = (old or {}) | {name: merged((old or {}).get(name), value, name) for name, value in patch.items()}
        return {name: value for name, value in both.items() if value is not None}
    return [merged(old[0], patch[0])] if key in MERGE_KEYS else patch


def applied(items, command):
    items = copy.deepcopy(items)
    for words in map(shlex.split, command.split(" && ")):
        if words[0] == "echo":
            items.append(json.loads(words[1]))
            continue
        kind, name = words[words.index("patch") + 1 :][:2]
        patch = json.loads(words[-1])
        for one in items:
            if kind == "deployment" and one["kind"] == "Pod":
                one.update(merged(one, patch["spec"]["template"]))
            elif (one["kind"].lower(), one["metadata"]["name"]) == (kind, name):
                one.update(merged(one, patch))
    return items


def random_cluster(seed):
    rng = random.Random(seed)

    def some(*choices):
        return [one for one in choices if rng.random() < 0.35]

    pools = [
        pool(
            name,
            rng.choice(
                [rule(CPU, "2", "4"), rule(CPU, "9", operator="Lt"), rule(CPU, "16", "32", "48", operator="NotIn")]
            ),
            *some(rule(ARCH, "amd64"), rule(CATEGORY, "c", "m", minValues=2), rule(ZONE, rng.choice(ZONES))),
            weight=rng.randrange(3),
            **dict(some(("taint", name), ("labels", {"team": name}), ("limits", {"cpu": str(rng.randrange(12))}))),
        )
        for name in rng.sample(["batch", "general", "zeta"], rng.randint(1, 3))
    ]
    requests = {
        "cpu": rng.choice(["1", "3800m", "7", "12"]),
        **dict(some(("ephemeral-storage", "30Gi"), ("memory", "14Gi"))),
    }
    spec = rng.choice([{}, {}, spread("web"), affinity("podAntiAffinity", "web")])
    selector = dict(some((ARCH, "arm64"), ("team", "batch")))
    web = pods("web", rng.randint(1, 3), 0, requests, nodeSelector=selector, **spec)
    return flat([pools, node_class(), daemonset("agent", "300m"), web])


@pytest.mark.parametrize("batch", range(4))
def test_a_verified_fix_gives_the_pods_a_node(batch):
    checked = 0
    for seed in range(batch * 25, batch * 25 + 25):
        items = random_cluster(seed)
        for workload in explain(items).workloads:
            for fix in (fix for fix in workload.fixes if fix.verified):
                after = explain(applied(items, fix.command)).workloads
                assert {one.cause for one in after} == {"scale-up-in-progress"}, (seed, fix.summary)
                checked += 1
    assert checked >= 10
