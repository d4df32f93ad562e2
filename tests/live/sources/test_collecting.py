"""Listing and catching up, with the rights of deploy/rbac.yaml alone."""

import zlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec

from decisions.diagnosis.frame import Source
from decisions.sources.kubernetes import credentials, mirror, objects
from decisions.sources.kubernetes.kinds import KARPENTER_KINDS, KINDS
from decisions.sources.live import frame_from_snapshot, read_live
from decisions.sources.snapshot import Cursors
from decisions.sources.table import pack
from tests.live.admin import node
from tests.live.sources.helpers import gaps, manifest, pod, pod_names
from tests.live.sources.servers import Answer


def test_the_shipped_role_reads_every_kind(admin, watcher, autoscaler):
    autoscaler.start("ca-1", "--expander=priority").write("Starting main loop")
    priorities = {"priorities": "10: [general]"}
    admin.apply(manifest("ConfigMap", "cluster-autoscaler-priority-expander", "kube-system", data=priorities))
    admin.create_deployment("web", namespace="shop")
    admin.apply(pod("lone"))
    for reason in ("NotTriggerScaleUp", "Pulled"):
        about = {"kind": "Pod", "namespace": "shop", "name": "lone"}
        admin.apply(manifest("Event", reason.lower(), "shop", reason=reason, involvedObject=about))

    collection = watcher.collect()

    frame, cluster = collection.frame, collection.frame.cluster
    assert frame.gaps == ()
    assert cluster.listed == {"ConfigMap", "Lease", *(kind.name for kind in KINDS)} - {
        "ProvisioningRequest",
        "ScaledObject",
    }
    assert collection.seen == {Source.CLUSTER, Source.EVENTS, Source.STATUS, Source.LOG}
    assert pod_names(collection) == ["ca-1", "lone"]
    assert list(cluster.controllers) == [("Deployment", "shop", "web")]
    assert [event.reason for event in cluster.events if event.namespace == "shop"] == ["NotTriggerScaleUp"]
    assert len(cluster.config_maps) == 2
    assert [lease.spec.holder_identity for lease in cluster.leases] == ["ca-1"]
    assert [record.message for record in frame.log] == ["Starting main loop"]
    assert frame.server_version.startswith("v1.")
    stored = b"".join(map(zlib.decompress, msgspec.msgpack.decode(collection.snapshot)["tables"].values()))
    assert b"lone" in stored
    assert b"hunter2" not in stored


def test_catching_up_in_another_process_lists_nothing(admin, proxy, proxied, monkeypatch):
    monkeypatch.setattr(mirror, "PAGE_SIZE", 2)
    pods = [admin.apply(pod(f"web-{number}")) for number in range(5)]
    assert len(pod_names(proxied.collect())) == 5
    assert len(proxy.paths("/pods?limit")) == 3

    admin.delete(pods[0])
    admin.patch(pods[1], {"metadata": {"labels": {"changed": "yes"}}})
    admin.apply(pod("web-5"))
    admin.create_node("new")
    proxy.requests.clear()
    collection = proxied.collect(new_process=True)

    cluster = collection.frame.cluster
    assert proxy.paths("limit=") == []
    assert pod_names(collection) == [f"web-{number}" for number in range(1, 6)]
    assert cluster.pod("shop/web-1").pod_template.labels == {"changed": "yes"}
    assert cluster.pod("shop/web-5").pod_template is cluster.pod("shop/web-2").pod_template
    assert list(frame_from_snapshot(proxied.snapshot).cluster.nodes) == ["new"]


def test_what_has_not_changed_is_the_same_object_in_the_next_collection(admin, watcher):
    """The analysis keeps its work by identity."""
    admin.create_node("n1")
    admin.apply(pod("web-0"))
    before = watcher.collect().frame.cluster
    admin.create_node("n2")
    admin.apply(pod("web-1"))
    after = watcher.collect().frame.cluster

    assert list(after.nodes) == ["n1", "n2"]
    assert after.nodes["n1"] is before.nodes["n1"]
    assert after.pod("shop/web-0") is before.pod("shop/web-0")
    assert after.pod("shop/web-1").pod_template is before.pod("shop/web-0").pod_template


def test_devices_are_read_at_the_first_api_version_that_the_server_has(admin, watcher, monkeypatch):
    kinds = [replace(kind, versions=("v9", *kind.versions)) if kind.optional else kind for kind in KINDS]
    monkeypatch.setattr(objects, "KINDS", kinds)
    driver, version = "gpu.example.com", "resource.k8s.io/v1"
    pool = {"name": "g1", "generation": 1, "resourceSliceCount": 1}
    offered = {"driver": driver, "nodeName": "g1", "pool": pool, "devices": [{"name": "gpu-0"}]}
    selectors = [{"cel": {"expression": f'device.driver == "{driver}"'}}]
    wanted = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": 2}}]}}
    admin.create_node("g1")
    admin.apply(manifest("ResourceSlice", "g1", api_version=version, spec=offered))
    admin.apply(manifest("DeviceClass", "gpu", api_version=version, spec={"selectors": selectors}))
    admin.apply(manifest("ResourceClaimTemplate", "gpus", "shop", version, spec={"spec": wanted}))
    admin.apply(pod("train", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpus"}]))

    cluster = watcher.collect().frame.cluster

    needs = cluster.devices.needs(cluster.pod("shop/train").pod_template)
    assert (cluster.devices.on_node("g1"), needs.counts, needs.is_exact) == ({driver: 1}, {driver: 2}, True)


def test_listings_are_gzipped_and_connections_are_kept(admin, proxy, proxied):
    large = pod("large")
    large["metadata"]["annotations"] = {"filler": "x" * 200_000}
    admin.apply(large)
    assert pod_names(proxied.collect()) == ["large"]
    assert proxy.bytes_sent < 100_000
    proxied.collect()
    assert proxy.connections <= len(KINDS) + len(KARPENTER_KINDS)


def test_a_backlog_of_changes_is_caught_up_whole(admin, watcher):
    watcher.collect()
    for number in range(150):
        admin.request("POST", "/api/v1/nodes", node(f"node-{number}"))
    assert len(watcher.collect().frame.cluster.nodes) == 150


def test_a_pods_service_account_is_enough(control_plane, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(control_plane.reader_token)
    (tmp_path / "ca.crt").symlink_to(control_plane.api_server.certificate)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.api_server.port))
    assert {"Pod", "Node"} < read_live().cluster.listed


def test_heartbeats_rewrite_no_snapshot(admin, watcher, autoscaler):
    autoscaler.start("ca-1")
    first = watcher.collect()
    autoscaler.lead("ca-1")
    beat = {"type": "Ready", "lastHeartbeatTime": "2031-01-01T00:00:00Z"}
    admin.patch(node("node-1"), {"status": {"conditions": [beat]}}, "/status")

    second = watcher.collect()

    assert second.snapshot is None
    assert len(second.cursors) < 2000
    assert second.frame.cluster.leases != first.frame.cluster.leases
    latest = frame_from_snapshot(watcher.snapshot, watcher.cursors)
    assert (latest.at, latest.cluster.leases) == (second.frame.at, second.frame.cluster.leases)


def test_what_was_stored_is_rebuilt_when_it_cannot_be_trusted(admin, proxy, proxied):
    admin.apply(pod("web"))
    proxied.collect()

    def lists_again(now=None, **cursor_changes):
        proxied.cursors = pack(msgspec.structs.replace(Cursors.read(proxied.cursors), **cursor_changes))
        proxy.requests.clear()
        collection = proxied.collect(now, new_process=True)
        assert collection.is_another_cluster == ("cluster_uid" in cursor_changes)
        return pod_names(collection) == ["web"] and not proxy.paths("watch=")

    proxied.snapshot = proxied.snapshot[:-20]
    assert lists_again()
    assert lists_again(schema="of an older release")
    assert lists_again(cluster_uid="of a cluster that had this name")
    assert lists_again(versions={"Pod": "999999999"})
    assert lists_again(datetime.now(UTC) + timedelta(hours=7))


def test_a_hidden_autoscaler_is_a_gap(admin, watcher):
    admin.create_node("gke", labels={"cloud.google.com/gke-nodepool": "default"})
    collection = watcher.collect()
    assert collection.frame.log is None
    assert "GKE runs the autoscaler in its control plane" in gaps(collection, Source.LOG)[0]
    assert collection.seen == {Source.CLUSTER, Source.EVENTS}


def test_metrics_need_their_own_role(admin, proxy, proxied, autoscaler):
    autoscaler.start("ca-1", "--address=:9090")
    assert proxied.collect().frame.metrics is None
    assert proxy.paths("/proxy/") == []

    proxied.change(metrics=True)
    assert "deploy/rbac-metrics.yaml" in gaps(proxied.collect(), Source.METRICS)[0]

    # The API server will not proxy to a pod on loopback, so the answer is given in its place.
    text = "cluster_autoscaler_cluster_safe_to_autoscale 1\n"
    proxy.fault = lambda path: Answer(body=text.encode()) if path.endswith("/pods/ca-1:9090/proxy/metrics") else None
    collection = proxied.collect()
    assert collection.frame.metrics == text
    assert Source.METRICS in collection.seen
