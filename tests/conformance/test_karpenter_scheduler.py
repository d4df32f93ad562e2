"""Random clusters, answered by Karpenter's own scheduler.

In the recorded runs a pod with a bound volume lost that volume's zone and its own topology rules: in case 037, a volume
in us-west-2c gets a node from a NodePool that has only us-west-2b. Karpenter does that when it cannot read the
PersistentVolume. On a real API server it can, as the many-causes recording shows, and so does the re-run.
"""

import gzip
import json

import pytest

from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.sources.files import read_uploads
from tests.cases.scoring import CASES, expected

FOLDER = CASES / "karpenter"
TRUTH = expected("karpenter/scheduler/expected.json")
CATALOGUE = [(name, (FOLDER / name).read_bytes()) for name in ("instance-types.json", "prices.json")]
# Each opens more than 12 NodeClaims, where Go's sort no longer keeps the order of equally full ones.
TIES = ("033.json.gz", "075.json.gz", "091.json.gz")


def listing(name):
    return json.loads(gzip.decompress((FOLDER / "scheduler" / name).read_bytes()))


def as_the_recorded_runs_saw_it(cluster):
    bound = {item["spec"]["claimRef"]["name"] for item in cluster["items"] if item["kind"] == "PersistentVolume"}
    for spec in (item["spec"] for item in cluster["items"] if item["kind"] == "Pod" and "nodeName" not in item["spec"]):
        if any(volume["persistentVolumeClaim"]["claimName"] in bound for volume in spec.get("volumes", ())):
            affinity = {"nodeAffinity": spec.get("affinity", {}).get("nodeAffinity", {})}
            spec.update(volumes=[], topologySpreadConstraints=[], affinity=affinity)
    return cluster


def estimates(cluster):
    frame = read_uploads([("cluster.json", json.dumps(cluster).encode()), *CATALOGUE])
    return {group.name: group.estimate for group in analyse(frame, Memory(), Options())[0].groups}


@pytest.mark.parametrize("name", TRUTH)
def test_the_rerun_agrees_with_karpenter(name):
    found = estimates(as_the_recorded_runs_saw_it(listing(name)))
    for pool, ranges in TRUTH[name]["groups"].items():
        for key, (low, high) in ranges.items():
            margin = {"nodes": 0, "pods": 3, "hourly": 0.3}[key] if name in TIES else 0.001
            assert low - margin <= getattr(found[pool], key) <= high + margin, (pool, key)


def test_a_pod_gets_no_node_outside_its_volumes_zone():
    assert estimates(listing("037.json.gz"))["pool0"].pods == 35
    assert TRUTH["037.json.gz"]["groups"]["pool0"]["pods"] == [36, 36]
