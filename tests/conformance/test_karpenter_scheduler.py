"""Random clusters, answered by Karpenter's own scheduler."""

import json

import msgspec
import pytest

from decisions.cluster.prices import PriceList
from decisions.karpenter.catalogue import aws_catalogue
from decisions.karpenter.settings import KarpenterSettings
from decisions.karpenter.simulator.scheduler import Scheduler
from decisions.sources.files import read_frames
from tests.cases.scoring import CASES, expected

FOLDER = CASES / "karpenter"
TRUTH = expected("karpenter/scheduler/expected.json")
PRICES = msgspec.convert(json.loads((FOLDER / "prices.json").read_text())["prices"], PriceList)


@pytest.mark.parametrize("name", TRUTH)
def test_the_rerun_agrees_with_karpenter(name):
    (frame,) = read_frames([FOLDER / "scheduler" / name, FOLDER / "instance-types.json"])
    cluster, settings = frame.cluster, KarpenterSettings()

    def catalogue_of(pool):
        reference = pool.spec.template.spec.node_class_ref
        return aws_catalogue(cluster.node_classes[reference.kind, reference.name], frame.replies, PRICES, settings)

    pods = [
        pod
        for pod in cluster.unbound_pods
        if pod.is_unschedulable and not pod.nominated_node and not pod.pod_template.is_daemon
    ]
    plan = Scheduler(cluster, cluster.node_pools.values(), catalogue_of, settings, pods).run()
    for pool, ranges in TRUTH[name]["groups"].items():
        claims = [claim for claim in plan.claims if claim.pool.name == pool]
        found = {
            "nodes": len(claims),
            "pods": sum(len(claim.pods) for claim in claims),
            "hourly": sum(claim.hourly for claim in claims),
        }
        for key, (low, high) in ranges.items():
            assert low - 0.001 <= found[key] <= high + 0.001, (pool, key)
