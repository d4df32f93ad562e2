"""Karpenter's objects and controller on a real API server, with the rights of deploy/rbac.yaml alone."""

import zlib
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from dashboard.cli.doctor.cluster import check_frame
from decisions.diagnosis.frame import Options, Source
from decisions.sources.live import frame_from_snapshot
from tests.live.karpenter import CORE, create, install_definitions, node_class, node_pool
from tests.live.sources.helpers import gaps, manifest
from tests.live.sources.servers import Answer, Kubelet, refusal


def is_karpenters(path):
    return "/apis/karpenter" in path or "/apis/eks" in path


@pytest.fixture
def logs(admin, control_plane):
    """Of two replicas, of which the second leads."""
    with Kubelet(control_plane.api_server) as kubelet:
        admin.create_node("node-1", kubelet_port=kubelet.server_port)
        container = {"name": "controller", "image": "example.invalid/karpenter/controller:1.13.0"}
        for name in ("karpenter-a", "karpenter-b"):
            admin.apply(manifest("Pod", name, "kube-system", spec={"nodeName": "node-1", "containers": [container]}))
        lead(admin, "karpenter-b")
        install_definitions(admin)
        create(admin, node_class())
        create(admin, node_pool("general"))
        yield kubelet.logs


def lead(admin, name):
    spec = {"holderIdentity": f"{name}_1f2e", "renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
    admin.apply(manifest("Lease", "karpenter-leader-election", "kube-system", "coordination.k8s.io/v1", spec=spec))


def said(collection):
    return [record.reason for record in collection.frame.karpenter_log]


def test_everything_is_read_and_the_log_follows_the_leader(admin, watcher, logs):
    logs["karpenter-b"].write_json("first")
    about = {"kind": "NodePool", "name": "general"}
    admin.apply(manifest("Event", "pool", "default", reason="NoCompatibleInstanceTypes", involvedObject=about))
    first = watcher.collect()
    cluster = first.frame.cluster
    assert (first.frame.gaps, first.frame.log, said(first)) == ((), None, ["first"])
    assert Source.LOG in first.seen
    assert (list(cluster.node_pools), list(cluster.node_classes)) == (["general"], [("EC2NodeClass", "default")])
    assert "NoCompatibleInstanceTypes" in [event.reason for event in cluster.events]
    stored = b"".join(map(zlib.decompress, msgspec.msgpack.decode(first.snapshot)["tables"].values()))
    assert (b"usw2-az1" in stored, b"hunter2" in stored) == (True, False)
    checks = [check.text for check in check_frame(first.frame, watcher.connection, Options(), [])]
    assert "Version 1.13.0, in kube-system/karpenter-b." in checks

    logs["karpenter-b"].write_json("before the restart")
    logs["karpenter-b"].restart()
    logs["karpenter-b"].write_json("after it")
    assert said(watcher.collect(new_process=True)) == ["before the restart", "after it"]

    logs["karpenter-b"].write_json("last")
    logs["karpenter-a"].write_json("leading")
    lead(admin, "karpenter-a")
    assert said(watcher.collect()) == ["last", "leading"]


def test_a_claim_that_lived_between_two_collections_is_seen(admin, watcher, logs):
    watcher.collect()
    failure = {"type": "Launched", "status": "Unknown", "reason": "Unauthorized", "message": "may not CreateFleet"}
    claim = manifest("NodeClaim", "general-x7k2p", None, CORE, status={"conditions": [failure]})
    claim["metadata"]["labels"] = {"karpenter.sh/nodepool": "general"}
    admin.delete(create(admin, claim))

    for cluster in (watcher.collect().frame.cluster, frame_from_snapshot(watcher.snapshot).cluster):
        [gone] = cluster.gone_claims.values()
        assert (cluster.node_claims, gone.pool, gone.status.conditions[0].reason) == ({}, "general", "Unauthorized")
    assert not watcher.collect(datetime.now(UTC) + timedelta(minutes=21)).frame.cluster.gone_claims


def test_the_leaders_metrics_are_cut_to_those_in_use(proxy, proxied, logs):
    size = 'karpenter_cloudprovider_instance_type_cpu_cores{instance_type="m5.large"} 2\n'
    answer = Answer(body=f"go_goroutines 9\n{size}".encode())
    proxy.fault = lambda path: answer if path.endswith("karpenter-b:8080/proxy/metrics") else None
    proxied.change(metrics=True)
    for frame in (proxied.collect().frame, frame_from_snapshot(proxied.snapshot)):
        assert frame.karpenter_metrics.splitlines(keepends=True)[1:] == [size]


def test_a_refusal_is_a_gap_only_where_karpenter_runs(admin, proxy, proxied):
    proxy.fault = lambda path: refusal(403) if is_karpenters(path) else None
    assert gaps(proxied.collect(), Source.CLUSTER) == []
    admin.create_node("launched", labels={"karpenter.sh/nodepool": "general"})
    found = gaps(proxied.collect(), Source.CLUSTER)
    assert [text.partition(".")[0] for text in found] == [f"No permission to read node{s}" for s in ("pools", "claims")]


def test_absent_kinds_are_asked_for_only_now_and_then(admin, proxy, proxied):
    def asked(now=None):
        proxy.requests.clear()
        assert gaps(proxied.collect(now, new_process=True), Source.CLUSTER) == []
        return len([path for path in proxy.paths() if is_karpenters(path)])

    proxy.fault = lambda path: refusal(404) if is_karpenters(path) else None
    assert [asked(), asked(), asked(datetime.now(UTC) + timedelta(minutes=11))] == [5, 0, 5]
