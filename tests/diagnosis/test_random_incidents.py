"""What must hold for any cluster, tried on seeded random ones."""

import copy
import os
import subprocess
import sys
from contextlib import suppress
from random import Random

import msgspec
import pytest
import yaml

from decisions.cluster.errors import InputError
from decisions.cluster.names import NODE_TEMPLATE_TAG, ZONE
from decisions.cluster.nodes import Taint
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.codes import Section
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.review import review_nodes
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.review.cluster_autoscaler.workloads import review_workloads
from decisions.diagnosis.whatif import parse_changes, what_if
from tests.builders import (
    GROUP_LABEL,
    ago,
    asg,
    autoscaler,
    declined,
    event,
    flatten,
    frame,
    full,
    manifest,
    pod,
    status,
    taint,
)
from tests.simulator.random_clusters import APPS, ZONES, random_node, random_pods, random_spec

SEEDS = range(60)
VERSIONS = ("1.20.0", "1.21.1", "1.23.1", "1.26.5", "1.28.7", "1.30.5", "1.33.1", "1.36.1")
FLAGS = (
    *("--balance-similar-node-groups", "--max-nodes-total=5", "--cores-total=0:20", "--memory-total=0:50"),
    *("--expander=least-waste", "--new-pod-scale-up-delay=2m", "--force-ds", "--max-nodes-per-scaleup=2"),
)
REASONS = ("1 Insufficient cpu", "1 max node group size reached", "1 in backoff after failed scale-up", "")
MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
}


def random_group(rng, name):
    """Its objects, its sizes for the status, and AWS's answers."""
    model, zones = random_node(rng, name), rng.sample(ZONES, rng.choice([1, 1, 3]))
    names, items = [f"{name}-{number}" for number in range(rng.choice([0, 1, 1, 2, 3]))], []
    for member in names:
        made = random_node(rng, member) if rng.random() < 0.15 else copy.deepcopy(model)
        zone = rng.choice(zones)
        made["metadata"] |= {"name": member, "creationTimestamp": ago(rng.choice([1, 60, 60]))}
        made["metadata"]["labels"] |= {"kubernetes.io/hostname": member, GROUP_LABEL: name, ZONE: zone}
        made["spec"] |= {"providerID": f"aws:///{zone}/i-{member}", "unschedulable": rng.random() < 0.05}
        made["spec"]["taints"] += [taint("node.cilium.io/agent-not-ready")] * (rng.random() < 0.05)
        made["status"]["conditions"][0]["status"] = str(rng.random() > 0.07)
        items += full(made) if rng.random() < 0.6 else [made]
        items += random_pods(rng, rng.choice(APPS), rng.randint(0, 2), member, prefix=member)
        items += [pod(f"agent-{member}", "600m", on=member, app="agent", owner="DaemonSet")] * (rng.random() < 0.7)
    target = len(names) + rng.choice([0, 0, 0, 1])
    sizes = (rng.randint(0, 1), target, target + rng.choice([0, 1, 20, 20]))
    tags = {f"{NODE_TEMPLATE_TAG}label/disk": rng.choice(["ssd", "hdd"])} if rng.random() < 0.5 else {}
    taints = [Taint("team", "a", "NoSchedule")] * (rng.random() < 0.2)
    state = rng.choice(["NoActivity"] * 6 + ["InProgress", "Backoff"])
    answers = asg(name, sizes, zones, names, tags, {"disk": "ssd"}, taints)
    return items, (len(names), target, sizes[0], sizes[2], state), answers


def random_workload(rng, app, group):
    spec, items = random_spec(rng, app, 0.3), []
    if rng.random() < 0.25:
        spec["containers"][0]["resources"]["requests"]["cpu"] = rng.choice(["1800m", "3800m", "40"])
    if rng.random() < 0.15:
        where = {"key": ZONE, "operator": "In", "values": [rng.choice(ZONES)]}
        reach = {"required": {"nodeSelectorTerms": [{"matchExpressions": [where]}]}}
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": app}}]
        items += [manifest("PersistentVolume", app, spec={"nodeAffinity": reach})]
        items += [manifest("PersistentVolumeClaim", app, "shop", spec={"volumeName": app})] * (rng.random() < 0.8)
    spec |= {"owner": rng.choice(["Deployment"] * 3 + ["StatefulSet", "Job", None]), "age": rng.choice([0, 3, 30])}
    spec["priority"] = rng.choice([0] * 9 + [-100])
    for number in range(rng.randint(1, 4)):
        name = f"{app}-new{number}"
        plan = f"pod triggered scale-up: [{{{group} 0->1 (max: 9)}}]"
        items += [pod(name, app=app, **copy.deepcopy(spec))]
        items += rng.choice([[], [declined(name, rng.choice(REASONS))], [event(name, "TriggeredScaleUp", plan)]])
    return items


def random_incident(seed, most_workloads=3):
    """The objects, and keywords for `builders.frame`."""
    rng = Random(seed)
    groups = {f"g{number}": random_group(rng, f"g{number}") for number in range(rng.randint(1, 4))}
    items = [group[0] for group in groups.values()]
    items += [
        random_workload(rng, app, rng.choice(list(groups))) for app in rng.sample(APPS, rng.randint(1, most_workloads))
    ]
    if rng.random() < 0.85:
        items += autoscaler(rng.choice(VERSIONS), *rng.sample(FLAGS, rng.randint(0, 2)))
    if rng.random() < 0.85:
        items.append(status({name: group[1] for name, group in groups.items() if rng.random() < 0.9}))
    cloud = [group[2] for group in groups.values()] if rng.random() < 0.5 else []
    return flatten(items), {"cloud": cloud, "timed": rng.random() < 0.8}


def answer(seed):
    items, fields = random_incident(seed)
    return analyse(frame(items, **fields), Memory(), Options())[0]


def merged(old, patch, key=None):
    """A strategic merge, as far as our patches use it."""
    if isinstance(patch, dict):
        old = old or {}
        both = old | {name: merged(old.get(name), value, name) for name, value in patch.items()}
        return {name: value for name, value in both.items() if value is not None}
    if not isinstance(patch, list) or key not in MERGE_KEYS or {"$patch": "replace"} in patch:
        return [entry for entry in patch if entry != {"$patch": "replace"}] if isinstance(patch, list) else patch
    changes = {entry[MERGE_KEYS[key]]: entry for entry in patch}
    return [merged(entry, changes.get(entry[MERGE_KEYS[key]], {})) for entry in old]


def state_of(snapshot):
    return {
        name: (node_info.cpu, node_info.memory, node_info.slots, dict(node_info.residents))
        for name, node_info in snapshot.node_infos.items()
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_the_reviews_leave_the_snapshot_as_it_was(seed):
    items, fields = random_incident(seed)
    context = build_context(frame(items, **fields), Memory(), Options())
    before = state_of(context.simulation.snapshot)
    first, pending = review_workloads(context, None)
    review_nodes(context, None, is_quiet=False)
    assert state_of(context.simulation.snapshot) == before
    second, again = review_workloads(context, None)
    assert (second, again.estimates, again.fitting_pods) == (first, pending.estimates, pending.fitting_pods)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_verified_patch_makes_the_pod_fit(seed):
    items, fields = random_incident(seed, most_workloads=1)
    for workload in analyse(frame(items, **fields), Memory(), Options())[0].workloads:
        # The others also change a group, or hold for one of its nodes as the sample.
        for fix in workload.fixes if "differ" not in workload.summary else ():
            if not (fix.verified and fix.patch) or "changes together" in fix.summary:
                continue
            change = yaml.safe_load(fix.patch)["spec"]
            change = change if workload.kind == "Pod" else change["template"]["spec"]
            rule = {"affinity": change["affinity"]} if "Running replicas" in fix.summary else {}
            patched = []
            for item in items:
                name, owners = item["metadata"]["name"], item["metadata"].get("ownerReferences", ())
                is_pod = item["kind"] == "Pod"
                is_replica = is_pod and any(owner["name"] in (workload.name, f"{workload.name}-h") for owner in owners)
                own = change if name in workload.pods else rule if is_replica else {}
                # Other pending pods would compete for the room.
                if not is_pod or name in workload.pods or item["spec"]["nodeName"]:
                    patched += [merged(item, {"spec": own})] if is_pod else [item] * (item["kind"] != "Event")
            for after in analyse(frame(patched, **fields), Memory(), Options())[0].workloads:
                assert after.cause.section is not Section.NO_TEMPLATE, fix.summary
                assert after.cause not in ("max-size-reached", "cluster-limit-reached"), fix.summary


@pytest.mark.parametrize("seed", SEEDS)
def test_what_if_accounts_for_every_pod(seed):
    items, fields = random_incident(seed)
    rng, made = Random(seed), frame(items, **fields)
    name = rng.choice(answer(seed).workloads).name
    asked = {
        "replicas": [f"{name}={rng.randint(0, 30)}"],
        "requests": [f"{name}=cpu={rng.randint(1, 5)}"],
        "maxima": ["g0=7"],
        "groups": ["big=like=g0,cpu=16"],
        "lost_zones": [rng.choice(ZONES)],
        "version": rng.choice(VERSIONS),
    }
    with suppress(InputError):
        forecast = what_if(made, Memory(), Options(), parse_changes(**dict(rng.sample(list(asked.items()), 2))))
        assert forecast.placed + sum(len(workload.pods) for workload in forecast.stuck) <= forecast.pods
        assert all(group.max is None or group.after <= group.max for group in forecast.groups)


def all_answers(seeds):
    return msgspec.json.encode([answer(seed) for seed in seeds])


def test_the_answers_do_not_depend_on_the_hash_seed():
    script = f"import sys, {__name__} as own; sys.stdout.buffer.write(own.all_answers(own.SEEDS))"
    elsewhere = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True, check=True
    )
    assert msgspec.json.decode(elsewhere.stdout) == msgspec.json.decode(all_answers(SEEDS))
